package dev.verbena.nfs;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.verbena.common.Log;
import java.util.Arrays;
import java.util.HexFormat;
import org.jspecify.annotations.Nullable;

/** The name of one directory entry: 1 to 255 bytes in no particular encoding. It is never a path, "." or "..". Immutable. */
public final class FileName implements Comparable<FileName> {
    public static final int MAX_BYTES = 255;

    private final byte[] bytes;

    private FileName(byte[] bytes) {
        this.bytes = bytes;
    }

    /** Encodes a name as UTF-8. */
    public static FileName of(String name) {
        return of(name.getBytes(UTF_8));
    }

    /**
     * Takes a name as it is.
     *
     * @throws IllegalArgumentException if no directory entry can have it
     */
    public static FileName of(byte[] name) {
        FileName checked = new FileName(name.clone());
        if (!isValid(checked.bytes)) {
            throw new IllegalArgumentException("'" + checked + "' is not a file name, which has 1 to " + MAX_BYTES
                    + " bytes, no slash or NUL, and is not . or ..");
        }
        return checked;
    }

    public static boolean isValid(byte[] name) {
        boolean onlyDots = true;
        for (byte one : name) {
            if (one == 0 || one == '/') {
                return false;
            }
            onlyDots &= one == '.';
        }
        return name.length <= MAX_BYTES && !(onlyDots && name.length <= 2);
    }

    public byte[] toBytes() {
        return bytes.clone();
    }

    /** Returns the number of bytes. */
    public int length() {
        return bytes.length;
    }

    @Override
    public int compareTo(FileName other) {
        return Arrays.compareUnsigned(bytes, other.bytes);
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof FileName name && Arrays.equals(bytes, name.bytes);
    }

    @Override
    public int hashCode() {
        return Arrays.hashCode(bytes);
    }

    /** Decodes it as UTF-8 for people to read. A backslash is doubled, and each byte of what cannot be shown is {@code \xNN}. */
    @Override
    public String toString() {
        StringBuilder text = new StringBuilder();
        for (int at = 0; at < bytes.length; ) {
            int length = Math.clamp(Integer.numberOfLeadingZeros(~bytes[at] << 24), 1, bytes.length - at);
            String character = new String(bytes, at, length, UTF_8);
            if (Arrays.equals(character.getBytes(UTF_8), Arrays.copyOfRange(bytes, at, at + length))
                    && Log.printable(character).equals(character)) {
                text.append(character.equals("\\") ? "\\\\" : character);
                at += length;
            } else {
                text.append("\\x").append(HexFormat.of().toHexDigits(bytes[at++]));
            }
        }
        return text.toString();
    }
}
