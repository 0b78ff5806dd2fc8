package dev.verbena.nfs.directory;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.Volume;
import dev.verbena.nfs.Words;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** Clients hold handles for good, so their layout is spelt out here and not taken from the server. */
@EnabledOnOs(OS.LINUX)
class FormatTest {
    @Test
    void formatOneOpens(@TempDir Path export) throws IOException {
        long inode = (long) Files.getAttribute(Files.writeString(export.resolve("f"), "hello"), "unix:ino");
        int tag = Long.hashCode((long) Files.getAttribute(export, "unix:ino"));
        try (Volume volume = new DirectoryVolume(export, 1 << 20, (_, _) -> Identity.Source.NONE);
                Node file = volume.open(
                        FileHandle.of(Words.of(0x0104_0000, tag, inode, 0L).rest()))) {
            assertThat(file.attributes().size()).isEqualTo(5);
        }
    }

    @Test
    void theKernelsHandleIsHashedByFnv1a() {
        assertThat(Identity.Source.hash("foobar".getBytes(UTF_8))).isEqualTo(0x85944171f73967e8L);
        new Words(new Identity(Identity.Source.KERNEL_HANDLE, 7, 8, 9).encode().toBytes())
                .expectOnly(0x0101_0000, 7, 8L, 9L);
    }
}
