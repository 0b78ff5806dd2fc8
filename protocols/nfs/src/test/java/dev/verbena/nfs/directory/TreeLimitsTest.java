package dev.verbena.nfs.directory;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.Volume;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** How deep a volume reaches, and how much of it is remembered. */
@EnabledOnOs(OS.LINUX)
class TreeLimitsTest {
    @TempDir
    private Path folder;

    private static FileHandle handleOf(Volume volume, int depth) throws IOException {
        Node at = volume.root();
        for (int step = 0; step <= depth; step++) {
            try (Node parent = at) {
                at = parent.lookUp(FileName.of(step < depth ? "d" : "f"));
            }
        }
        try (Node file = at) {
            return file.handle();
        }
    }

    @Test
    void aFileBelowTooManyDirectoriesIsStale() throws IOException {
        Path deepest = Files.createDirectories(folder.resolve("d/".repeat(1025)));
        Files.createFile(deepest.resolve("f"));
        Files.createFile(deepest.resolveSibling("f"));
        FileHandle within;

        try (Volume volume = Volume.ofDirectory(folder)) {
            within = handleOf(volume, 1024);
            FileHandle beyond = handleOf(volume, 1025);

            assertThat(statusOf(volume, beyond)).contains(NfsStatus.STALE);
            assertThat(statusOf(volume, within)).isEmpty();
        }
        try (Volume restarted = Volume.ofDirectory(folder)) {
            assertThat(statusOf(restarted, within)).isEmpty();
        }

        // JUnit's own cleaning resolves every path, which takes seconds at this depth.
        for (Path directory = deepest; !directory.equals(folder); directory = directory.getParent()) {
            Files.deleteIfExists(directory.resolve("f"));
            Files.delete(directory);
        }
    }

    /** Asks again as a client does, since a slow search says to. */
    private static Optional<NfsStatus> statusOf(Volume volume, FileHandle handle) throws IOException {
        while (true) {
            try (Node _ = volume.open(handle)) {
                return Optional.empty();
            } catch (NfsException e) {
                if (e.status() != NfsStatus.TRY_LATER) {
                    return Optional.of(e.status());
                }
            }
        }
    }

    @Test
    void hintsBeyondTheirRoomPushTheOldestOut() throws IOException {
        Files.createFile(folder.resolve("f"));
        try (DirectoryVolume volume = new DirectoryVolume(folder, false)) {
            FileHandle file = handleOf(volume, 0);
            InodePathCache pathCache = volume.tree.pathCache;

            // No inode has such a number. Each hint counts as 192 bytes, so 2^18 of them fill 48 MiB.
            for (int index = 1; index <= 1 << 19; index++) {
                pathCache.put(-index, index % 3 == 0, -1, FileName.of("n".repeat(32)));
            }

            assertThat(IntStream.rangeClosed(1, 1 << 19)
                            .filter(index -> pathCache.get(-index) != null)
                            .count())
                    .isBetween((1L << 18) - 2, 1L << 18);
            assertThat(pathCache.get(-1)).isNull();
            assertThat(statusOf(volume, file)).isEmpty();
        }
    }
}
