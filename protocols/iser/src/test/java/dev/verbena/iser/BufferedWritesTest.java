package dev.verbena.iser;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Region;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Short writes to a file that arrive together share a disk thread, which must not show. */
class BufferedWritesTest extends Served {
    @Test
    void twoSessionsWriteTheSameBlocksOfTwoFiles(@TempDir Path folder) throws IOException {
        List<Path> files = List.of(folder.resolve("one"), folder.resolve("two"));
        disks = new ArrayList<>();
        for (Path file : files) {
            disks.add(own(Disk.ofFile(Files.write(file, new byte[MIB]), 512)));
        }
        restart(IserServerOptions.defaults());
        byte[] data = random(2 * MIB);

        List<CompletableFuture<Void>> writes = new ArrayList<>();
        for (IserClient client : List.of(logIn(IserClientOptions.defaults()), logIn(IserClientOptions.defaults()))) {
            List<RemoteDisk> remotes = List.of(client.disk(0), client.disk(1));
            Region memory = client.allocate(data.length);
            memory.segment().copyFrom(MemorySegment.ofArray(data));
            for (long at = 0; at < MIB; at += 1024) {
                writes.add(remotes.get(0).startWrite(at, memory, at, 1024));
                writes.add(remotes.get(1).startWrite(at, memory, MIB + at, 1024));
            }
        }

        assertThat(CompletableFuture.allOf(writes.toArray(CompletableFuture[]::new)))
                .succeedsWithin(Duration.ofSeconds(50));
        assertThat(counter("bytes_written")).isEqualTo(4L * MIB);
        assertThat(data).startsWith(Files.readAllBytes(files.get(0))).endsWith(Files.readAllBytes(files.get(1)));
    }
}
