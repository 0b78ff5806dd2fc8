package dev.verbena.roce.cm;

import java.net.InetAddress;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HexFormat;

/** A MAD, written from the description and sharing nothing with the device's. Offsets count from the end of its header. */
final class TestMad {
    static final int REQ = 0x10;
    static final int MRA = 0x11;
    static final int REJ = 0x12;
    static final int REP = 0x13;
    static final int RTU = 0x14;
    static final int DREQ = 0x15;
    static final int DREP = 0x16;
    static final int SIDR_REQ = 0x17;
    static final int SIDR_REP = 0x18;

    final byte[] bytes;

    TestMad(byte[] bytes) {
        this.bytes = bytes;
    }

    TestMad(int attribute, long transaction) {
        this(new byte[256]);
        put(-24, 4, 0x01070203).put(-16, 8, transaction).put(-8, 2, attribute);
    }

    TestMad(int attribute, long transaction, long sender, long receiver) {
        this(attribute, transaction);
        put(0, 4, sender).put(4, 4, receiver);
    }

    static byte[] gid(InetAddress address) {
        byte[] gid = padded(address);
        if (address.getAddress().length == 4) {
            gid[10] = gid[11] = -1;
        }
        return gid;
    }

    static byte[] ipHeader(InetAddress from, int port, InetAddress to) {
        return ByteBuffer.allocate(36)
                .putShort((short) (from.getAddress().length == 4 ? 0x40 : 0x60))
                .putShort((short) port)
                .put(padded(from))
                .put(padded(to))
                .array();
    }

    private static byte[] padded(InetAddress address) {
        byte[] bytes = address.getAddress();
        return ByteBuffer.allocate(16).put(16 - bytes.length, bytes).array();
    }

    /** Returns bytes of which none is zero, so that padding cannot pass for them. */
    static byte[] filler(int length) {
        byte[] data = new byte[length];
        for (int index = 0; index < length; index++) {
            data[index] = (byte) (index + 1);
        }
        return data;
    }

    TestMad put(int offset, int width, long value) {
        for (int index = 0; index < width; index++) {
            bytes[24 + offset + index] = (byte) (value >>> (8 * (width - 1 - index)));
        }
        return this;
    }

    TestMad put(int offset, byte[] data) {
        System.arraycopy(data, 0, bytes, 24 + offset, data.length);
        return this;
    }

    long get(int offset, int width) {
        long value = 0;
        for (int index = 0; index < width; index++) {
            value = value << 8 | (bytes[24 + offset + index] & 0xFF);
        }
        return value;
    }

    int attribute() {
        return (int) get(-8, 2);
    }

    long transaction() {
        return get(-16, 8);
    }

    long sender() {
        return get(0, 4);
    }

    /** Of a REJ. */
    long reason() {
        return get(10, 2);
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof TestMad that && Arrays.equals(bytes, that.bytes);
    }

    @Override
    public int hashCode() {
        return Arrays.hashCode(bytes);
    }

    @Override
    public String toString() {
        return HexFormat.of().formatHex(bytes).replaceAll(".{8}", "$0 ");
    }
}
