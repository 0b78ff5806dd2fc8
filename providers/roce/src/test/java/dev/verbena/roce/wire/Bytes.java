package dev.verbena.roce.wire;

import java.io.ByteArrayOutputStream;
import java.util.HexFormat;
import java.util.SplittableRandom;

/** Ways to spell bytes. */
final class Bytes {
    static final byte[] NONE = {};

    private Bytes() {}

    /** Parses hex digits, in which spaces are free, after filling in a format. */
    @SuppressWarnings("AnnotateFormatMethod") // The annotation is not on the class path.
    static byte[] hex(String digits, Object... values) {
        return HexFormat.of().parseHex(digits.formatted(values).replace(" ", ""));
    }

    static String hex(byte[] bytes) {
        return HexFormat.of().formatHex(bytes);
    }

    static byte[] noise(int length, long seed) {
        byte[] bytes = new byte[length];
        new SplittableRandom(seed).nextBytes(bytes);
        return bytes;
    }

    static byte[] concat(byte[]... parts) {
        ByteArrayOutputStream all = new ByteArrayOutputStream();
        for (byte[] part : parts) {
            all.writeBytes(part);
        }
        return all.toByteArray();
    }
}
