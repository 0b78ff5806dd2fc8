package dev.verbena.testkit.suite;

import static dev.verbena.Access.REMOTE_ATOMIC;
import static dev.verbena.Access.REMOTE_READ;
import static dev.verbena.Access.REMOTE_WRITE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Access;
import dev.verbena.Feature;
import dev.verbena.Grant;
import dev.verbena.Opcode;
import dev.verbena.ProtectionDomain;
import dev.verbena.QueuePair;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.Status;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A peer reaches what was granted to it, for as long as it is granted, and nothing else. */
abstract class GrantTests extends ProviderTestBase {
    private static final int MARGIN = 4 * KIB;
    private static final int GRANTED = 256;

    /** More than the buffers between two devices hold. */
    private static final int BULK = 24 * MIB;

    enum Mistake {
        WRONG_KEY,
        BEFORE_THE_START,
        PAST_THE_END,
        FAR_AWAY,
        WRAPPING_ADDRESS,
        WRONG_RIGHT,
        OTHER_DOMAIN,
        OTHER_QUEUE_PAIR,
        REVOKED,
        HOLDER_CLOSED
    }

    @ParameterizedTest
    @EnumSource
    void badWriteEndsThatConnectionOnlyAndChangesNothing(Mistake mistake) throws Exception {
        TestQueuePair bystander = queuePairOn(client);
        TestQueuePair itsPeer = queuePairOn(server);
        connect(bystander, itsPeer);
        connect();
        Region target = victim(mistake);
        RemoteRegion remote = misname(mistake, target, REMOTE_WRITE, REMOTE_READ, itsPeer);

        if (isNoMistake(mistake)) {
            assertAdmits(target, remote, Opcode.WRITE);
            return;
        }

        near.sends.write(1, near.random(GRANTED), 0, GRANTED, remote, 0);
        Status status = near.finish().status();

        if (supports(Feature.ACKNOWLEDGED_COMPLETIONS)) {
            assertThat(status).isEqualTo(Status.REMOTE_ACCESS_ERROR);
        }
        assertBothReportAViolation();
        assertUntouched(target.segment());
        bystander.assertReaches(itsPeer);
    }

    @ParameterizedTest
    @EnumSource
    void badReadEndsThatConnectionOnlyAndRevealsNothing(Mistake mistake) throws Exception {
        TestQueuePair bystander = queuePairOn(client);
        TestQueuePair itsPeer = queuePairOn(server);
        connect(bystander, itsPeer);
        connect();
        Region secret = victim(mistake);
        Bytes.scramble(secret.segment(), 1);
        RemoteRegion remote = misname(mistake, secret, REMOTE_READ, REMOTE_WRITE, itsPeer);
        if (isNoMistake(mistake)) {
            assertAdmits(secret, remote, Opcode.READ);
            return;
        }
        Region target = near.blank(GRANTED);

        near.sends.read(1, target, 0, GRANTED, remote, 0).unsignalled();
        near.sends.read(2, target, 0, GRANTED, remote, 0);

        near.assertFailed(
                Completion.failed(1, Opcode.READ, Status.REMOTE_ACCESS_ERROR),
                Completion.failed(2, Opcode.READ, Status.FLUSHED));
        assertBothReportAViolation();
        assertUntouched(target.segment());
        itsPeer.assertReaches(bystander);
    }

    @ParameterizedTest
    @EnumSource
    void badAtomicEndsTheConnectionAndChangesNothing(Mistake mistake) throws Exception {
        Region target = victim(mistake);
        if (lacks(Feature.ATOMICS, () -> target.share(REMOTE_ATOMIC))) {
            return;
        }
        connect();
        RemoteRegion remote = misname(mistake, target, REMOTE_ATOMIC, REMOTE_WRITE, queuePairOn(server));
        Region result = near.blank(8);

        near.sends.fetchAndAdd(1, result, 0, remote, mistake == Mistake.PAST_THE_END ? GRANTED - 8 : 0, 1);

        if (isNoMistake(mistake)) {
            near.assertFinishes(1, Opcode.FETCH_AND_ADD, 8);
            return;
        }

        assertThat(near.finish()).isEqualTo(Completion.failed(1, Opcode.FETCH_AND_ADD, Status.REMOTE_ACCESS_ERROR));
        assertBothReportAViolation();
        assertUntouched(target.segment());
        assertUntouched(result.segment());
    }

    private boolean isNoMistake(Mistake mistake) {
        return mistake == Mistake.OTHER_QUEUE_PAIR && !supports(Feature.EXCLUSIVE_GRANTS);
    }

    private void assertAdmits(Region shared, RemoteRegion remote, Opcode opcode) throws RdmaException {
        Region local = near.random(GRANTED);
        if (opcode == Opcode.READ) {
            near.sends.read(1, local, 0, GRANTED, remote, 0);
        } else {
            near.sends.write(1, local, 0, GRANTED, remote, 0);
        }
        near.assertFinishes(1, opcode, GRANTED);
        near.assertReaches(far);
        assertSameBytes(shared.segment().asSlice(MARGIN, GRANTED), local.segment());
    }

    private Region victim(Mistake mistake) throws RdmaException {
        ProtectionDomain domain = mistake == Mistake.OTHER_DOMAIN ? keep(server.createProtectionDomain()) : far.domain;
        Region region = keep(domain.allocate(GRANTED + 2 * MARGIN));
        Bytes.paint(region.segment());
        return region;
    }

    /** Grants the middle of a region, and returns a name for it that is wrong in one way. */
    private RemoteRegion misname(Mistake mistake, Region region, Access needed, Access other, TestQueuePair stranger)
            throws RdmaException {
        Grant grant = switch (mistake) {
            case WRONG_RIGHT -> region.share(MARGIN, GRANTED, other);
            case OTHER_QUEUE_PAIR -> stranger.queuePair.share(region, MARGIN, GRANTED, needed);
            case HOLDER_CLOSED -> {
                try (QueuePair holder = queuePairOn(region.device()).queuePair) {
                    yield holder.share(region, MARGIN, GRANTED, needed);
                }
            }
            default -> region.share(MARGIN, GRANTED, needed);
        };
        RemoteRegion right = grant.remote();
        if (mistake == Mistake.REVOKED) {
            grant.close();
        }
        assertThat(grant.isValid()).isEqualTo(mistake != Mistake.REVOKED && mistake != Mistake.HOLDER_CLOSED);
        long step = needed == REMOTE_ATOMIC ? Long.BYTES : 1;
        long address = switch (mistake) {
            case BEFORE_THE_START -> right.address() - step;
            case PAST_THE_END -> right.address() + step;
            case FAR_AWAY -> right.address() + 4 * GIB;
            case WRAPPING_ADDRESS -> -Long.BYTES;
            default -> right.address();
        };
        return new RemoteRegion(address, GRANTED, mistake == Mistake.WRONG_KEY ? right.key() ^ 1 : right.key());
    }

    /** Posts what is staged first. */
    private void assertBothReportAViolation() throws RdmaException {
        near.sends.flush();
        near.assertEnds(Reason.ACCESS_VIOLATION);
        far.assertEnds(Reason.ACCESS_VIOLATION);
    }

    @Test
    void violationEndsTheConnectionThoughNobodyPolls() throws Exception {
        connect();
        Grant grant = far.blank(KIB).share(REMOTE_WRITE);
        RemoteRegion revoked = grant.remote();
        grant.close();
        near.sends.write(1, near.random(KIB), 0, KIB, revoked, 0);

        assertBothReportAViolation();
    }

    @Test
    void longWriteThatRunsPastItsGrantStopsAtTheEdge() throws Exception {
        connect();
        Region target = far.blank(MIB);
        RemoteRegion right = target.share(MARGIN, 200_001, REMOTE_WRITE).remote();

        near.sends.write(1, near.random(300_000), 0, 300_000, new RemoteRegion(right.address(), MIB, right.key()), 0);

        assertBothReportAViolation();
        assertUntouched(target.segment().asSlice(0, MARGIN));
        assertUntouched(target.segment().asSlice(MARGIN + 200_001));
    }

    @Test
    void revokingInMidWriteKeepsTheRestOut() throws Exception {
        Region source = near.random(MIB);
        Region target = far.blank(MIB);
        Grant grant = target.share(REMOTE_WRITE);
        Relay relay = connectAndHold(Relay.Direction.TO_SERVER, 100_000);
        near.sends.write(1, source, 0, MIB, grant.remote(), 0);
        near.sends.flush();
        eventually(() -> assertSameBytes(target, 0, source, 0, KIB));

        grant.close();
        Bytes.paint(target.segment());
        relay.release();

        assertBothReportAViolation();
        assertUntouched(target.segment());
        assertDevicesWork();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void revokingInMidReadKeepsLaterContentsSecret(boolean freed) throws Exception {
        Region source = far.blank(BULK);
        Region target = near.blank(BULK);
        Grant grant = source.share(REMOTE_READ);
        Relay relay = connectAndHold(Relay.Direction.TO_CLIENT, 100_000);
        near.sends.read(1, target, 0, BULK, grant.remote(), 0);
        near.sends.flush();
        until("the Read stalls", relay::isHolding);

        (freed ? source : grant).close();
        (freed ? far.blank(BULK) : source).segment().fill((byte) 0x5E);
        relay.release();

        Status status = near.take().status();
        boolean mayFinish = !supports(Feature.IMMEDIATE_REVOCATION) || has(Fixture.Quirk.FINISHES_REVOKED_READS);
        if (status == Status.SUCCESS && mayFinish) {
            // Then it is the next Read that must fail.
            Bytes.paint(target.segment());
            near.sends.read(2, target, 0, 1, grant.remote(), 0);
            status = near.finish().status();
        }
        assertThat(status).isNotEqualTo(Status.SUCCESS);
        far.assertEnds(Reason.ACCESS_VIOLATION);
        // A device that is half-way through a frame has no way to say why.
        near.assertEnds(Reason.ACCESS_VIOLATION, Reason.CONNECTION_LOST);
        // What arrived before the revocation was canaries too.
        assertUntouched(target.segment());
        assertDevicesWork();
    }

    @Test
    void grantForTheDomainServesEveryConnectionAndOutlivesItsSibling() throws Exception {
        TestQueuePair other = queuePairOn(client);
        connect(other, queuePairOn(server));
        connect();
        Region source = far.random(KIB);
        Grant revoked = source.share(REMOTE_READ);
        Grant kept = source.share(REMOTE_READ);
        assertThat(kept.remote().key()).isNotEqualTo(revoked.remote().key());
        revoked.close();

        near.assertReads(kept.remote(), source.segment());
        other.assertReads(kept.remote(), source.segment());
    }

    @Test
    void eachOfManyGrantsReachesItsOwnRange() throws Exception {
        int count = TestQueuePair.DEPTH;
        Region source = far.random(count * 8L);
        Region target = near.blank(count * 8L);
        connect();

        for (long at = 0; at < count * 8L; at += 8) {
            Grant decoy = source.share(REMOTE_WRITE);
            Grant own = far.queuePair.share(source, at, 8, REMOTE_READ);
            near.sends.read(at, target, at, 8, own.remote(), 0);
            decoy.close();
        }
        near.assertAllSucceed(count);
        assertSameBytes(target.segment(), source.segment());
    }
}
