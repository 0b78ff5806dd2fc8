package dev.verbena.cli.report;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.regex.Pattern;

/** Reads from /proc and /sys, where a file may be missing or refuse to be read. */
final class KernelFiles {
    private KernelFiles() {}

    static Optional<String> read(Path file) {
        try {
            return Optional.of(Files.readString(file, ISO_8859_1).strip()).filter(text -> !text.isEmpty());
        } catch (IOException absent) {
            return Optional.empty();
        }
    }

    /** Returns the first group of the first match. */
    static Optional<String> find(Path file, String regex) {
        return read(file)
                .flatMap(text -> Pattern.compile(regex, Pattern.MULTILINE)
                        .matcher(text)
                        .results()
                        .findFirst())
                .map(match -> match.group(1));
    }
}
