package dev.verbena.iser;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class FileDiskTest {
    @TempDir
    Path folder;

    @Test
    void aFileIsReadWrittenAndDiscardedAndHasOneServer() throws IOException {
        Path file = Files.write(folder.resolve("disk"), Served.random(16_384));
        try (Disk disk = Disk.ofFile(file, 4096)) {
            assertThatThrownBy(() -> Disk.ofFileReadOnly(Files.createLink(folder.resolve("twin"), file), 512))
                    .hasMessageContaining("serves it already");
            disk.write(0, MemorySegment.ofArray(Served.random(4096)));
            disk.discard(4096, 8192);
            disk.flush();
        }
        ByteBuffer expected =
                ByteBuffer.wrap(Served.random(16_384)).put(Served.random(4096)).put(new byte[8192]);
        assertThat(file).hasBinaryContent(expected.array());
        Disk.ofFileReadOnly(file, 512).close();
    }

    @Test
    void whatIsNoDiskIsRefusedWithItsCause() throws IOException {
        Path odd = Files.write(folder.resolve("odd"), new byte[1000]);
        assertThatThrownBy(() -> Disk.ofFile(odd, 512)).hasMessageContaining("truncate -s %512");
        assertThatThrownBy(() -> Disk.ofFile(folder, 512)).hasMessageContaining("neither a file nor a block device");
        assertThatThrownBy(() -> Disk.ofFile(folder.resolve("absent"), 512))
                .hasMessageEndingWith("absent: no such file or directory");
    }
}
