package dev.verbena.nfs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import dev.verbena.nfs.v3.Procedure;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class AccessTest extends Served {
    private Node as(int uid, String path, int... groups) throws IOException {
        return mount(clientOptions().withUser(uid, uid, groups)).open(handle(path));
    }

    @Test
    void modesAreCheckedForOthersAndForGroups() throws IOException {
        int group = (int) Files.getAttribute(chmod(file("f", "secret"), 0640), "unix:gid");
        assertFails(NfsStatus.ACCESS_DENIED, () -> as(STRANGER, "f").read(0, bytes("1")));
        assertThat(as(STRANGER, "f", 7, group).read(0, bytes("1"))).isOne();
        assertFails(NfsStatus.ACCESS_DENIED, () -> as(STRANGER, "f", group).write(0, bytes("1")));
        assertFails(
                NfsStatus.ACCESS_DENIED,
                () -> as(STRANGER, "f").change(AttributeChanges.none().withSize(0)));
        assertFails(
                NfsStatus.NOT_OWNER,
                () -> as(STRANGER, "f").change(AttributeChanges.none().withMode(0666)));
        assertFails(
                NfsStatus.NOT_OWNER,
                () -> as(STRANGER, "f").change(AttributeChanges.none().withUid(STRANGER)));
        assertThat(export.resolve("f")).hasContent("secret");
    }

    @ParameterizedTest
    @CsvSource({
        "f, 0004, 0x01",
        "f, 0002, 0x0C",
        "f, 0001, 0x20",
        "f, 0770, 0",
        "d, 0705, 0x03",
        "d, 0703, 0x1E",
        "d, 0702, 0"
    })
    void accessForetellsTheRights(String name, String mode, String rights) throws IOException {
        file("f", "");
        directory("d", 0700);
        chmod(export.resolve(name), Integer.decode(mode));
        raw.call(100_003, 3, 4, STRANGER, handle(name), 0x3F)
                .expect(0, true)
                .skip(84)
                .expectOnly(Integer.decode(rights));
    }

    @Test
    void directoriesGuardTheirNames() throws IOException {
        file("private/f", "");
        file("sticky/f", "");
        directory("private", 0700);
        directory("sticky", 01777);
        assertFails(NfsStatus.ACCESS_DENIED, () -> as(STRANGER, "private").lookUp(name("f")));
        assertFails(NfsStatus.ACCESS_DENIED, () -> as(STRANGER, "private").list(0, (_, _, _) -> true));
        assertFails(NfsStatus.ACCESS_DENIED, () -> as(STRANGER, "").create(name("n"), NewFile.of(FileType.DIRECTORY)));
        Node sticky = as(STRANGER, "sticky");
        assertFails(NfsStatus.NOT_OWNER, () -> sticky.remove(name("f")));
        assertFails(NfsStatus.NOT_OWNER, () -> sticky.rename(name("f"), sticky, name("g")));
        assertFails(NfsStatus.NOT_OWNER, () -> sticky.link(name("g"), sticky.lookUp(name("f"))));
        assertFails(
                NfsStatus.NOT_OWNER,
                () -> sticky.create(
                        name("disk"), NewFile.of(FileType.BLOCK_DEVICE).withDevice(8, 0)));
    }

    @Test
    void rootIsNobodyByDefault() throws IOException {
        chmod(file("f", "secret"), 0660);
        directory("open", 0777);
        assertThat(as(0, "f").read(0, bytes("1"))).isOne();
        restart(NfsServerOptions.defaults());
        assertFails(NfsStatus.ACCESS_DENIED, () -> as(0, "f", 0).read(0, bytes("1")));
        FileAttributes made =
                as(0, "open").create(name("n"), NewFile.of(FileType.REGULAR)).attributes();
        assertThat(List.of(made.uid(), made.gid())).containsOnly(65_534);
    }

    @Test
    void aCreatorOwnsItsFileAndWritesWhateverTheMode() throws IOException {
        directory("open", 0777);
        Node made = as(STRANGER, "open")
                .create(
                        name("n"),
                        NewFile.of(FileType.REGULAR)
                                .withAttributes(AttributeChanges.none().withMode(0400)));
        made.write(0, bytes("data"));
        restart();
        assertThat(made.attributes().uid()).isEqualTo(STRANGER);
        assertThat(modeOf(export.resolve("open/n"))).isEqualTo(0400);
        assertThat(export.resolve("open/n")).hasContent("data");
        assertFails(
                NfsStatus.NOT_OWNER, () -> made.change(AttributeChanges.none().withUid(0)));
        assertFails(
                NfsStatus.NOT_OWNER, () -> made.change(AttributeChanges.none().withGid(0)));
    }

    @Test
    void aWriteTakesTheSetIdBitsAway() throws IOException {
        Path program = chmod(file("f", ""), 06777);
        as(STRANGER, "f").write(0, bytes("#!"));
        assertThat(modeOf(program)).isEqualTo(0777);
    }

    @Test
    void aReadOnlyExportRefusesEveryChange() throws IOException {
        file("f", "hello");
        Node file = client.find("f");
        restart(NfsServerOptions.defaults().withoutRootSquash().readOnly());
        assertFails(NfsStatus.READ_ONLY, () -> file.write(0, bytes("x")));
        assertFails(
                NfsStatus.READ_ONLY, () -> file.change(AttributeChanges.none().withSize(0)));
        assertFails(NfsStatus.READ_ONLY, () -> root.create(name("n"), NewFile.of(FileType.REGULAR)));
        assertFails(NfsStatus.READ_ONLY, () -> root.link(name("n"), file));
        assertFails(NfsStatus.READ_ONLY, () -> root.rename(name("f"), root, name("n")));
        assertFails(NfsStatus.READ_ONLY, () -> root.remove(name("f")));
        raw.nfs(Procedure.ACCESS, file.handle(), 0x3F).expect(0, true).skip(84).expectOnly(1);
        assertThat(download(file)).asString().isEqualTo("hello");
    }

    @Test
    void connectionsAreLimited() throws IOException {
        client.close();
        restart(NfsServerOptions.defaults().withMaxConnections(1));
        raw.nfs(Procedure.NULL);
        assertThatIOException().isThrownBy(() -> connect().nfs(Procedure.NULL));
        assertThatIOException()
                .isThrownBy(() -> own(new RawRdma(testbed.client(), server.rdmaAddress(), new byte[0])))
                .withMessageContaining("limit of 1 connections");
        assertThat(counter("connections_refused")).isEqualTo(2);
    }
}
