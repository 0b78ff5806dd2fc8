package dev.verbena.nfs;

import static dev.verbena.nfs.Host.sh;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.verbena.nfs.v3.Procedure;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What is mounted inside the export shows, and is not entered. */
class MountPointsTest extends ServedV4 {
    @ParameterizedTest
    @ValueSource(strings = {"-t tmpfs inner", "--bind VAULT", "--bind EXPORT"})
    void aMountPointIsAnEmptyDirectory(String what) throws Exception {
        Path vault = Files.createDirectory(outside.resolve("vault"));
        Path point = export.resolve("d/inner");
        String source = what.replace("VAULT", vault.toString()).replace("EXPORT", export.toString());
        Node inner;
        try (AutoCloseable _ = Host.mount(source, point);
                AutoCloseable _ = Host.mount(source, export.resolve("d/second"))) {
            Files.writeString(point.resolve("secret"), "secret");
            Map<String, FileAttributes> entries = new TreeMap<>();
            client.list(client.find("d"), (name, attributes) -> entries.put(name.toString(), attributes.orElseThrow()));
            assertThat(entries).containsOnlyKeys("inner", "second");
            assertThat(entries.values()).allMatch(FileAttributes::isDirectory);
            assertThat(new HashSet<>(List.of(
                            entries.get("inner").fileId(),
                            entries.get("second").fileId(),
                            root.attributes().fileId())))
                    .hasSize(3);
            Node found = client.find("d/inner");
            inner = found;
            alice.succeeds(Ops.ROOT, Ops.lookUp("d"), Ops.lookUp("inner"), Ops.GETFH)
                    .expectOnly(found.handle());
            root.rename(name("d"), root, name("e"));
            restart();
            assertThat(found.attributes().fileId())
                    .isEqualTo(entries.get("inner").fileId());
            assertThat(found.list(0, (_, _, _) -> false)).isTrue();
            assertThat(found.parent().handle()).isEqualTo(handle("e"));
            assertFails(NfsStatus.NO_SUCH_FILE, () -> found.lookUp(name("secret")));
            assertFails(NfsStatus.ACCESS_DENIED, () -> found.create(name("n"), NewFile.of(FileType.DIRECTORY)));
            assertFails(
                    NfsStatus.ACCESS_DENIED,
                    () -> found.change(AttributeChanges.none().withMode(0777)));
            raw.nfs(Procedure.RMDIR, handle("e"), "inner").expect(13);
            raw.nfs(Procedure.RENAME, handle("e"), "inner", root.handle(), "g").expect(13);
            root.rename(name("e"), root, name("d"));
        }
        assertFails(NfsStatus.STALE, inner::attributes);
    }

    @Test
    void aMountedFileShowsButCannotBeRead() throws IOException {
        Host.assumeRootWith("mount");
        Path secret = Files.writeString(outside.resolve("secret"), "secret");
        assumeTrue(Host.status("mount --bind \"$1\" \"$2\"", secret, export.resolve("f")) == 0);
        try {
            assertThat(client.find("f").attributes().mode()).isZero();
            assertFails(NfsStatus.ACCESS_DENIED, () -> client.find("f").read(0, bytes("1")));
            assertFails(NfsStatus.ACCESS_DENIED, () -> client.find("f").write(0, bytes("1")));
        } finally {
            sh("umount --lazy \"$1\"", export.resolve("f"));
        }
    }

    /** No daemon answers for this mount, which belongs to root or to another user. */
    @ParameterizedTest
    @ValueSource(ints = {0, 1000})
    void aMountThatCannotBeExaminedShowsAndHidesNoOtherFile(int owner) throws IOException {
        Host.assumeRootWith("mount");
        for (String name : List.of("a", "b", "c", "x", "y", "z")) {
            file(name + "/deep/f", name);
        }
        Path point = directory("m", 0755);
        assumeTrue(Host.status(
                        "mount -i -t fuse -o fd=3,rootmode=40000,user_id=$2,group_id=$2 dead \"$1\" 3<>/dev/fuse",
                        point,
                        owner)
                == 0);
        try {
            assertThat(client.find("m").attributes().isDirectory()).isTrue();
            for (String name : List.of("a", "b", "c", "x", "y", "z")) {
                Node file = client.find(name + "/deep/f");
                restart();
                assertThat(download(file)).asString().isEqualTo(name);
            }
        } finally {
            sh("umount --lazy --no-canonicalize \"$1\"", point);
        }
    }

    @Test
    void itsHandleHasFormatTwo() throws Exception {
        try (AutoCloseable _ = Host.mount("-t tmpfs inner", export.resolve("foobar"))) {
            byte[] expected = root.handle().toBytes();
            expected[0] = 2;
            new Words(handle("foobar").toBytes()).expectOnly(new Words(expected), 0x85944171f73967e8L);
        }
    }
}
