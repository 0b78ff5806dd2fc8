package dev.verbena.nfs;

import static dev.verbena.nfs.Ops.ANONYMOUS;
import static dev.verbena.nfs.Ops.GETFH;
import static dev.verbena.nfs.Ops.NO_ATTRIBUTES;
import static dev.verbena.nfs.Ops.ROOT;
import static dev.verbena.nfs.Ops.SAVEFH;
import static dev.verbena.nfs.Ops.attribute;
import static dev.verbena.nfs.Ops.bitmap;
import static dev.verbena.nfs.Ops.compound;
import static dev.verbena.nfs.Ops.getAttr;
import static dev.verbena.nfs.Ops.lookUp;
import static dev.verbena.nfs.Ops.putFh;
import static dev.verbena.nfs.Ops.read;
import static dev.verbena.nfs.Ops.write;
import static dev.verbena.nfs.state.Nfs4Status.ACCESS;
import static dev.verbena.nfs.state.Nfs4Status.ATTRNOTSUPP;
import static dev.verbena.nfs.state.Nfs4Status.BADCHAR;
import static dev.verbena.nfs.state.Nfs4Status.BADHANDLE;
import static dev.verbena.nfs.state.Nfs4Status.BADNAME;
import static dev.verbena.nfs.state.Nfs4Status.BADOWNER;
import static dev.verbena.nfs.state.Nfs4Status.BADTYPE;
import static dev.verbena.nfs.state.Nfs4Status.BADXDR;
import static dev.verbena.nfs.state.Nfs4Status.BAD_COOKIE;
import static dev.verbena.nfs.state.Nfs4Status.EXIST;
import static dev.verbena.nfs.state.Nfs4Status.FBIG;
import static dev.verbena.nfs.state.Nfs4Status.INVAL;
import static dev.verbena.nfs.state.Nfs4Status.NAMETOOLONG;
import static dev.verbena.nfs.state.Nfs4Status.NOENT;
import static dev.verbena.nfs.state.Nfs4Status.NOFILEHANDLE;
import static dev.verbena.nfs.state.Nfs4Status.NOTDIR;
import static dev.verbena.nfs.state.Nfs4Status.NOTEMPTY;
import static dev.verbena.nfs.state.Nfs4Status.NOT_SAME;
import static dev.verbena.nfs.state.Nfs4Status.SAME;
import static dev.verbena.nfs.state.Nfs4Status.SYMLINK;
import static dev.verbena.nfs.state.Nfs4Status.TOOSMALL;
import static dev.verbena.nfs.state.Nfs4Status.WRONG_TYPE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;

import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;

class OperationsTest extends ServedV4 {
    private long changeOf(Words putFh) throws IOException {
        return alice.succeeds(putFh, getAttr(3)).expect(bitmap(3), 8).hyper();
    }

    @Test
    void attributesAreSetReadAndCompared() throws IOException {
        Words wanted = Words.of(
                bitmap(4, 33, 36, 54),
                Words.of(3L, 0640, Integer.toString(SELF), 1, 981_173_106L, 7).rest());
        alice.succeeds(file, Words.of(34, ANONYMOUS, wanted)).expectOnly(bitmap(4, 33, 36, 54));
        assertThat(Files.getLastModifiedTime(export.resolve("f")).toInstant())
                .isEqualTo("2001-02-03T04:05:06.000000007Z");
        alice.succeeds(file, getAttr(1, 4, 10, 12, 19, 33, 36, 53, 99))
                .expectOnly(
                        bitmap(1, 4, 10, 19, 33, 36, 53),
                        Words.of(1, 3L, 90, handle("f"), 0640, Integer.toString(SELF), 981_173_106L, 7)
                                .rest());
        alice.succeeds(file, Words.of(37, attribute(4, 3L)));
        alice.gets(NOT_SAME, file, Words.of(37, attribute(4, 4L)));
        alice.gets(SAME, file, Words.of(17, attribute(4, 3L)));
        alice.gets(ATTRNOTSUPP, file, Words.of(17, attribute(12, 0)));
        alice.gets(INVAL, file, getAttr(54));
    }

    @Test
    void aBadAttributeSetsNothing() throws IOException {
        Map.of(
                        attribute(12, 0), ATTRNOTSUPP,
                        attribute(1, 1), INVAL,
                        attribute(33, 010000), INVAL,
                        attribute(36, "alice@example.org"), BADOWNER,
                        attribute(37, "4294967296"), BADOWNER,
                        attribute(54, 1, 0L, 1_000_000_000), INVAL,
                        attribute(4, -1L), FBIG,
                        attribute(4, 0L, 0), BADXDR)
                .forEach((bad, status) -> assertDoesNotThrow(() ->
                        alice.gets(status, file, Words.of(34, ANONYMOUS, bad)).expectOnly(0)));
        assertThat(export.resolve("f")).hasContent("hello");
    }

    @Test
    void namesAreMadeLinkedMovedAndRemoved() throws IOException {
        long before = changeOf(ROOT);
        alice.succeeds(ROOT, Words.of(6, 2, "d", attribute(33, 0750)))
                .expectOnly(true, before, changeOf(ROOT), bitmap(33));
        alice.succeeds(ROOT, Words.of(6, 5, "../far", "l", NO_ATTRIBUTES));
        alice.succeeds(ROOT, lookUp("l"), Words.of(27)).expectOnly("../far");
        alice.succeeds(file, SAVEFH, ROOT, lookUp("d"), Words.of(11, "twin"));
        alice.succeeds(ROOT, SAVEFH, lookUp("d"), Words.of(29, "l", "m"));
        alice.gets(EXIST, ROOT, SAVEFH, Words.of(29, "f", "d"));
        alice.gets(NOTDIR, ROOT, SAVEFH, file, Words.of(29, "d", "e"));
        alice.gets(NOTEMPTY, ROOT, Words.of(28, "d"));
        alice.succeeds(ROOT, Words.of(28, "f"));
        alice.succeeds(ROOT, lookUp("d"), Words.of(16), GETFH).expectOnly(root.handle());
        assertThat(export.resolve("d/twin")).hasContent("hello");
        assertThat(export.resolve("d/m")).isSymbolicLink();
        alice.gets(BADTYPE, ROOT, Words.of(6, 1, "r", NO_ATTRIBUTES));
        alice.gets(NOFILEHANDLE, ROOT, Words.of(11, "x"));
    }

    @Test
    void noNameLeadsOutside() throws IOException {
        Files.createSymbolicLink(export.resolve("l"), outside);
        alice.gets(NOENT, ROOT, Words.of(16));
        alice.gets(BADNAME, ROOT, lookUp(".."));
        alice.gets(BADCHAR, ROOT, lookUp("../state"));
        alice.gets(INVAL, ROOT, lookUp(""));
        alice.gets(NAMETOOLONG, ROOT, lookUp("x".repeat(256)));
        alice.gets(SYMLINK, ROOT, lookUp("l"), lookUp("state"));
        alice.gets(SYMLINK, ROOT, lookUp("l"), read(ANONYMOUS, 0, 1));
        alice.gets(WRONG_TYPE, file, Words.of(27));
        alice.gets(BADHANDLE, Words.of(22, new byte[100]));
    }

    @Test
    void securityUsesUpTheCurrentFile() throws IOException {
        alice.succeeds(ROOT, Words.of(33, "f")).expectOnly(1, 1);
        assertStatus(NOFILEHANDLE, alice.send(ROOT, Words.of(52, 0), GETFH));
        alice.gets(NOENT, ROOT, Words.of(52, 1));
        alice.uid = STRANGER;
        alice.succeeds(ROOT, Words.of(3, 0x3F)).expectOnly(0x1F, 0x03);
    }

    @Test
    void aListingComesWholeInPages() throws IOException {
        Set<String> expected = new HashSet<>(Set.of("f"));
        for (int index = 0; index < 100; index++) {
            expected.add(file("name-" + index, "hello").getFileName().toString());
        }
        List<String> names = new ArrayList<>();
        long cookie = 0;
        for (boolean last = false; !last; ) {
            Words page = alice.succeeds(ROOT, Words.of(26, cookie, 0L, 0, 500, bitmap(4)));
            assertThat(page.length()).isLessThanOrEqualTo(500);
            for (page.skip(8); page.flag(); page.expect(attribute(4, 5L))) {
                cookie = page.hyper();
                names.add(page.text());
            }
            last = page.flag();
        }
        assertThat(names).containsExactlyInAnyOrderElementsOf(expected);
        alice.gets(TOOSMALL, ROOT, Words.of(26, 0L, 0L, 0, 30, 0));
        alice.gets(BAD_COOKIE, ROOT, Words.of(26, 2L, 0L, 0, 500, 0));
    }

    @Test
    void anEntryThatCannotBeSeenHasItsOwnError() throws IOException {
        chmod(export, 0744);
        alice.uid = STRANGER;
        alice.gets(ACCESS, ROOT, Words.of(26, 0L, 0L, 0, 500, bitmap(4)));
        alice.succeeds(ROOT, Words.of(26, 0L, 0L, 0, 500, bitmap(4, 11)))
                .skip(20)
                .expectOnly("f", attribute(11, 13), false, true);
    }

    @Test
    void aChangeIsSeenWhicheverWayItCame() throws IOException {
        Set<Long> versions = new HashSet<>(Set.of(changeOf(file)));
        client.find("f").write(0, bytes("J"));
        assertThat(versions.add(changeOf(file))).isTrue();
        alice.succeeds(file, write(ANONYMOUS, 5, 0, "!"));
        assertThat(versions.add(changeOf(file))).isTrue();
        assertThat(download(client.find("f"))).asString().isEqualTo("Jello!");
        file("f", "on disk");
        alice.succeeds(file, read(ANONYMOUS, 0, 99)).expectOnly(true, "on disk");
    }

    @Test
    void stableDataIsSyncedBeforeItsReplyAndTheVerifierChangesAtARestart() throws IOException {
        spy.calls.clear();
        long verifier =
                alice.succeeds(file, write(ANONYMOUS, 0, 0, "a")).expect(1, 0).hyper();
        alice.succeeds(file, write(ANONYMOUS, 0, 1, "b")).expectOnly(1, 2, verifier);
        alice.succeeds(file, Words.of(5, 0L, 0)).expectOnly(verifier);
        assertThat(spy.callsAmong("write", "flush")).containsExactly("write", "write", "flush", "flush");
        restart();
        assertThat(caller("alice").succeeds(file, Words.of(5, 0L, 0)).hyper()).isNotEqualTo(verifier);
    }

    private RawRdma rdma() throws IOException {
        return own(new RawRdma(testbed.client(), server.rdmaAddress(), RawRdma.LIKE_LINUX));
    }

    /** U17. */
    @Test
    void aSixByteWriteInAChunkWithAGetattrBehindIt() throws IOException {
        RawRdma line = rdma();
        Words head = Words.call(5, 100_003, 4, 1, SELF, "tag", 1, 4, alice.next(), file, 38, ANONYMOUS, 2L, 2, 6);
        line.exchange(
                        5,
                        1,
                        1,
                        0,
                        true,
                        head.length(),
                        line.segment("123456".getBytes(UTF_8)).whole(),
                        0,
                        0,
                        0,
                        head,
                        getAttr(4))
                .skip(28)
                .results(5)
                .expect(0, "tag", 4)
                .skip(52)
                .expect(38, 0, 6, 2)
                .skip(8)
                .expectOnly(9, 0, attribute(4, 8L));
        assertThat(export.resolve("f")).hasContent("he123456");
    }

    /** U18, with two READs in the middle of the compound. */
    @Test
    void aReplayOnANewConnectionFillsItsNewChunks() throws IOException {
        Words request = compound(
                alice.sequence(1, 1, true),
                file,
                read(ANONYMOUS, 0, 3),
                write(ANONYMOUS, 0, 0, "J"),
                read(ANONYMOUS, 0, 9),
                getAttr(4));
        for (int xid = 1; xid <= 2; xid++) {
            RawRdma line = rdma();
            RawRdma.Segment first = line.segment(3);
            RawRdma.Segment second = line.segment(9);
            line.exchange(
                            xid,
                            1,
                            1,
                            0,
                            0,
                            true,
                            1,
                            first.whole(),
                            true,
                            1,
                            second.whole(),
                            0,
                            0,
                            Words.call(xid, 100_003, 4, 1, SELF, request))
                    .skip(20)
                    .expect(true, 1, first.filled(3), true, 1, second.filled(5), 0, 0)
                    .results(xid)
                    .expect(0, "tag", 6)
                    .skip(52)
                    .expect(25, 0, false, 3)
                    .skip(24)
                    .expectOnly(25, 0, true, 5, 9, 0, attribute(4, 5L));
            assertThat(first.contents().take(3)).asString().isEqualTo("hel");
            assertThat(second.contents().take(5)).asString().isEqualTo("Jello");
        }
        assertThat(spy.callsAmong("write")).hasSize(1);
    }
}
