package dev.verbena.ipoib;

import java.net.InetAddress;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.SplittableRandom;

/** Builds and judges IP packets, with none of the code under test. */
final class Packets {
    static final int UDP = 17;

    private Packets() {}

    static byte[] address(String literal) {
        return InetAddress.ofLiteral(literal).getAddress();
    }

    static byte[] hex(String text) {
        return HexFormat.of().parseHex(text.replaceAll("\\s", ""));
    }

    /** A packet of that whole length, which must not be fragmented. */
    static byte[] packet(String from, String to, int length) {
        byte[] payload = new byte[length - (to.contains(":") ? 40 : 20)];
        new SplittableRandom(length).nextBytes(payload);
        return packet(from, to, UDP, payload);
    }

    static byte[] packet(String from, String to, int protocol, byte[] payload) {
        boolean ipv6 = to.contains(":");
        byte[] bytes = new byte[(ipv6 ? 40 : 20) + payload.length];
        ByteBuffer out = ByteBuffer.wrap(bytes);
        if (ipv6) {
            out.putInt(0x6000_0000)
                    .putChar((char) payload.length)
                    .put((byte) protocol)
                    .put((byte) 255);
        } else {
            out.putInt(0x4500_0000 | bytes.length).putInt(0x1234_4000).putInt(0x4000_0000 | (protocol << 16));
        }
        out.put(address(from)).put(address(to)).put(payload);
        if (!ipv6) {
            out.putChar(10, checksum(bytes, 0, 20, 0));
        } else if (protocol == 58) {
            out.putChar(42, checksum(bytes, 8, bytes.length, 58 + payload.length));
        }
        return bytes;
    }

    static char checksum(byte[] bytes, int from, int to, int start) {
        ByteBuffer words = ByteBuffer.wrap(Arrays.copyOf(Arrays.copyOfRange(bytes, from, to), to - from + 1));
        long sum = start;
        while (words.remaining() > 1) {
            sum += words.getChar();
        }
        return (char) (0xFFFE - (sum - 1) % 0xFFFF);
    }
}
