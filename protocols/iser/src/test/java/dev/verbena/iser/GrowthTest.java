package dev.verbena.iser;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A disk whose file grows while it is served. */
class GrowthTest extends Served {
    private static final String CAPACITY_CHANGED = "6/2a09";
    private static final String WRITE_BLOCK_2048 = "2a00 00000800 00 0001";

    private Path file;
    private Raw raw;

    @BeforeEach
    void serveAFile(@TempDir Path folder) throws IOException {
        file = Files.write(folder.resolve("disk"), new byte[MIB]);
        disks = List.of(own(Disk.ofFile(file, 512)), second);
        restart(IserServerOptions.defaults());
        raw = session("one");
    }

    private Raw session(String initiator) throws IOException {
        Raw session = overTcp().loggedIn(initiator);
        session.ask(0, 36, "1200 00 0024");
        session.attentions(0);
        session.attentions(1);
        return session;
    }

    private void resize(long bytes) throws IOException {
        try (RandomAccessFile open = new RandomAccessFile(file.toFile(), "rw")) {
            open.setLength(bytes);
        }
    }

    private int blocks() throws IOException {
        return ByteBuffer.wrap(raw.ask(0, 8, "25")).getInt() + 1;
    }

    private String writeBehindTheOldEnd() throws IOException {
        return raw.run(0, 0xA0, 512, WRITE_BLOCK_2048, random(512));
    }

    @Test
    void eachSessionIsToldOnceAndTheIdentifiersStay() throws IOException {
        Raw other = session("other");
        byte[] identifiers = raw.ask(0, 255, "1201 83 00ff");
        assertThat(writeBehindTheOldEnd()).isEqualTo("5/2100");

        resize(2 * MIB + 100);
        assertThat(blocks()).isEqualTo(4096);
        assertThat(raw.attentions(0)).containsExactly(CAPACITY_CHANGED);
        assertThat(raw.attentions(1)).isEmpty();
        assertThat(other.attentions(0)).containsExactly(CAPACITY_CHANGED);
        assertThat(writeBehindTheOldEnd()).isEqualTo("good");
        assertThat(raw.ask(0, 512, "2800 00000800 00 0001")).isEqualTo(random(512));
        assertThat(raw.ask(0, 255, "1201 83 00ff")).isEqualTo(identifiers);

        restart(IserServerOptions.defaults());
        assertThat(session("one").ask(0, 255, "1201 83 00ff")).isEqualTo(identifiers);
    }

    @Test
    void anInitiatorThatDoesNotAskIsToldToo() throws IOException {
        resize(2 * MIB);
        List<String> attentions;
        do {
            attentions = raw.attentions(0);
        } while (attentions.isEmpty());
        assertThat(attentions).containsExactly(CAPACITY_CHANGED);
    }

    @Test
    void anInitiatorThatWasCutOffIsToldWhenItComesBack() throws IOException {
        session("away").close();
        resize(2 * MIB);
        blocks();
        assertThat(overTcp().loggedIn("away").attentions(0)).containsExactly("6/2907", CAPACITY_CHANGED);
    }

    @Test
    void aCutInTheNewPartIsNoticedThoughTheFileGrowsAgain() throws IOException {
        resize(2 * MIB);
        blocks();
        raw.attentions(0);
        resize(MIB);
        resize(4 * MIB);
        assertThat(writeBehindTheOldEnd()).startsWith("3/");
        assertThat(raw.run(0, 0xC0, 8, "25", new byte[0])).isEqualTo("2/0403");
        assertThat(disks.getFirst().size()).isEqualTo(2 * MIB);
    }

    @Test
    void ourInitiatorGoesOnWithADiskThatGrewWhileItWasCutOff() throws IOException {
        RemoteDisk remote = logIn(IserClientOptions.defaults()).disk(0);
        server.close();
        disks.getFirst().close();
        resize(2 * MIB);
        disks = List.of(own(Disk.ofFile(file, 512)), second);
        restart(IserServerOptions.defaults());
        remote.write(0, MemorySegment.ofArray(random(512)));
        assertThat(Files.readAllBytes(file)).startsWith(random(512));
    }

    @Test
    void ourInitiatorGoesOnWithAGrownDisk() throws IOException {
        IserClient client = logIn(IserClientOptions.defaults());
        RemoteDisk remote = client.disk(0);
        resize(2 * MIB);
        blocks();
        remote.write(0, MemorySegment.ofArray(random(512)));
        remote.flush();
        assertThat(Files.readAllBytes(file)).startsWith(random(512));
        assertThat(remote.size()).isEqualTo(MIB);
        assertThat(client.disk(0).size()).isEqualTo(2 * MIB);
    }
}
