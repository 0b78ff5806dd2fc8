package dev.verbena.iwarp.shm;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** What the kernel says of this process's shared memory. */
final class Mappings {
    private Mappings() {}

    static long count() {
        return lines("maps").stream()
                .filter(line -> line.contains("memfd:verbena"))
                .count();
    }

    /** A page that both ends have touched counts twice. */
    static long residentKib() {
        long total = 0;
        boolean isOurs = false;
        for (String line : lines("smaps")) {
            isOurs |= line.contains("memfd:verbena");
            if (isOurs && line.startsWith("Rss:")) {
                total += Long.parseLong(line.replaceAll("\\D", ""));
                isOurs = false;
            }
        }
        return total;
    }

    private static List<String> lines(String file) {
        try {
            return Files.readAllLines(Path.of("/proc/self", file));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
