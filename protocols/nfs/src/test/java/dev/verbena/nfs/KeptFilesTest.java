package dev.verbena.nfs;

import static dev.verbena.nfs.Ops.BOTH;
import static dev.verbena.nfs.Ops.READ;
import static dev.verbena.nfs.Ops.ROOT;
import static dev.verbena.nfs.Ops.SAVEFH;
import static dev.verbena.nfs.Ops.close;
import static dev.verbena.nfs.Ops.openCurrent;
import static dev.verbena.nfs.Ops.putFh;
import static dev.verbena.nfs.Ops.read;
import static dev.verbena.nfs.Ops.write;
import static dev.verbena.nfs.state.Nfs4Status.OK;
import static dev.verbena.nfs.state.Nfs4Status.SHARE_DENIED;
import static dev.verbena.nfs.state.Nfs4Status.STALE;
import static dev.verbena.testkit.internal.Waits.until;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.nfs.files.FileLimits;
import java.io.IOException;
import java.nio.file.Files;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A file that an NFSv4 client has open stays usable without a name, and is let go with its last open. */
class KeptFilesTest extends ServedV4 {
    @ParameterizedTest
    @ValueSource(
            strings = {"v4 remove", "v4 rename", "v3 remove", "v3 rename", "local remove", "local rename", "moved out"})
    void anOpenFileOutlivesItsName(String how) throws IOException {
        FileHandle handle = handle("f");
        Words id = alice.stateOf(file, openCurrent("o", BOTH, 0));
        alice.succeeds(file, write(id, 0, 0, "J"));
        Caller bob = caller("bob").ready();
        file("next", "other data");
        switch (how) {
            case "v4 remove" -> bob.succeeds(ROOT, Words.of(28, "f"));
            case "v4 rename" -> bob.succeeds(ROOT, SAVEFH, Words.of(29, "next", "f"));
            case "v3 remove" -> root.remove(name("f"));
            case "v3 rename" -> root.rename(name("next"), root, name("f"));
            case "local remove" -> Files.delete(export.resolve("f"));
            case "local rename" -> Files.move(export.resolve("next"), export.resolve("f"), ATOMIC_MOVE);
            default -> Files.move(export.resolve("f"), outside.resolve("f"));
        }
        alice.succeeds(file, write(id, 5, 0, "!"));
        alice.succeeds(file, Words.of(5, 0L, 0));
        alice.succeeds(file, read(id, 0, 99)).expectOnly(true, "Jello!");
        alice.succeeds(file, Ops.getAttr(4, 35)).expectOnly(Ops.bitmap(4, 35), 12, 6L, how.equals("moved out") ? 1 : 0);
        assertStatus(STALE, bob.send(file));
        assertFails(NfsStatus.STALE, client.open(handle)::attributes);
        alice.succeeds(file, write(id, 0, 0, "K"));
        alice.succeeds(file, close(id));
        assertStatus(STALE, alice.send(file));
        assertThat(Host.openBelow(export)).isEmpty();
    }

    @Test
    void aFileIsKeptUntilItsLastOpenEnds() throws IOException {
        Words first = alice.stateOf(file, openCurrent("o", READ, 0));
        Words second = alice.stateOf(file, openCurrent("p", READ, 0));
        Files.delete(export.resolve("f"));
        alice.succeeds(file, close(first));
        alice.succeeds(file, read(second, 0, 99)).expectOnly(true, "hello");
        assertThat(Host.openBelow(export)).hasSize(1);
        pass(241);
        until(() -> Host.openBelow(export).isEmpty());
    }

    @Test
    void aRefusedOpenAndAClosedServerKeepNothing() throws IOException {
        Words id = alice.stateOf(file, openCurrent("o", READ, BOTH));
        alice.gets(SHARE_DENIED, file, openCurrent("p", READ, 0));
        alice.succeeds(file, close(id));
        assertThat(Host.openBelow(export)).isEmpty();
        alice.succeeds(file, write(alice.stateOf(file, openCurrent("o", BOTH, 0)), 0, 0, "x"));
        restart();
        assertThat(Host.openBelow(export)).isEmpty();
    }

    @Test
    void filesBeyondTheLimitStillOpen() throws IOException {
        restart(serverOptions().withFileLimits(new FileLimits(3, 1)));
        alice = caller("alice").ready();
        for (int index = 0; index < 10; index++) {
            file("f" + index, "");
            assertStatus(OK, alice.send(putFh(handle("f" + index)), openCurrent("o", READ, 0)));
        }
        assertThat(Host.openBelow(export)).hasSize(3);
    }

    @ParameterizedTest
    @ValueSource(strings = {"f", "twin"})
    void aRenameThatDoesNothingChangesNoAttribute(String to) throws IOException {
        Files.createLink(export.resolve("twin"), export.resolve("f"));
        Words before = alice.succeeds(ROOT, Ops.getAttr(3, 52, 53));
        Words changes = alice.succeeds(ROOT, SAVEFH, Words.of(29, "f", to));
        long version = changes.expect(true).hyper();
        changes.expectOnly(version, true, version, version);
        root.rename(name("f"), root, name(to));
        alice.succeeds(ROOT, Ops.getAttr(3, 52, 53)).expectOnly(before);
        assertThat(export.toFile().list()).containsExactlyInAnyOrder("f", "twin");
    }

    @Test
    void anEmptyWriteOrSetattrChangesNoAttribute() throws IOException {
        Words before = alice.succeeds(file, Ops.getAttr(3, 52, 53));
        alice.succeeds(file, write(Ops.ANONYMOUS, 0, 2, ""));
        alice.succeeds(file, Words.of(34, Ops.ANONYMOUS, Ops.NO_ATTRIBUTES));
        alice.succeeds(file, Ops.getAttr(3, 52, 53)).expectOnly(before);
    }
}
