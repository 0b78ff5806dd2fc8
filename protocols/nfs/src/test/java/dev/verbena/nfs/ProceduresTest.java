package dev.verbena.nfs;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.nfs.v3.Procedure;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributeView;
import java.nio.file.attribute.FileTime;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** NFSv3 and MOUNT, word by word against RFC 1813. */
class ProceduresTest extends Served {
    private static final int ATTRIBUTES = 84;
    /** Weak cache consistency data with both halves. */
    private static final int CHANGE = 4 + 24 + 4 + ATTRIBUTES;

    @Test
    void getattrReportsWhatStatDoes() throws IOException {
        Path path = chmod(file("f", "hello"), 0640);
        Files.getFileAttributeView(path, BasicFileAttributeView.class)
                .setTimes(
                        FileTime.from(Instant.ofEpochSecond(3_000_000_000L, 7000)),
                        FileTime.from(Instant.ofEpochSecond(5, 6000)),
                        null);
        Map<String, Object> stat = Files.readAttributes(path, "unix:*");
        Instant changed = ((FileTime) stat.get("ctime")).toInstant();
        raw.nfs(Procedure.GETATTR, handle("f"))
                .expect(0, 1, 0640, 1, stat.get("uid"), stat.get("gid"), 5L)
                .skip(8)
                .expectOnly(
                        0,
                        0,
                        1L,
                        stat.get("ino"),
                        5,
                        6000,
                        (int) 3_000_000_000L,
                        7000,
                        (int) changed.getEpochSecond(),
                        changed.getNano());
    }

    @Test
    void setattrHonoursItsGuard() throws IOException {
        Path path = file("f", "hello");
        Instant changed = client.find("f").attributes().changed();
        Words changes = Words.of(true, 0600, false, false, true, 2L, 0, 2, 77, 1000);
        raw.nfs(Procedure.SETATTR, handle("f"), changes, true, 1, 1).expect(10002);
        assertThat(path).hasContent("hello");
        raw.nfs(Procedure.SETATTR, handle("f"), changes, true, (int) changed.getEpochSecond(), changed.getNano())
                .expect(0, true, 5L)
                .skip(16)
                .expect(true, 1, 0600);
        assertThat(Files.getLastModifiedTime(path).toInstant()).isEqualTo(Instant.ofEpochSecond(77, 1000));
        assertThat(path).hasContent("he");
    }

    @ParameterizedTest
    @CsvSource({
        "0, 3, hel, false",
        "2, 3, llo, true",
        "2, 99, llo, true",
        "5, 1, '', true",
        "0, 0, '', false",
        "-1, 1, '', true",
        "0, -1, hello, true"
    })
    void readSaysWhereTheFileEnds(long offset, int count, String data, boolean end) throws IOException {
        file("f", "hello");
        raw.nfs(Procedure.READ, handle("f"), offset, count)
                .expect(0, true)
                .skip(ATTRIBUTES)
                .expectOnly(data.length(), end, data);
    }

    @Test
    void writeReportsTheSizesBeforeAndAfter() throws IOException {
        Path path = file("f", "hello");
        Words results = raw.nfs(Procedure.WRITE, handle("f"), 4L, 3, 0, "abc");
        results.expect(0, true, 5L)
                .skip(16)
                .expect(true)
                .skip(20)
                .expect(7L)
                .skip(ATTRIBUTES - 28)
                .expect(3, 0)
                .skip(8)
                .expectOnly();
        assertThat(path).hasContent("hellabc");
        raw.nfs(Procedure.WRITE, handle("f"), Long.MAX_VALUE, 3, 0, "abc").expect(27);
        raw.nfs(Procedure.WRITE, root.handle(), 0L, 3, 0, "abc").expect(21);
    }

    @Test
    void createHasThreeModes() throws IOException {
        Path path = file("f", "hello");
        raw.nfs(Procedure.CREATE, root.handle(), "f", 1, NO_CHANGES).expect(17);
        raw.nfs(Procedure.CREATE, root.handle(), "f", 2, 9L).expect(17);
        raw.nfs(Procedure.CREATE, root.handle(), "f", 0, true, 0600, 0, 0, true, 0L, 0, 0)
                .expect(0, true, handle("f"));
        assertThat(path).isEmptyFile();
        assertThat(modeOf(path)).isEqualTo(0644);

        raw.nfs(Procedure.CREATE, root.handle(), "x", 2, -2L)
                .expect(0, true, handle("x"), true)
                .skip(ATTRIBUTES + CHANGE)
                .expectOnly();
        restart();
        raw.nfs(Procedure.CREATE, root.handle(), "x", 2, -2L).expect(0, true, handle("x"));
        raw.nfs(Procedure.CREATE, root.handle(), "x", 2, -3L).expect(17);
    }

    @Test
    void namesAreRefusedWithTheirOwnStatus() throws IOException {
        file("d/f", "");
        FileHandle top = root.handle();
        raw.nfs(Procedure.LOOKUP, top, "absent")
                .expect(2, true)
                .skip(ATTRIBUTES)
                .expectOnly();
        raw.nfs(Procedure.LOOKUP, top, "n".repeat(256)).expect(63);
        raw.nfs(Procedure.LOOKUP, handle("d/f"), "x").expect(20);
        raw.nfs(Procedure.MKDIR, top, "..", NO_CHANGES)
                .expect(17, false, true)
                .skip(ATTRIBUTES)
                .expectOnly();
        raw.nfs(Procedure.RMDIR, top, "d").expect(66);
        raw.nfs(Procedure.RMDIR, handle("d"), "f").expect(20);
        raw.nfs(Procedure.RMDIR, handle("d"), ".").expect(22);
        raw.nfs(Procedure.REMOVE, top, "d").expect(21);
        raw.nfs(Procedure.RENAME, top, "d", handle("d"), "inside")
                .expect(22, false, true)
                .skip(ATTRIBUTES)
                .expect(false, true)
                .skip(ATTRIBUTES)
                .expectOnly();
        raw.nfs(Procedure.LINK, handle("d/f"), top, "d")
                .expect(17, true)
                .skip(ATTRIBUTES)
                .expect(false, true)
                .skip(ATTRIBUTES)
                .expectOnly();
        raw.nfs(Procedure.MKNOD, top, "n", 1).expect(10007);
        raw.nfs(Procedure.SYMLINK, top, "n", NO_CHANGES, "a\0b").expect(22);
        raw.nfs(Procedure.READLINK, handle("d/f")).expect(22);
        assertThat(export.toFile().list()).containsExactly("d");
    }

    @Test
    void anyBytesAreAName() throws IOException {
        byte[] bytes = new byte[253];
        for (int value = 1, at = 0; at < bytes.length; value++) {
            if (value != '/') {
                bytes[at++] = (byte) (value + 1 == '/' ? 255 : value);
            }
        }
        FileName odd = FileName.of(bytes);
        FileHandle made = root.create(odd, NewFile.of(FileType.REGULAR)).handle();
        restart();
        List<FileName> listed = new ArrayList<>();
        root.list(0, (name, _, _) -> listed.add(name));
        assertThat(listed).containsExactly(odd);
        assertThat(root.lookUp(odd).handle()).isEqualTo(made);
        assertThat(odd.toString()).startsWith("\\x01\\x02").matches("\\p{Print}+");
        root.remove(odd);
    }

    @Test
    void cookiesOutliveRemovalsAndARestart() throws IOException {
        Set<String> unseen = new HashSet<>();
        for (int index = 0; index < 300; index++) {
            unseen.add(file("f" + index, "").getFileName().toString());
        }
        unseen.addAll(List.of(".", ".."));
        long cookie = 0;
        for (int page = 0, end = 0; end == 0; page++) {
            Words results = raw.nfs(Procedure.READDIR, root.handle(), cookie, 0L, 1024);
            assertThat(results.expect(0).length()).isLessThanOrEqualTo(1024);
            results.skip(4 + ATTRIBUTES + 8);
            while (results.flag()) {
                String name = results.skip(8).text();
                cookie = results.hyper();
                assertThat(unseen.remove(name)).as(name).isTrue();
                if (!name.startsWith(".")) {
                    Files.delete(export.resolve(name));
                }
            }
            end = results.word();
            if (page == 3) {
                restart();
            }
        }
        assertThat(unseen).isEmpty();
        raw.nfs(Procedure.READDIR, root.handle(), 0L, 0L, 110).expect(10005);
        raw.nfs(Procedure.READDIR, root.handle(), -1L, 0L, 1024).expect(10003);
    }

    @Test
    void theFileSystemDescribesItself() throws IOException {
        raw.nfs(Procedure.FSINFO, root.handle())
                .expect(0, true)
                .skip(ATTRIBUTES)
                .expectOnly(MIB, MIB, 4096, MIB, MIB, 4096, 65_536, Long.MAX_VALUE, 0, 1, 0x1B);
        raw.nfs(Procedure.PATHCONF, root.handle())
                .expect(0, true)
                .skip(ATTRIBUTES)
                .expectOnly(65_000, 255, true, true, false, true);
        assertThat(client.space().totalBytes())
                .isEqualTo(Files.getFileStore(export).getTotalSpace());
        raw.nfs(Procedure.NULL).expectOnly();
    }

    @Test
    void mountGivesHandlesOfDirectoriesInside() throws IOException {
        file("d/f", "");
        Files.createSymbolicLink(export.resolve("out"), outside);
        raw.call(100_005, 3, 1, SELF, "/d/").expectOnly(0, handle("d"), 1, 1);
        raw.call(100_005, 3, 1, SELF, "/d/f").expectOnly(20);
        raw.call(100_005, 3, 1, SELF, "/out").expectOnly(20);
        raw.call(100_005, 3, 1, SELF, "/..").expectOnly(13);
        raw.call(100_005, 3, 5, SELF).expectOnly(true, "/", false, false);
        raw.call(100_005, 3, 3, SELF, "/").expectOnly();
        assertFails(NfsStatus.NO_SUCH_FILE, () -> mount("/absent", clientOptions()));
    }
}
