package dev.verbena.nfs;

import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.nfs.v3.Procedure;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What is on disk before a reply, and what happens when a call comes twice. */
class DurabilityTest extends Served {
    private FileHandle file;

    @BeforeEach
    void makeAFile() throws IOException {
        file("f", "");
        file = handle("f");
    }

    private long verifierOf(Procedure procedure, Object... arguments) throws IOException {
        Words results = raw.nfs(procedure, file, Words.of(arguments)).expect(0);
        return results.skip(results.length() - 8).hyper();
    }

    @ParameterizedTest
    @CsvSource({"0, write", "1, write flush", "2, write flush"})
    void aStableWriteIsSyncedBeforeItsReply(int stability, String calls) throws IOException {
        Words results = raw.nfs(Procedure.WRITE, file, 0L, 1, stability, "x");
        assertThat(String.join(" ", spy.callsAmong("write", "flush"))).isEqualTo(calls);
        assertThat(results.skip(results.length() - 12).word()).isGreaterThanOrEqualTo(stability);
    }

    @Test
    void aChangeOfNamesIsSyncedBeforeItsReply() throws IOException {
        root.create(name("d"), NewFile.of(FileType.DIRECTORY));
        root.rename(name("f"), client.find("d"), name("f"));
        client.find("d").remove(name("f"));
        assertThat(String.join(" ", spy.callsAmong("create", "rename", "remove", "flush")))
                .isEqualTo("create flush flush rename flush flush remove flush");
    }

    @Test
    void theVerifierChangesAtARestartAndAtAFailedSync() throws IOException {
        long first = verifierOf(Procedure.WRITE, 0L, 1, 0, "x");
        raw = connect();
        assertThat(verifierOf(Procedure.COMMIT, 0L, 0)).isEqualTo(first);
        assertThat(spy.callsAmong("flush")).hasSize(1);
        restart();
        long second = verifierOf(Procedure.COMMIT, 0L, 0);
        spy.failNext("flush", new IOException("the disk broke"));
        raw.nfs(Procedure.COMMIT, file, 0L, 0).expect(5);
        assertThat(List.of(first, second, verifierOf(Procedure.COMMIT, 0L, 0))).doesNotHaveDuplicates();
    }

    @Test
    void aFullDiskIsReported() {
        spy.failNext("write", new NfsException(NfsStatus.NO_SPACE));
        assertFails(NfsStatus.NO_SPACE, () -> client.open(file).write(0, bytes("x")));
        assertThat(counter("errors.no_space")).isOne();
    }

    @Test
    void aVolumesBugCostsOneCall() throws IOException {
        spy.beforeNext("attributes", () -> {
            throw new IllegalStateException("a bug");
        });
        assertFails(NfsStatus.SERVER_FAULT, root::attributes);
        assertThat(root.attributes().isDirectory()).isTrue();
    }

    @Test
    void aBusyVolumeIsAskedAgain() throws IOException {
        spy.failNext("remove", new NfsException(NfsStatus.TRY_LATER));
        root.remove(name("f"));
        assertThat(export).isEmptyDirectory();
    }

    @Test
    void aCallThatIsRepeatedOnANewConnectionGetsTheFirstAnswer() throws IOException {
        Words remove = Words.call(7, 100_003, 3, 12, SELF, root.handle(), "f");
        Words first = raw.exchange(remove);
        raw.close();
        file("f", "a newer file");
        connect().exchange(remove).expectOnly(first);
        assertThat(export.resolve("f")).exists();
        connect()
                .exchange(Words.call(7, 100_003, 3, 12, SELF, root.handle(), "g"))
                .results(7)
                .expect(2);
        assertThat(counter("replays")).isOne();
    }

    @Test
    void aCallThatIsRepeatedWhileItRunsWaitsForIt() throws Exception {
        Words remove = Words.call(7, 100_003, 3, 12, SELF, root.handle(), "f");
        Spy.Gate gate = spy.holdNext("remove");
        raw.send(remove);
        gate.awaitCall();
        RawTcp second = connect();
        second.send(remove);
        until(() -> counter("calls.v3_remove") == 2);
        gate.open();
        second.receive().results(7).expect(0);
        assertThat(spy.callsAmong("remove")).hasSize(1);
    }
}
