package dev.verbena.nfs;

import static dev.verbena.nfs.Host.sh;
import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.nfs.files.FileLimits;
import dev.verbena.nfs.v3.Procedure;
import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** No client takes data for durable that the disk has lost. */
class WriteBackTest extends ServedV4 {
    private long write(FileHandle target, byte[] data) throws IOException {
        return verifierOf(raw.nfs(Procedure.WRITE, target, 0L, data.length, 0, data));
    }

    private long write(String path) throws IOException {
        file(path, "");
        return write(handle(path), new byte[1]);
    }

    private static long verifierOf(Words results) {
        return results.expect(0).skip(results.length() - 8).hyper();
    }

    /** The disk is a sparse image on a file system that has filled up, so writing a new block back fails. */
    @ParameterizedTest
    @ValueSource(ints = {3, 4})
    void commitReportsAFailureThatAnotherProgramHasSeen(int version) throws Exception {
        Host.assumeRootWith("mkfs.ext4");
        Path store = outside.resolve("store");
        try (AutoCloseable _ = Host.mount("-t tmpfs -o size=4M small", store)) {
            sh("truncate -s 32M \"$1\"/image; mkfs.ext4 -q -O ^has_journal \"$1\"/image", store);
            try (AutoCloseable _ = Host.mount("-o loop " + store + "/image", outside.resolve("disk"))) {
                export = outside.resolve("disk");
                restart();
                client = mount(clientOptions());
                alice = caller("alice").ready();
                Path lost = file("lost", "");
                FileHandle handle = handle("lost");
                sh("sync -f \"$2\"; ! cat /dev/zero >\"$1\"/filler", store, lost);
                if (version == 3) {
                    write(handle, random(MIB));
                } else {
                    alice.succeeds(Ops.putFh(handle), Ops.write(Ops.ANONYMOUS, 0, 0, "x".repeat(MIB)));
                }
                assertThat(Host.status("sync \"$1\"", lost)).isNotZero();
                sh("rm \"$1\"/filler; sync \"$2\" || sync \"$2\"", store, lost);
                assertThat(
                                version == 3
                                        ? raw.nfs(Procedure.COMMIT, handle, 0L, 0)
                                                .word()
                                        : alice.send(Ops.putFh(handle), Words.of(5, 0L, 0))
                                                .word())
                        .isIn(5, 28);
                stop();
            }
        }
    }

    @Test
    void aFileStaysOpenFromItsFirstUnstableWriteToItsCommit() throws IOException {
        write("a");
        write(handle("a"), new byte[2]);
        assertThat(counter("uncommitted_files_open")).isOne();
        assertThat(Host.openBelow(export)).isNotEmpty();
        raw.nfs(Procedure.COMMIT, handle("a"), 0L, 0).expect(0);
        assertThat(counter("uncommitted_files_open")).isZero();
        assertThat(Host.openBelow(export)).isEmpty();
    }

    @Test
    void theOldestFileIsFlushedAtTheLimitAndItsFailureChangesTheVerifier() throws IOException {
        restart(serverOptions().withFileLimits(new FileLimits(0, 2)));
        long verifier = write("a");
        write("b");
        assertThat(spy.callsAmong("flush")).isEmpty();
        assertThat(write("c")).isEqualTo(verifier);
        assertThat(spy.callsAmong("flush")).hasSize(1);
        spy.failNext("flush", new IOException("the disk broke"));
        write("d");
        assertThat(counter("uncommitted_files_open")).isEqualTo(2);
        assertThat(verifierOf(raw.nfs(Procedure.COMMIT, handle("b"), 0L, 0))).isNotEqualTo(verifier);
    }

    @Test
    void anIdleFileIsFlushedAndClosed() throws IOException {
        long verifier = write("a");
        spy.failNext("flush", new IOException("the disk broke"));
        pass(61);
        until(() -> counter("uncommitted_files_open") == 0);
        assertThat(Host.openBelow(export)).isEmpty();
        assertThat(verifierOf(raw.nfs(Procedure.COMMIT, handle("a"), 0L, 0))).isNotEqualTo(verifier);
    }

    @Test
    void aRemovedFileIsLetGoAtOnce() throws IOException {
        write("a");
        write("b");
        root.remove(name("a"));
        root.rename(name("f"), root, name("b"));
        assertThat(Host.openBelow(export)).isEmpty();
    }

    @Test
    void writesGoOnDuringACommitAndASecondCommitLearnsOfItsFailure() throws Exception {
        long verifier = write("a");
        FileHandle handle = handle("a");
        Spy.Gate gate = spy.holdNext("flush", new IOException("the disk broke"));
        RawTcp first = connect();
        first.send(Words.call(1, 100_003, 3, 21, SELF, handle, 0L, 0));
        gate.awaitCall();
        assertThat(write(handle, new byte[2])).isEqualTo(verifier);
        raw.send(Words.call(2, 100_003, 3, 21, SELF, handle, 0L, 0));
        until(() -> counter("calls.v3_commit") == 2);
        gate.open();
        first.receive().results(1).expect(5);
        assertThat(verifierOf(raw.receive().results(2))).isNotEqualTo(verifier);
    }
}
