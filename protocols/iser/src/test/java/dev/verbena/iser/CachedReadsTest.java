package dev.verbena.iser;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Short reads of a cached file take a way of their own, which must not show. */
class CachedReadsTest extends Served {
    private static final byte[] CONTENTS = random(MIB);

    @TempDir
    Path folder;

    @BeforeEach
    void serveAFile() throws IOException {
        disks = List.of(own(Disk.ofFile(Files.write(folder.resolve("disk"), CONTENTS), 512)));
        restart(IserServerOptions.defaults());
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void readsOfEachSizeAreRightAndCountedOnce(boolean tcp) throws IOException {
        RemoteDisk remote = logIn(tcp ? IserClientOptions.defaults().overTcp() : IserClientOptions.defaults())
                .disk(0);
        for (int length : List.of(512, 4096, 65_536, 66_048)) {
            long before = counter("bytes_read");
            byte[] found = new byte[length];
            remote.read(1536, MemorySegment.ofArray(found));
            assertThat(found).isEqualTo(Arrays.copyOfRange(CONTENTS, 1536, 1536 + length));
            assertThat(counter("bytes_read") - before).isEqualTo(length);
        }
    }

    @Test
    void aReadDoesNotPassAnOrderedWrite() throws IOException {
        Raw raw = overTcp().ready("");
        Raw.Reply request = raw.send(raw.command(0xA2, 3, 512, "2a00 00000000 00 0001"))
                .receive()
                .is(0x31, 3);
        raw.send(raw.command(0xC1, 4, 512, "2800 00000000 00 0001")).assertAnswersAPing();
        raw.send(raw.dataOut(true, 3, request.word(20), 0, 0), new byte[512])
                .receive()
                .is(0x21, 3);
        assertThat(raw.receive().is(0x25, 4).data()).isEqualTo(new byte[512]);
    }

    @Test
    void aFileThatIsCutAndHasGrownAgainGivesAnErrorAtOnce() throws IOException {
        Raw raw = overTcp().ready("");
        try (RandomAccessFile file = new RandomAccessFile(folder.resolve("disk").toFile(), "rw")) {
            file.setLength(0);
            file.write(new byte[MIB]);
        }
        assertThat(raw.send(raw.command(0xC0, 3, 1024, "2800 00000000 00 0002"))
                        .receive()
                        .sense())
                .isEqualTo("3/1100");
    }

    @Test
    void aDiskIsNotReadyWhileItsFileIsGone() throws IOException {
        Raw raw = overTcp().ready("");
        IserClient client = logIn(IserClientOptions.defaults());
        Files.move(folder.resolve("disk"), folder.resolve("away"));
        assertThat(raw.send(raw.command(0x80, 3, 0, "00")).receive().sense()).isEqualTo("2/0403");
        assertThatThrownBy(() -> client.disk(0)).hasMessageContaining("not ready");
        Files.move(folder.resolve("away"), folder.resolve("disk"));
        assertThat(raw.send(raw.command(0x80, 4, 0, "00")).receive().sense()).isEqualTo("good");
        assertThat(client.disk(0).size()).isEqualTo(MIB);
    }

    @Test
    void aFileThatIsCutShortGivesAnError() throws IOException {
        try (RandomAccessFile file = new RandomAccessFile(folder.resolve("disk").toFile(), "rw")) {
            file.setLength(512);
        }
        Raw raw = overTcp().ready("");
        assertThat(raw.send(raw.command(0xC0, 3, 1024, "2800 00000000 00 0002"))
                        .receive()
                        .sense())
                .isEqualTo("3/1100");
    }
}
