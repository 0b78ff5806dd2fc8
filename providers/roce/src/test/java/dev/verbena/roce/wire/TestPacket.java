package dev.verbena.roce.wire;

import static dev.verbena.roce.wire.Bytes.NONE;
import static dev.verbena.roce.wire.Bytes.concat;
import static dev.verbena.roce.wire.Bytes.hex;

import dev.verbena.RemoteRegion;
import java.nio.ByteBuffer;
import java.util.Arrays;

/** A packet without its ICRC, written from the description of the wire and sharing nothing with the device. */
final class TestPacket {
    // The opcode of a Send or Write is its kind plus its place.
    static final int SEND = 0;
    static final int WRITE = 6;
    static final int FIRST = 0;
    static final int MIDDLE = 1;
    static final int LAST = 2;
    static final int ONLY = 4;
    static final int IMMEDIATE = 1;
    static final int UC = 0x20;

    static final int READ = 0x0C;
    static final int RESPONSE_FIRST = 0x0D;
    static final int RESPONSE_MIDDLE = 0x0E;
    static final int RESPONSE_LAST = 0x0F;
    static final int RESPONSE_ONLY = 0x10;
    static final int ACKNOWLEDGE = 0x11;
    static final int ATOMIC_RESPONSE = 0x12;
    static final int COMPARE_SWAP = 0x13;
    static final int FETCH_ADD = 0x14;
    static final int SEND_ONLY_INVALIDATE = 0x17;

    static final int NOT_READY = 0x20;
    static final int SEQUENCE = 0x60;
    static final int INVALID = 0x61;
    static final int ACCESS = 0x62;

    final byte[] bytes;

    TestPacket(byte[] bytes) {
        this.bytes = bytes;
    }

    static TestPacket of(int opcode, int psn, byte[] headers, byte[] payload) {
        int pad = (4 - payload.length % 4) % 4;
        return new TestPacket(concat(
                hex("%02x %x0 ffff 00000000 00%06x", opcode, pad, psn & 0xFFFFFF), headers, payload, new byte[pad]));
    }

    /** A packet that has only the base header. */
    static TestPacket plain(int opcode, int psn, byte[] payload) {
        return of(opcode, psn, NONE, payload);
    }

    static TestPacket send(int psn, byte[] payload) {
        return plain(SEND + ONLY, psn, payload).askingForAck();
    }

    static byte[] range(RemoteRegion region, long offset, long length) {
        return hex("%016x %08x %08x", region.address() + offset, region.key(), length);
    }

    static TestPacket write(int psn, RemoteRegion region, long offset, byte[] payload) {
        return of(WRITE + ONLY, psn, range(region, offset, payload.length), payload)
                .askingForAck();
    }

    static TestPacket read(int psn, RemoteRegion region, long offset, long length) {
        return of(READ, psn, range(region, offset, length), NONE).askingForAck();
    }

    static TestPacket add(int psn, RemoteRegion region, long offset, long addend) {
        byte[] header = hex("%016x %08x %016x %016x", region.address() + offset, region.key(), addend, 0);
        return of(FETCH_ADD, psn, header, NONE).askingForAck();
    }

    static TestPacket ack(int psn) {
        return nak(psn, 0x1F);
    }

    static TestPacket nak(int psn, int syndrome) {
        return of(ACKNOWLEDGE, psn, hex("%02x 000000", syndrome), NONE);
    }

    static TestPacket response(int opcode, int psn, byte[] payload) {
        return of(opcode, psn, opcode == RESPONSE_MIDDLE ? NONE : hex("1f000000"), payload);
    }

    static TestPacket atomicResponse(int psn, long former) {
        return of(ATOMIC_RESPONSE, psn, hex("1f000000 %016x", former), NONE);
    }

    TestPacket askingForAck() {
        return with(8, 0x80);
    }

    TestPacket with(int index, int value) {
        byte[] changed = bytes.clone();
        changed[index] = (byte) value;
        return new TestPacket(changed);
    }

    TestPacket to(int queuePair) {
        return with(5, queuePair >> 16).with(6, queuePair >> 8).with(7, queuePair);
    }

    int opcode() {
        return bytes[0] & 0xFF;
    }

    int queuePair() {
        return intAt(4);
    }

    int psn() {
        return intAt(8) & 0xFFFFFF;
    }

    boolean asksForAck() {
        return (bytes[8] & 0x80) != 0;
    }

    boolean isReadResponse() {
        return opcode() >= RESPONSE_FIRST && opcode() <= RESPONSE_ONLY;
    }

    int intAt(int offset) {
        return ByteBuffer.wrap(bytes).getInt(offset);
    }

    long longAt(int offset) {
        return ByteBuffer.wrap(bytes).getLong(offset);
    }

    byte[] payload() {
        int headers = switch (opcode()) {
            case 0x00, 0x01, 0x02, 0x04, 0x07, 0x08, 0x0E -> 0;
            case 0x06, 0x0A, 0x0C -> 16;
            case 0x0B -> 20;
            case 0x64 -> 8;
            default -> 4;
        };
        return Arrays.copyOfRange(bytes, 12 + headers, bytes.length - (bytes[1] >> 4 & 3));
    }

    /** What tests compare: the kind of packet and its PSN, such as {@code ack 5}, {@code nak60 6} or {@code 0d 7}. */
    @Override
    public String toString() {
        String kind = opcode() != ACKNOWLEDGE
                ? "%02x".formatted(opcode())
                : bytes[12] == 0x1F ? "ack" : "nak%02x".formatted(bytes[12]);
        return kind + " " + psn();
    }
}
