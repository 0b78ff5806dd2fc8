package dev.verbena.iser.identity;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.HexFormat;
import java.util.UUID;

/**
 * What tells one disk from every other, from its copies, and from a later file with its inode number. It holds no device
 * number, since those change at a reboot. Each part is a word without spaces, or {@link #UNKNOWN}. Which parts are known can
 * differ between runs, as with and without native access.
 *
 * @param birth when the file was made
 * @param handle a hash of the kernel's file handle, or of the name that a device or a custom disk has for itself
 * @param place a hash of the path and the size, which counts only where neither of those two is known
 */
record Fingerprint(String inode, String birth, String handle, String place) {
    static final String UNKNOWN = "-";

    static Fingerprint ofName(String name) {
        return new Fingerprint(UNKNOWN, UNKNOWN, hash(name), UNKNOWN);
    }

    static String hash(String text) {
        return HexFormat.of().toHexDigits(bitsOf(text));
    }

    static long bitsOf(String text) {
        return UUID.nameUUIDFromBytes(text.getBytes(UTF_8)).getLeastSignificantBits();
    }

    boolean isOnlyAPlace() {
        return birth.equals(UNKNOWN) && handle.equals(UNKNOWN);
    }

    boolean matches(Fingerprint other) {
        boolean births = !birth.equals(UNKNOWN) && !other.birth.equals(UNKNOWN);
        boolean handles = !handle.equals(UNKNOWN) && !other.handle.equals(UNKNOWN);
        return inode.equals(other.inode)
                && (!births || birth.equals(other.birth))
                && (!handles || handle.equals(other.handle))
                && (births || handles || (!place.equals(UNKNOWN) && place.equals(other.place)));
    }

    /** Returns the parts that count. */
    String essence() {
        return String.join(" ", inode, birth, handle, isOnlyAPlace() ? place : UNKNOWN);
    }
}
