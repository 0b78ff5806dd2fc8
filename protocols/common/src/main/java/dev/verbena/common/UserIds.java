package dev.verbena.common;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** What Linux's {@code /proc} says of user IDs in this process. It needs no native access. */
public final class UserIds {
    static final int ROOT = 0;
    private static final Path STATUS = Path.of("/proc/self/status");
    private static final Path MAP = Path.of("/proc/self/uid_map");
    private static final Path OVERFLOW = Path.of("/proc/sys/kernel/overflowuid");
    private static final long ALL_IDS = 0xFFFF_FFFFL;

    private UserIds() {}

    /** Returns the effective user ID. */
    public static int own() throws IOException {
        for (String line : lines(STATUS)) {
            if (line.startsWith("Uid:")) {
                return Integer.parseUnsignedInt(line.split("\\s+", -1)[2]);
            }
        }
        throw new IOException(STATUS + " has no user ID");
    }

    /** Returns whether an ID may stand for any user whom the user namespace of this process does not map. */
    static boolean mayBeUnmapped(int uid) throws IOException {
        if (!Files.exists(MAP)) {
            return false;
        }
        long mapped = lines(MAP).stream()
                .mapToLong(range -> Long.parseLong(range.strip().split("\\s+", -1)[2]))
                .sum();
        return mapped < ALL_IDS && uid == Integer.parseInt(lines(OVERFLOW).getFirst());
    }

    private static List<String> lines(Path file) throws IOException {
        return Files.readAllLines(file, ISO_8859_1);
    }
}
