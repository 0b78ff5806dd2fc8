package dev.verbena.examples;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import dev.verbena.Access;
import dev.verbena.Device;
import dev.verbena.RemoteRegion;
import dev.verbena.Verbena;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@ExtendWith(UnderTheGuard.class)
class FileTransferTest {
    @TempDir
    Path downloads;

    @ParameterizedTest
    @ValueSource(longs = {0, 1, 4097, FileTransfer.STEP + 3})
    void theCopyEqualsTheFile(long size, @TempDir Path served) throws IOException {
        byte[] content = new byte[Math.toIntExact(size)];
        new SplittableRandom(size).nextBytes(content);
        Path original = Files.write(served.resolve("original"), content);
        Path copy = Files.writeString(downloads.resolve("copy"), "an older version");

        fetch((device, listener) -> FileTransfer.serve(FileTransfer.map(device, original), listener), copy);

        assertThat(Files.mismatch(original, copy)).isEqualTo(-1);
        assertThat(downloads.toFile().list()).containsExactly("copy");
    }

    @Test
    void aTransferThatBreaksHalfWayLeavesTheOldFileAndNothingElse() throws IOException {
        Path copy = Files.writeString(downloads.resolve("copy"), "an older version");

        assertThatIOException()
                .isThrownBy(() -> fetch(offering(FileTransfer.STEP, 2 * FileTransfer.STEP), copy))
                .withMessageContaining("cannot read from");

        assertThat(copy).hasContent("an older version");
        assertThat(downloads.toFile().list()).containsExactly("copy");
    }

    @Test
    void aFileLargerThanTheDiskIsRefused() {
        assertThatIOException()
                .isThrownBy(() -> fetch(offering(1, 1L << 60), downloads.resolve("copy")))
                .withMessageContaining("has no room");

        assertThat(downloads).isEmptyDirectory();
    }

    /** Returns a server that claims more than it has granted. */
    private static Server.Body offering(long granted, long claimed) {
        return (_, listener) -> listener.serve(peer -> {
            RemoteRegion real =
                    peer.share(peer.allocate(granted), Access.REMOTE_READ).remote();
            peer.send(MemorySegment.ofArray(new RemoteRegion(real.address(), claimed, real.key()).toBytes()));
            while (peer.receive(MemorySegment.NULL) >= 0) {
                // Keeps the grant open.
            }
        });
    }

    private static void fetch(Server.Body body, Path target) throws IOException {
        try (Server server = new Server(body);
                Device device = Verbena.open()) {
            FileTransfer.fetch(device, server.address(), target);
        }
    }
}
