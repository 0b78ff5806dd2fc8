package dev.verbena.nfs;

import static dev.verbena.nfs.Ops.ANONYMOUS;
import static dev.verbena.nfs.Ops.BOTH;
import static dev.verbena.nfs.Ops.READ;
import static dev.verbena.nfs.Ops.WRITE;
import static dev.verbena.nfs.Ops.close;
import static dev.verbena.nfs.Ops.compound;
import static dev.verbena.nfs.Ops.exchangeId;
import static dev.verbena.nfs.Ops.firstLock;
import static dev.verbena.nfs.Ops.getAttr;
import static dev.verbena.nfs.Ops.openCurrent;
import static dev.verbena.nfs.Ops.reclaim;
import static dev.verbena.nfs.Ops.testLock;
import static dev.verbena.nfs.Ops.write;
import static dev.verbena.nfs.state.Nfs4Status.BADSESSION;
import static dev.verbena.nfs.state.Nfs4Status.DENIED;
import static dev.verbena.nfs.state.Nfs4Status.GRACE;
import static dev.verbena.nfs.state.Nfs4Status.NO_GRACE;
import static dev.verbena.nfs.state.Nfs4Status.RECLAIM_CONFLICT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RecoveryTest extends ServedV4 {
    @BeforeEach
    void holdALock() throws IOException {
        alice.succeeds(file, firstLock(WRITE, false, 0, -1, alice.stateOf(file, openCurrent("o", BOTH, 0)), "a"));
    }

    private Words identity() throws IOException {
        return wire().call(SELF, compound(exchangeId("probe", 1, 0))).skip(44);
    }

    @Test
    void aClientReclaimsItsLockWhileOthersWaitAndNoLonger() throws IOException {
        Words before = identity();
        restart();
        identity().expectOnly(before);
        assertStatus(BADSESSION, wire().call(SELF, compound(alice.next())));
        Caller bob = caller("bob");
        bob.gets(NO_GRACE, file, reclaim("o", BOTH, 0));
        bob.ready().gets(GRACE, file, openCurrent("o", READ, 0));
        bob.gets(GRACE, file, testLock(READ, 0, 1));
        bob.gets(GRACE, file, write(ANONYMOUS, 0, 0, "x"));
        bob.succeeds(file, getAttr(4));

        alice = caller("alice");
        Words opened = alice.stateOf(file, reclaim("o", BOTH, 0));
        alice.gets(GRACE, file, firstLock(WRITE, false, 0, -1, opened, "a"));
        alice.succeeds(file, firstLock(WRITE, true, 0, -1, opened, "a"));
        alice.gets(RECLAIM_CONFLICT, file, firstLock(WRITE, true, 0, 1, opened, "b"));
        alice.gets(RECLAIM_CONFLICT, file, reclaim("p", READ, READ));
        alice.ready().gets(NO_GRACE, file, reclaim("o", BOTH, 0));
        bob.gets(DENIED, file, testLock(READ, 0, 1));

        restart();
        caller("alice").succeeds(file, reclaim("o", BOTH, 0));
    }

    /** The two edge conditions of RFC 8881, 8.4.3: someone else may have had the lock meanwhile. */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aClientThatMissedItsLeaseOrAGracePeriodReclaimsNothingLater(boolean inGrace) throws IOException {
        if (inGrace) {
            restart();
        }
        pass(241);
        caller("bob").ready().succeeds(file, openCurrent("o", BOTH, BOTH));
        restart();
        caller("alice").gets(NO_GRACE, file, reclaim("o", BOTH, 0));
    }

    @Test
    void aClientThatFinishesReclaimingLateIsStillWaitedForNextTime() throws IOException {
        restart();
        pass(200);
        alice = caller("alice");
        alice.succeeds(file, reclaim("o", BOTH, 0));
        pass(60);
        alice.ready();
        restart();
        caller("alice").succeeds(file, reclaim("o", BOTH, 0));
    }

    @Test
    void aClientThatIsPausedDuringTheGraceStillReclaims() throws IOException {
        restart();
        pass(240);
        caller("bob").ready().gets(GRACE, file, openCurrent("o", READ, 0));
        caller("alice").succeeds(file, reclaim("o", BOTH, 0));
    }

    @Test
    void theGraceIsAsLongAsTheLeaseThatClientsWereGiven() throws IOException {
        restart(serverOptions().withLease(Duration.ofSeconds(5)));
        pass(80);
        caller("alice").succeeds(file, reclaim("o", BOTH, 0));
    }

    @Test
    void nobodyWaitsForAClientThatHeldNothing() throws IOException {
        alice.succeeds(file, close(alice.stateOf(file, openCurrent("o", BOTH, 0))));
        restart();
        caller("bob").ready().succeeds(file, openCurrent("o", READ, 0));
    }

    @Test
    void aServerWithoutStateIsAStrangerWithNoGrace() throws IOException {
        byte[] before = identity().rest();
        restart(NfsServerOptions.defaults());
        assertThat(identity().rest()).isNotEqualTo(before);
        alice = caller("alice");
        alice.gets(NO_GRACE, file, reclaim("o", BOTH, 0));
        alice.ready().succeeds(file, openCurrent("o", BOTH, 0));
    }

    /** A later release must open these very files. */
    @Test
    void formatOneOpens() throws IOException {
        String id = "00000000-1111-2222-3333-444444444444";
        Path state = Files.createDirectory(outside.resolve("one"));
        Files.writeString(state.resolve("server"), "verbena-nfs-state 1\n" + id + "\n90\n");
        Files.createFile(state.resolve("client-ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"));
        restart(serverOptions().withStateDirectory(state));
        identity().expectOnly(0L, id, id, 0);
        caller("abc").succeeds(file, reclaim("o", BOTH, 0));
    }

    @Test
    void aStateDirectoryThatIsTakenOrDamagedIsNamedAndLeftAlone() throws IOException {
        assertThatThrownBy(() -> NfsServer.start(
                        testbed.server(),
                        new MemoryVolume(),
                        serverOptions().withLocalAddress(new InetSocketAddress(testbed.serverAddress(), 0))))
                .hasMessageContaining("another server uses it");
        Path later = Files.writeString(outside.resolve("state/server"), "verbena-nfs-state 2\n");
        assertThatThrownBy(this::restart).hasMessageContaining("damaged, or of a later release");
        assertThat(later).hasContent("verbena-nfs-state 2");
    }
}
