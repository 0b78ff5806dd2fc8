package dev.verbena.nfs;

import static dev.verbena.nfs.Ops.ANONYMOUS;
import static dev.verbena.nfs.Ops.BOTH;
import static dev.verbena.nfs.Ops.RECLAIM_COMPLETE;
import static dev.verbena.nfs.Ops.ROOT;
import static dev.verbena.nfs.Ops.compound;
import static dev.verbena.nfs.Ops.createSession;
import static dev.verbena.nfs.Ops.exchangeId;
import static dev.verbena.nfs.Ops.lookUp;
import static dev.verbena.nfs.Ops.openCurrent;
import static dev.verbena.nfs.Ops.read;
import static dev.verbena.nfs.state.Nfs4Status.BADSESSION;
import static dev.verbena.nfs.state.Nfs4Status.BADSLOT;
import static dev.verbena.nfs.state.Nfs4Status.BADXDR;
import static dev.verbena.nfs.state.Nfs4Status.CLID_INUSE;
import static dev.verbena.nfs.state.Nfs4Status.CLIENTID_BUSY;
import static dev.verbena.nfs.state.Nfs4Status.COMPLETE_ALREADY;
import static dev.verbena.nfs.state.Nfs4Status.CONN_NOT_BOUND_TO_SESSION;
import static dev.verbena.nfs.state.Nfs4Status.DELAY;
import static dev.verbena.nfs.state.Nfs4Status.INVAL;
import static dev.verbena.nfs.state.Nfs4Status.NOENT;
import static dev.verbena.nfs.state.Nfs4Status.NOSPC;
import static dev.verbena.nfs.state.Nfs4Status.NOTSUPP;
import static dev.verbena.nfs.state.Nfs4Status.NOT_ONLY_OP;
import static dev.verbena.nfs.state.Nfs4Status.NOT_SAME;
import static dev.verbena.nfs.state.Nfs4Status.OK;
import static dev.verbena.nfs.state.Nfs4Status.PERM;
import static dev.verbena.nfs.state.Nfs4Status.REP_TOO_BIG;
import static dev.verbena.nfs.state.Nfs4Status.REP_TOO_BIG_TO_CACHE;
import static dev.verbena.nfs.state.Nfs4Status.REQ_TOO_BIG;
import static dev.verbena.nfs.state.Nfs4Status.SEQUENCE_POS;
import static dev.verbena.nfs.state.Nfs4Status.SEQ_FALSE_RETRY;
import static dev.verbena.nfs.state.Nfs4Status.SEQ_MISORDERED;
import static dev.verbena.nfs.state.Nfs4Status.STALE_CLIENTID;
import static dev.verbena.nfs.state.Nfs4Status.TOOSMALL;
import static dev.verbena.nfs.state.Nfs4Status.TOO_MANY_OPS;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SessionsTest extends ServedV4 {
    private static final Words REMOVE = Words.of(28, "f");

    @ParameterizedTest
    @ValueSource(ints = {0, 2, -1})
    void otherMinorVersionsAreAMismatch(int minor) throws IOException {
        raw.call(100_003, 4, 1, 0, "x", minor, 1, ROOT).expectOnly(10_021, "x", 0);
    }

    @Test
    void aSessionGetsWhatLinuxNeedsAndNoBackchannel() throws IOException {
        Words reply = alice.bare(exchangeId("bob", 1, 0x101)).expect(0, "tag", 1, 42, 0);
        long id = reply.hyper();
        reply.expect(1, 0x1_0000, 0);
        byte[] first = alice.bare(createSession(id, 1)).rest();
        new Words(first)
                .skip(40)
                .expectOnly(1, 0, 0, 1_049_620, 1_049_480, 2048, 16, 32, 0, 0, 4096, 4096, 0, 2, 16, 0);
        assertThat(alice.bare(createSession(id, 1)).rest()).isEqualTo(first);
        assertStatus(SEQ_MISORDERED, alice.bare(createSession(id, 3)));
        assertStatus(STALE_CLIENTID, alice.bare(createSession(id + 1, 1)));
        assertStatus(TOOSMALL, alice.bare(createSession(id, 2, Words.of(0, 20, 20, 0, 8, 1, 0))));
        for (int sequence = 3; sequence <= 6; sequence++) {
            assertStatus(sequence < 6 ? OK : NOSPC, alice.bare(createSession(id, sequence)));
        }
    }

    @Test
    void exchangeIdTellsTheCasesApart() throws IOException {
        int update = 0x4000_0000;
        alice.bare(exchangeId("alice", 1, 0)).skip(24).expect(alice.clientId, 2, 0x8001_0000);
        assertStatus(OK, alice.bare(exchangeId("alice", 1, update)));
        assertStatus(NOT_SAME, alice.bare(exchangeId("alice", 2, update)));
        assertStatus(NOENT, alice.bare(exchangeId("bob", 1, update)));
        assertStatus(INVAL, alice.bare(exchangeId("bob", 1, 0x8000_0000)));
        assertStatus(INVAL, alice.bare(Words.of(42, 1L, "bob", 0, 1, 0, 0, 0)));
        long replaced = alice.bare(exchangeId("bob", 1, 0)).skip(24).hyper();
        long unconfirmed = alice.bare(exchangeId("bob", 1, 0)).skip(24).hyper();
        assertStatus(STALE_CLIENTID, alice.bare(createSession(replaced, 1)));
        alice.uid = STRANGER;
        assertStatus(CLID_INUSE, alice.bare(createSession(unconfirmed, 1)));
        assertStatus(PERM, alice.bare(exchangeId("alice", 1, update)));
        assertStatus(CLID_INUSE, alice.bare(exchangeId("alice", 1, 0)));
    }

    @Test
    void aClientThatRestartsLosesItsStateOnceItHasANewSession() throws IOException {
        alice.succeeds(file, openCurrent("o", BOTH, BOTH));
        alice.bare(exchangeId("alice", 2, 0));
        alice.succeeds(ROOT);
        new Caller(wire(), "alice", 2).ready().succeeds(file, openCurrent("o", BOTH, 0));
        assertStatus(BADSESSION, alice.send());
    }

    @Test
    void operationsMustStandInTheirPlaces() throws IOException {
        alice.bare().expectOnly(0, "tag", 0);
        alice.bare(ROOT).expectOnly(10_071, "tag", 1, 24, 10_071);
        alice.bare(Words.of(2)).expectOnly(10_044, "tag", 1, 10_044, 10_044);
        assertStatus(NOT_ONLY_OP, alice.bare(exchangeId("bob", 1, 0), ROOT));
        alice.gets(SEQUENCE_POS, alice.sequence(1, 1, false));
        alice.gets(NOT_ONLY_OP, Words.of(41, alice.session, 1, false));
        alice.gets(BADXDR, Words.of(15, 400));
        alice.gets(COMPLETE_ALREADY, RECLAIM_COMPLETE);
        alice.succeeds(Words.of(40, 1, 1, 0));
        alice.gets(INVAL, Words.of(54, "", ""));
        for (int declined : List.of(7, 8, 19, 20, 30, 35, 36, 39, 46, 47, 48, 49, 50, 51, 56)) {
            alice.gets(NOTSUPP, ROOT, Words.of(declined)).expectOnly();
        }
    }

    @Test
    void aBadSequenceLeavesItsSlotAlone() throws IOException {
        assertStatus(BADSLOT, alice.bare(alice.sequence(32, 1, false)));
        assertStatus(BADSLOT, alice.bare(alice.sequence(-1, 1, false)));
        assertStatus(SEQ_MISORDERED, alice.bare(alice.sequence(1, 0, false)));
        assertStatus(SEQ_MISORDERED, alice.bare(alice.sequence(0, 3, false)));
        assertStatus(SEQ_FALSE_RETRY, alice.bare(alice.sequence(0, 1, false), ROOT));
        assertStatus(BADSESSION, alice.bare(Words.of(53, 1L, 2L, 1, 0, 0, false)));
        alice.succeeds(ROOT);
    }

    @Test
    void aReplayGetsTheFirstAnswerAndDoesNotRun() throws Exception {
        Words request = compound(alice.next(), ROOT, REMOVE);
        Spy.Gate gate = spy.holdNext("remove");
        raw.send(Words.call(7, 100_003, 4, 1, SELF, request));
        gate.awaitCall();
        assertStatus(DELAY, wire().call(SELF, request));
        gate.open();
        Words first = raw.receive().results(7);
        file("f", "another");

        wire().call(SELF, request).expectOnly(first);
        assertStatus(OK, first);
        assertThat(export.resolve("f")).hasContent("another");
        assertStatus(SEQ_FALSE_RETRY, wire().call(STRANGER, request));
    }

    @Test
    void aLongReplyIsNotKeptAndSaysSo() throws IOException {
        file("f", random(9000));
        Words[] request = {alice.next(), file, read(ANONYMOUS, 0, 9000)};
        assertStatus(OK, alice.bare(request));
        alice.bare(request).expect(10_068, "tag", 2, 53, 0).skip(36).expectOnly(22, 10_068);
        assertStatus(REP_TOO_BIG_TO_CACHE, alice.bare(alice.sequence(1, 1, true), request[1], request[2]));
    }

    @Test
    void aSessionsLimitsHoldBeforeAnythingIsChanged() throws IOException {
        Caller small = new Caller(wire(), "bob", 1, id -> createSession(id, 1, Words.of(0, 300, 110, 0, 3, 1, 0)));
        assertStatus(TOO_MANY_OPS, small.bare(small.sequence(0, 1, false), ROOT, ROOT, ROOT));
        assertStatus(REQ_TOO_BIG, small.bare(small.sequence(0, 1, false), lookUp("x".repeat(200))));
        assertStatus(REP_TOO_BIG_TO_CACHE, small.bare(small.sequence(0, 1, true)));
        small.gets(REP_TOO_BIG, ROOT, REMOVE);
        small.gets(REP_TOO_BIG, file, read(ANONYMOUS, 0, 5));
        small.gets(REP_TOO_BIG, ROOT, Words.of(26, 0L, 0L, 999, 999, 0));
        assertThat(export.resolve("f")).exists();
    }

    @Test
    void onlyABoundConnectionDestroysASessionAndOnlyAnIdleClientGoes() throws IOException {
        Caller.Wire other = wire();
        Words destroy = Words.of(44, alice.session);
        assertStatus(CLIENTID_BUSY, alice.bare(Words.of(57, alice.clientId)));
        assertStatus(NOT_ONLY_OP, alice.send(destroy, ROOT));
        assertStatus(CONN_NOT_BOUND_TO_SESSION, other.call(SELF, compound(destroy)));
        other.call(SELF, compound(Words.of(41, alice.session, 3, false)))
                .expectOnly(0, "tag", 1, 41, 0, alice.session, 1, false);
        assertStatus(OK, other.call(SELF, compound(destroy)));
        assertStatus(BADSESSION, alice.send());
        assertStatus(OK, alice.bare(Words.of(57, alice.clientId)));
        assertStatus(STALE_CLIENTID, alice.bare(Words.of(57, alice.clientId)));
        assertThat(counter("clients_open")).isZero();
    }

    @Test
    void aLeaseOutlastsARequestThatIsStillRunning() throws Exception {
        Spy.Gate gate = spy.holdNext("remove");
        raw.send(Words.call(7, 100_003, 4, 1, SELF, compound(alice.next(), ROOT, REMOVE)));
        gate.awaitCall();
        pass(400);
        caller("bob");
        gate.open();
        raw.receive();
        pass(239);
        alice.succeeds(ROOT);
    }
}
