package dev.verbena.nfs;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import org.junit.jupiter.api.Test;

class HandlesTest extends Served {
    @Test
    void aHandleFollowsItsFileThroughRenamesAndRestarts() throws IOException {
        file("a/b/f", "hello");
        Node file = client.find("a/b/f");
        root.rename(name("a"), root, name("moved"));
        assertThat(download(file)).asString().isEqualTo("hello");
        Files.move(export.resolve("moved/b/f"), directory("x/y/z", 0755).resolve("g"));
        assertThat(download(file)).asString().isEqualTo("hello");
        restart();
        assertThat(download(file)).asString().isEqualTo("hello");
        assertThat(handle("x/y/z/g")).isEqualTo(file.handle());
    }

    @Test
    void aHandleLivesAsLongAsAnyName() throws IOException {
        file("a/f", "hello");
        Files.createLink(directory("b/c", 0755).resolve("twin"), export.resolve("a/f"));
        Node file = client.find("a/f");
        client.find("a").remove(name("f"));
        assertThat(file.attributes().links()).isOne();
        client.find("b/c").remove(name("twin"));
        assertFails(NfsStatus.STALE, file::attributes);
    }

    @Test
    void aHandleNeverNamesTheNextFileOfItsNameOrInode() throws IOException {
        for (int round = 0; round < 20; round++) {
            file("f", "old");
            Node old = client.find("f");
            Files.delete(export.resolve("f"));
            file("f", "new");
            assertFails(NfsStatus.STALE, old::attributes);
            assertThat(download(client.find("f"))).asString().isEqualTo("new");
        }
    }

    @Test
    void aRenameOverAFileMakesItsHandleStale() throws IOException {
        file("old", "");
        file("new", "");
        Node old = client.find("old");
        root.rename(name("new"), root, name("old"));
        assertFails(NfsStatus.STALE, old::attributes);
    }

    @Test
    void aHandleWithoutItsGenerationOpensNothing() throws IOException {
        long inode = (long) Files.getAttribute(file("d/f", "hello"), "unix:ino");
        int tag = Long.hashCode((long) Files.getAttribute(export, "unix:ino"));
        new Words(handle("d/f").toBytes()).skip(8).expect(inode).skip(8).expectOnly();
        assertFails(
                NfsStatus.STALE,
                client.open(FileHandle.fromBytes(
                        Words.of(0x0104_0000, tag, inode, 0L).rest()))::attributes);
    }

    @Test
    void noDescriptorIsLeftOpen() throws IOException {
        for (int index = 0; index < 20; index++) {
            file("d/e/f" + index, "hello");
        }
        client.list(client.find("d/e"), (name, _) -> {
            Node file = client.find("d/e/" + name);
            file.write(0, bytes("x"));
            assertFails(NfsStatus.EXISTS, () -> root.link(name("d"), file));
            client.find("d/e").rename(name, root, name("last"));
        });
        assertThat(Host.openBelow(export)).isEmpty();
    }
}
