package dev.verbena.roce.wire;

import static dev.verbena.roce.wire.Bytes.hex;

import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.Arrays;

/** As much of the connection manager as it takes to reach a queue pair over IPv4. */
final class Mads {
    static final int REQ = 0x10;
    static final int REP = 0x13;
    static final int RTU = 0x14;
    static final int DREQ = 0x15;
    static final int SIDR_REQ = 0x17;
    static final int SIDR_REP = 0x18;
    static final int SERVICE_PORT = 7471;

    /** Where the fields of a message start in its packet. */
    static final int FIELDS = 12 + 8 + 24;

    private Mads() {}

    static byte[] of(int attribute, byte[] fields) {
        return Arrays.copyOf(
                Bytes.concat(hex("01070203 00000000 0000000100000002 %04x 0000 00000000", attribute), fields), 256);
    }

    static TestPacket packet(byte[] message) {
        return TestPacket.of(0x64, 0, hex("80010000 00000001"), message).to(1);
    }

    /** Asks for the least MTU and Read depths of 1, and expects PSN 0. */
    static byte[] request(int id, int queuePair, InetSocketAddress from, InetSocketAddress to) {
        ByteBuffer fields = ByteBuffer.allocate(232)
                .put(0, hex("%08x 00000000 000000000106%04x 0200000000000001", id, SERVICE_PORT))
                .put(32, hex("%06x01 00000001 000000a0 000000a7 ffff 17 f0 ffffffff", queuePair))
                .put(66, hex("ffff" + ip(from)))
                .put(82, hex("ffff" + ip(to)))
                .put(93, hex("40 00 88"))
                .put(140, ipHeader(from, to));
        return of(REQ, fields.array());
    }

    static byte[] lookUp(int id, InetSocketAddress from, InetSocketAddress to) {
        return of(SIDR_REQ, Bytes.concat(hex("%08x ffff0000 000000000111%04x", id, SERVICE_PORT), ipHeader(from, to)));
    }

    private static byte[] ipHeader(InetSocketAddress from, InetSocketAddress to) {
        return hex("0040 c001 %024x %s %024x %s", 0, ip(from), 0, ip(to));
    }

    private static String ip(InetSocketAddress address) {
        return hex(address.getAddress().getAddress());
    }
}
