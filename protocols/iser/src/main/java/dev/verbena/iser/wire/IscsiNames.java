package dev.verbena.iser.wire;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.verbena.common.Log;
import java.util.Locale;
import java.util.regex.Pattern;

/** The names of targets and initiators (RFC 7143, 4.2.7). */
public final class IscsiNames {
    private static final int MAX_BYTES = 223;
    private static final Pattern NAME = Pattern.compile(
            "iqn\\.\\d{4}-\\d{2}\\.[a-z0-9][a-z0-9.:-]*|eui\\.\\p{XDigit}{16}|naa\\.(\\p{XDigit}{16}){1,2}");

    private IscsiNames() {}

    /** Returns one of ours in lower case, which is how it is compared. */
    public static String check(String name) {
        String lower = name.toLowerCase(Locale.ROOT);
        if (lower.length() > MAX_BYTES || !NAME.matcher(lower).matches()) {
            throw new IllegalArgumentException("'" + Log.printable(name)
                    + "' is not an iSCSI name; write one like iqn.2026-01.org.example:disk, in up to " + MAX_BYTES
                    + " letters, digits, dots, hyphens and colons");
        }
        return lower;
    }

    /** Other implementations are less strict, so of theirs little is asked. */
    public static boolean isUsable(String name) {
        return !name.isEmpty()
                && name.getBytes(UTF_8).length <= MAX_BYTES
                && Log.printable(name).equals(name);
    }

    public static String checkForeign(String name) {
        return isUsable(name) ? name : check(name);
    }
}
