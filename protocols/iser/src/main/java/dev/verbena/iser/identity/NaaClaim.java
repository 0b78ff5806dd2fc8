package dev.verbena.iser.identity;

import java.util.HexFormat;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Says that an NAA name belongs to a disk. It is stored as the line {@code disk NAME INODE BIRTH HANDLE PLACE LOCATION}.
 *
 * @param location the URI at which the disk was last served, or {@link Fingerprint#UNKNOWN}
 */
record NaaClaim(long name, Fingerprint owner, String location) {
    private static final Pattern LINE =
            Pattern.compile("disk (3\\p{XDigit}{15})" + " ([!-~]+)".repeat(4) + " (-|file:///[!-~]*)");

    static Optional<NaaClaim> parse(String line) {
        Matcher words = LINE.matcher(line);
        return !words.matches()
                ? Optional.empty()
                : Optional.of(new NaaClaim(
                        HexFormat.fromHexDigitsToLong(words.group(1)),
                        new Fingerprint(words.group(2), words.group(3), words.group(4), words.group(5)),
                        words.group(6)));
    }

    /** Returns whether it is a file's, and yet has no location. */
    boolean isFromNote() {
        return location.equals(Fingerprint.UNKNOWN) && !owner.inode().equals(Fingerprint.UNKNOWN);
    }

    /** Names the disk for the log. */
    String describe() {
        return location.equals(Fingerprint.UNKNOWN) ? "the disk %016x".formatted(name) : location;
    }

    NaaClaim withoutLocation() {
        return new NaaClaim(name, owner, Fingerprint.UNKNOWN);
    }

    String toLine() {
        return String.join(
                " ",
                "disk",
                HexFormat.of().toHexDigits(name),
                owner.inode(),
                owner.birth(),
                owner.handle(),
                owner.place(),
                location);
    }
}
