package dev.verbena.cli.file;

import dev.verbena.common.Failures;
import java.io.IOException;
import java.nio.channels.ClosedByInterruptException;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.nio.file.attribute.FileAttribute;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;

/** Modes and errors of this machine's files. */
public final class LocalFiles {
    static final int USUAL_MODE = 0644;

    /** From the highest bit down. */
    private static final List<PosixFilePermission> BITS = List.of(PosixFilePermission.values());

    private LocalFiles() {}

    static boolean hasModes() {
        return FileSystems.getDefault().supportedFileAttributeViews().contains("unix");
    }

    static int modeOf(Path file) throws IOException {
        return hasModes()
                ? Files.getPosixFilePermissions(file).stream()
                        .mapToInt(one -> 0400 >> BITS.indexOf(one))
                        .sum()
                : USUAL_MODE;
    }

    /** Returns what to create a file with, for the nine lowest bits of a mode. */
    static FileAttribute<?>[] permissionsOf(int mode) {
        Set<PosixFilePermission> permissions = BITS.stream()
                .filter(one -> (mode & 0400 >> BITS.indexOf(one)) != 0)
                .collect(Collectors.toSet());
        return hasModes()
                ? new FileAttribute<?>[] {PosixFilePermissions.asFileAttribute(permissions)}
                : new FileAttribute<?>[0];
    }

    public static IOException failure(String verb, String name, Exception cause) {
        String why = switch (cause) {
            case ClosedByInterruptException _ -> "interrupted";
            case IOException other -> Failures.describe(other);
            case InvalidPathException invalid -> invalid.getReason();
            default -> String.valueOf(cause.getMessage());
        };
        return new IOException("cannot " + verb + ' ' + name + ": " + why, cause);
    }
}
