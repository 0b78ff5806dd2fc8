package dev.verbena.nfs;

import static dev.verbena.nfs.Ops.ANONYMOUS;
import static dev.verbena.nfs.Ops.BOTH;
import static dev.verbena.nfs.Ops.CURRENT;
import static dev.verbena.nfs.Ops.NO_ATTRIBUTES;
import static dev.verbena.nfs.Ops.READ;
import static dev.verbena.nfs.Ops.RESTOREFH;
import static dev.verbena.nfs.Ops.ROOT;
import static dev.verbena.nfs.Ops.SAVEFH;
import static dev.verbena.nfs.Ops.WRITE;
import static dev.verbena.nfs.Ops.attribute;
import static dev.verbena.nfs.Ops.bitmap;
import static dev.verbena.nfs.Ops.close;
import static dev.verbena.nfs.Ops.firstLock;
import static dev.verbena.nfs.Ops.lock;
import static dev.verbena.nfs.Ops.lookUp;
import static dev.verbena.nfs.Ops.open;
import static dev.verbena.nfs.Ops.openCurrent;
import static dev.verbena.nfs.Ops.read;
import static dev.verbena.nfs.Ops.testLock;
import static dev.verbena.nfs.Ops.unlock;
import static dev.verbena.nfs.Ops.write;
import static dev.verbena.nfs.state.Nfs4Status.ACCESS;
import static dev.verbena.nfs.state.Nfs4Status.BADSESSION;
import static dev.verbena.nfs.state.Nfs4Status.BAD_STATEID;
import static dev.verbena.nfs.state.Nfs4Status.DENIED;
import static dev.verbena.nfs.state.Nfs4Status.EXIST;
import static dev.verbena.nfs.state.Nfs4Status.GRACE;
import static dev.verbena.nfs.state.Nfs4Status.INVAL;
import static dev.verbena.nfs.state.Nfs4Status.ISDIR;
import static dev.verbena.nfs.state.Nfs4Status.LOCKED;
import static dev.verbena.nfs.state.Nfs4Status.LOCKS_HELD;
import static dev.verbena.nfs.state.Nfs4Status.NOENT;
import static dev.verbena.nfs.state.Nfs4Status.NOFILEHANDLE;
import static dev.verbena.nfs.state.Nfs4Status.NOTDIR;
import static dev.verbena.nfs.state.Nfs4Status.OK;
import static dev.verbena.nfs.state.Nfs4Status.OLD_STATEID;
import static dev.verbena.nfs.state.Nfs4Status.OPENMODE;
import static dev.verbena.nfs.state.Nfs4Status.ROFS;
import static dev.verbena.nfs.state.Nfs4Status.SHARE_DENIED;
import static dev.verbena.nfs.state.Nfs4Status.STALE;
import static dev.verbena.nfs.state.Nfs4Status.SYMLINK;
import static dev.verbena.nfs.state.Nfs4Status.WRONG_TYPE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.nfs.files.FileLimits;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import org.junit.jupiter.api.Test;

class OpensTest extends ServedV4 {
    private static final Words MODE_0400 = attribute(33, 0400);

    private static Words create(String name, Object... how) {
        return open("o", BOTH, 0, true, Words.of(how), 0, name);
    }

    @Test
    void eachCreateModeTreatsAnExistingFileInItsOwnWay() throws IOException {
        alice.gets(EXIST, ROOT, create("f", 1, NO_ATTRIBUTES));
        alice.gets(EXIST, ROOT, create("f", 2, 7L));
        alice.succeeds(ROOT, create("f", 0, MODE_0400)).skip(36).expectOnly(4, 0, 0);
        assertThat(export.resolve("f")).hasContent("hello");
        assertThat(modeOf(export.resolve("f"))).isEqualTo(0666);
        alice.succeeds(ROOT, create("f", 0, attribute(4, 0L))).skip(36).expectOnly(4, bitmap(4), 0);
        assertThat(export.resolve("f")).isEmptyFile();

        alice.succeeds(ROOT, create("guarded", 1, MODE_0400)).skip(40).expectOnly(bitmap(33), 0);
        alice.succeeds(ROOT, create("old", 2, 7L)).skip(40).expectOnly(bitmap(47, 53), 0);
        for (int time = 0; time < 2; time++) {
            alice.succeeds(ROOT, create("new", 3, 7L, MODE_0400)).skip(40).expectOnly(bitmap(33, 47, 53), 0);
        }
        assertThat(modeOf(export.resolve("new"))).isEqualTo(0400);
        alice.gets(EXIST, ROOT, create("new", 3, 8L, MODE_0400));
        alice.gets(INVAL, ROOT, create("timed", 3, 8L, attribute(54, 0)));
    }

    @Test
    void anOpenChecksItsArgumentsAndItsFile() throws IOException {
        directory("d", 0755);
        Files.createSymbolicLink(export.resolve("l"), Path.of("f"));
        root.create(name("p"), NewFile.of(FileType.FIFO));
        alice.gets(ISDIR, ROOT, open("o", READ, 0, false, 0, "d"));
        alice.gets(SYMLINK, ROOT, create("l", 0, NO_ATTRIBUTES));
        alice.gets(WRONG_TYPE, ROOT, open("o", READ, 0, false, 0, "p"));
        alice.gets(NOENT, ROOT, open("o", READ, 0, false, 0, "absent"));
        alice.gets(NOTDIR, file, open("o", READ, 0, false, 0, "f"));
        alice.gets(NOFILEHANDLE, openCurrent("o", READ, 0));
        alice.gets(INVAL, file, openCurrent("o", 0, 0));
        alice.gets(INVAL, file, openCurrent("o", READ, 4));
        alice.gets(INVAL, file, open("o", READ, 0, true, 0, NO_ATTRIBUTES, 4));
        alice.gets(BAD_STATEID, file, open("o", READ, 0, false, 5, CURRENT));
        alice.succeeds(file, openCurrent("o", READ | 0x400, 0)).skip(44).expectOnly(3, 0);
        caller("hasty").gets(GRACE, file, openCurrent("o", READ, 0));
    }

    @Test
    void permissionIsCheckedAtTheOpenAndHoldsAfterIt() throws IOException {
        alice.uid = STRANGER;
        Words id = alice.stateOf(file, openCurrent("o", BOTH, 0));
        chmod(export.resolve("f"), 0600);
        alice.succeeds(file, write(id, 0, 0, "J"));
        alice.succeeds(file, Words.of(34, id, attribute(4, 4L)));
        alice.succeeds(file, read(id, 0, 9)).expectOnly(true, "Jell");
        alice.gets(ACCESS, file, read(ANONYMOUS, 0, 9));
        alice.uid = STRANGER + 1;
        alice.gets(ACCESS, file, write(id, 0, 0, "x"));
        alice.gets(ACCESS, file, openCurrent("p", READ, 0));
        chmod(export.resolve("f"), 0644);
        alice.gets(ACCESS, ROOT, open("p", READ, 0, true, 0, attribute(4, 0L), 0, "f"));
        alice.gets(ACCESS, ROOT, create("g", 0, NO_ATTRIBUTES));
    }

    @Test
    void aReadOnlyExportOpensOnlyForReading() throws IOException {
        restart(serverOptions().readOnly());
        Caller reader = caller("reader").ready();
        reader.succeeds(ROOT, open("o", READ, 0, true, 0, NO_ATTRIBUTES, 0, "f"));
        reader.gets(ROFS, file, openCurrent("o", WRITE, 0));
        reader.gets(ROFS, ROOT, create("g", 0, NO_ATTRIBUTES));
        reader.gets(ROFS, file, write(ANONYMOUS, 0, 0, "x"));
    }

    @Test
    void aReservationKeepsOthersOutUntilItIsGivenUp() throws IOException {
        Caller bob = caller("bob").ready();
        Words id = alice.stateOf(file, openCurrent("o", READ, BOTH));
        bob.gets(SHARE_DENIED, file, openCurrent("o", READ, 0));
        bob.gets(SHARE_DENIED, ROOT, create("f", 0, attribute(4, 0L)));
        bob.gets(LOCKED, file, read(ANONYMOUS, 0, 1));
        bob.gets(LOCKED, file, Words.of(34, ANONYMOUS, attribute(4, 0L))).expectOnly(0);
        bob.succeeds(file, read(Words.of(-1, -1, -1L), 0, 9)).expectOnly(true, "hello");
        alice.gets(INVAL, file, Words.of(21, id, 0, BOTH, 0));
        id = alice.stateOf(file, Words.of(21, id, 0, READ, WRITE));
        bob.gets(SHARE_DENIED, file, openCurrent("o", READ, READ));
        bob.succeeds(file, openCurrent("o", READ, 0));
        bob.gets(LOCKED, file, write(ANONYMOUS, 0, 0, "x"));
        alice.succeeds(file, close(id)).expectOnly(-1, 0, 0L);
        bob.succeeds(file, openCurrent("o", WRITE, 0));
    }

    @Test
    void aStateidIsGoodOnlyForItsClientFileAndVersion() throws IOException {
        Words first = alice.stateOf(file, openCurrent("o", READ, 0));
        Words other = Words.of(first).expect(1);
        alice.gets(OPENMODE, file, write(first, 0, 0, "x"));
        alice.stateOf(file, openCurrent("o", WRITE, 0)).expectOnly(2, other);
        alice.gets(OLD_STATEID, file, read(first, 0, 1));
        alice.gets(BAD_STATEID, file, read(Words.of(3, other), 0, 1));
        alice.succeeds(file, read(Words.of(0, other), 0, 1));
        alice.gets(BAD_STATEID, ROOT, read(Words.of(0, other), 0, 1));
        alice.gets(BAD_STATEID, file, read(CURRENT, 0, 1));
        alice.gets(BAD_STATEID, file, close(ANONYMOUS));
        Caller bob = caller("bob").ready();
        bob.succeeds(file, openCurrent("o", READ, 0));
        bob.gets(BAD_STATEID, file, close(Words.of(0, other)));
        alice.succeeds(Words.of(55, 3, first, 2, other, ANONYMOUS)).expectOnly(3, 10_024, 0, 10_025);
        alice.gets(LOCKS_HELD, Words.of(45, 2, other));
    }

    @Test
    void theCurrentStateidIsSavedWithItsFile() throws IOException {
        assertStatus(
                OK,
                alice.send(
                        ROOT,
                        create("g", 0, NO_ATTRIBUTES),
                        SAVEFH,
                        ROOT,
                        RESTOREFH,
                        write(CURRENT, 0, 2, "abc"),
                        close(CURRENT)));
        assertThat(export.resolve("g")).hasContent("abc");
        assertStatus(BAD_STATEID, alice.send(file, openCurrent("o", READ, 0), file, close(CURRENT)));
    }

    @Test
    void aLockOutlastsTheAbsenceOfAFileThatIsNotKeptButKeepsNoClientFromLeaving() throws IOException {
        restart(serverOptions().withFileLimits(new FileLimits(0, 1)));
        alice = caller("alice").ready();
        Words id = alice.stateOf(file, openCurrent("o", BOTH, 0));
        alice.succeeds(file, firstLock(WRITE, false, 0, 1, id, "a"));
        Caller bob = caller("bob").ready();
        Files.move(export.resolve("f"), outside.resolve("f"));
        assertStatus(STALE, bob.send(file));
        assertStatus(STALE, alice.send(file, close(id)));
        Files.move(outside.resolve("f"), export.resolve("f"));
        bob.gets(DENIED, ROOT, lookUp("f"), testLock(READ, 0, 1));
        assertStatus(OK, alice.bare(Words.of(44, alice.session)));
        assertStatus(OK, alice.bare(Words.of(57, alice.clientId)));
    }

    @Test
    void anOwnersLocksAreOneSetThroughAllItsOpens() throws IOException {
        alice.succeeds(file, firstLock(WRITE, false, 0, 9, alice.stateOf(file, openCurrent("o", BOTH, 0)), "a"));
        Words locks =
                alice.stateOf(file, firstLock(READ, false, 0, 5, alice.stateOf(file, openCurrent("p", BOTH, 0)), "a"));
        alice.succeeds(file, testLock(READ, 0, 5));
        alice.succeeds(file, unlock(0, 9, locks));
        alice.succeeds(file, testLock(WRITE, 0, 9));
    }

    @Test
    void locksConflictSplitAndGoWithTheirOpen() throws IOException {
        Caller bob = caller("bob").ready();
        Words opened = alice.stateOf(file, openCurrent("o", BOTH, 0));
        Words bobs = bob.stateOf(file, openCurrent("o", READ, 0));
        Words locks = alice.stateOf(file, firstLock(WRITE, false, 10, -1, opened, "a"));
        bob.gets(DENIED, file, firstLock(READ, false, 0, 11, bobs, "b"))
                .expectOnly(10L, -1L, WRITE, alice.clientId, "a");
        alice.gets(DENIED, file, firstLock(READ, false, 10, 1, opened, "another process"));
        bob.gets(OPENMODE, file, firstLock(WRITE, false, 0, 1, bobs, "b"));
        locks = alice.stateOf(file, unlock(20, 5, locks));
        locks = alice.stateOf(file, lock(READ, 25, 5, locks));
        Words shared = bob.stateOf(file, firstLock(3, false, 20, 10, bobs, "b"));
        bob.gets(DENIED, file, testLock(READ, 0, 21)).expect(10L, 10L, WRITE);
        alice.gets(DENIED, file, lock(WRITE, 25, 1, locks)).expect(20L, 10L, READ, bob.clientId);
        alice.gets(INVAL, file, lock(READ, 5, 0, locks));
        alice.gets(INVAL, file, lock(READ, -2, 2, locks));
        alice.gets(BAD_STATEID, file, unlock(0, 1, opened));
        alice.gets(ISDIR, ROOT, testLock(READ, 0, 1));

        bob.gets(LOCKS_HELD, Words.of(45, shared));
        bob.succeeds(Words.of(45, bob.stateOf(file, unlock(0, -1, shared))));
        alice.succeeds(file, close(opened));
        bob.succeeds(file, testLock(WRITE, 0, -1));
        alice.gets(BAD_STATEID, file, unlock(0, 1, locks));
    }

    /** It may have been due to renew when it was paused, and then has 150 s. */
    @Test
    void aSilentClientsLockIsFreed150SecondsAfterItsLeaseEnds() throws IOException {
        Caller bob = caller("bob").ready();
        alice.succeeds(file, firstLock(WRITE, false, 0, -1, alice.stateOf(file, openCurrent("o", BOTH, 0)), "a"));
        for (int step = 0; step < 4; step++) {
            pass(60);
            bob.gets(DENIED, file, testLock(READ, 0, 1));
        }
        pass(1);
        bob.succeeds(file, testLock(READ, 0, 1));
        assertStatus(BADSESSION, alice.send());
        assertThat(counter("leases_expired")).isOne();
    }

    @Test
    void aLeaseThatIsSetByHandIsExact() throws IOException {
        restart(serverOptions().withLease(Duration.ofSeconds(8)));
        Caller carol = caller("carol").ready();
        Caller bob = caller("bob").ready();
        carol.succeeds(file, firstLock(WRITE, false, 0, -1, carol.stateOf(file, openCurrent("o", BOTH, 0)), "a"));
        pass(8);
        bob.gets(DENIED, file, testLock(READ, 0, 1));
        pass(1);
        bob.succeeds(file, testLock(READ, 0, 1));
    }
}
