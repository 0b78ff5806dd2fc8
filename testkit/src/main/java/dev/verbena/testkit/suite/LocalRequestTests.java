package dev.verbena.testkit.suite;

import static dev.verbena.testkit.suite.Completion.failed;
import static dev.verbena.testkit.suite.Completion.success;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Access;
import dev.verbena.Feature;
import dev.verbena.Grant;
import dev.verbena.Opcode;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.Status;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Requests that carry nothing, requests that fail on their own side, and regions that are revoked under them. */
abstract class LocalRequestTests extends ProviderTestBase {
    @Test
    void nopsCompleteInOrderAndSendNothing() throws Exception {
        Region landing = far.postReceives(3, MIB);
        connect();
        if (lacks(Feature.LOCAL_REQUESTS, () -> near.sends.nop(1))) {
            return;
        }
        near.sends.nop(0);
        near.assertFinishes(0, Opcode.NOP, 0);
        Region source = near.random(MIB);

        near.sends.nop(1);
        near.sends.send(2, source, 0, MIB);
        near.sends.nop(3).unsignalled();
        near.sends.read(4, near.blank(MIB), 0, MIB, readable(far.random(MIB)), 0);
        near.sends.nop(5).fenced();
        near.sends.send(6, source, 0, 1);
        near.sends.nop(7);

        assertThat(near.finish(6))
                .containsExactly(
                        success(1, Opcode.NOP, 0),
                        success(2, Opcode.SEND, MIB),
                        success(4, Opcode.READ, MIB),
                        success(5, Opcode.NOP, 0),
                        success(6, Opcode.SEND, 1),
                        success(7, Opcode.NOP, 0));
        far.assertReceived(0, MIB);
        far.assertReceived(1, 1);
        assertSameBytes(landing, 0, source, 0, MIB);
        assertNoCompletion("a message for a no-op", far);
        assertThat(near.sends.available()).isEqualTo(TestQueuePair.DEPTH);
        assertIllegalState("NOP cannot carry", () -> near.sends.nop(8).and(source, 0, 1));
    }

    @Test
    void failingSendWaitsForEarlierOnesAndHoldsBackLaterOnes() throws Exception {
        far.postReceives(3, MIB);
        connect();
        Region source = near.random(MIB);
        if (lacks(Feature.LOCAL_REQUESTS, () -> near.sends.send(1, source, 0, 1).failing(Status.FLUSHED))) {
            assertThat(near.sends.flush()).isZero();
            return;
        }
        assertIllegalArgument("SUCCESS", () -> near.sends.nop(0).failing(Status.SUCCESS));

        near.sends.read(1, near.blank(MIB), 0, MIB, readable(far.random(MIB)), 0);
        near.sends.send(2, source, 0, MIB);
        near.sends.nop(3);
        near.sends.send(4, source, 0, 4).unsignalled().failing(Status.WINDOW_BIND_ERROR);
        near.sends.send(5, source, 0, 5);

        assertThat(near.finish(5))
                .containsExactly(
                        success(1, Opcode.READ, MIB),
                        success(2, Opcode.SEND, MIB),
                        success(3, Opcode.NOP, 0),
                        failed(4, Opcode.SEND, Status.WINDOW_BIND_ERROR),
                        failed(5, Opcode.SEND, Status.FLUSHED));
        near.assertEnds(Reason.ACCESS_VIOLATION);
        assertThat(near.queuePair.refusal()).isEmpty();
        assertThat(far.take(3))
                .containsExactly(
                        success(0, Opcode.RECEIVE, MIB),
                        failed(1, Opcode.RECEIVE, Status.FLUSHED),
                        failed(2, Opcode.RECEIVE, Status.FLUSHED));
    }

    @Test
    void failingReceiveFailsWhenAMessageReachesIt() throws Exception {
        if (lacks(Feature.LOCAL_REQUESTS, () -> far.receives().receive(1).failing(Status.FLUSHED))) {
            return;
        }
        Region landing = far.blank(2);
        far.receives().receive(1, landing, 0, 1);
        far.receives().receive(2).failing(Status.LOCAL_PROTECTION_ERROR);
        far.postReceive(3, landing, 1, 1);
        connect();
        near.ping(1);
        assertThat(near.take()).isEqualTo(success(1, Opcode.SEND, 1));
        far.assertReceived(1, 1);
        assertThat(far.queuePair.failure()).isEmpty();

        near.ping(2);

        assertThat(far.take(2))
                .containsExactly(
                        failed(2, Opcode.RECEIVE, Status.LOCAL_PROTECTION_ERROR),
                        failed(3, Opcode.RECEIVE, Status.FLUSHED));
        far.assertEnds(Reason.ACCESS_VIOLATION);
        assertThat(far.queuePair.refusal()).isEmpty();
        assertPeerFailed();
    }

    private void assertPeerFailed() throws Exception {
        assertThat(near.take().status())
                .isEqualTo(supports(Feature.ACKNOWLEDGED_COMPLETIONS) ? Status.REMOTE_OPERATION_ERROR : Status.SUCCESS);
        near.assertEnds(Reason.PROTOCOL_ERROR, Reason.CONNECTION_LOST);
    }

    @Test
    void emptyMessagesNeedNeitherSegmentsNorRoomForInlineData() throws Exception {
        TestQueuePair sender = queuePairOn(client, options -> options.withInlineSize(0));
        far.receives().receive(1);
        far.receives().flush();
        connect(sender, far);

        sender.sends.writeInline(1, MemorySegment.NULL, 0, 0, RemoteRegion.EMPTY, 0);
        sender.sends.sendInline(2, MemorySegment.NULL, 0, 0);

        assertThat(sender.finish(2)).containsExactly(success(1, Opcode.WRITE, 0), success(2, Opcode.SEND, 0));
        far.assertReceived(1, 0);
    }

    @Test
    void unusedRegionClosesAsItIsRevoked() throws Exception {
        Region region = near.blank(8);
        if (lacks(Feature.REGION_REVOCATION, region::revoke)) {
            return;
        }
        Grant grant = region.share(Access.REMOTE_READ);

        region.revoke();
        region.revoke();

        assertThat(List.of(region, grant)).allMatch(each -> each.isClosed());
    }

    @Test
    void sendFromARevokedRegionFailsInItsTurn() throws Exception {
        if (lacks(Feature.REGION_REVOCATION, near.blank(8)::revoke)) {
            return;
        }
        far.postReceives(3, 8);
        connect();
        Region region;
        try (Arena arena = Arena.ofShared()) {
            region = near.domain.registerUnchecked(arena.allocate(8));
            Grant grant = region.share(Access.REMOTE_READ);
            near.sends.send(1, near.random(8), 0, 8);
            near.sends.send(2, region, 0, 0);
            near.sends.send(3, region, 0, 8);
            region.revoke();
            assertThat(grant.isClosed()).isTrue();
        }
        assertIllegalState("revoked", () -> region.share(Access.REMOTE_READ));

        assertThat(near.finish(3))
                .containsExactly(
                        success(1, Opcode.SEND, 8),
                        success(2, Opcode.SEND, 0),
                        failed(3, Opcode.SEND, Status.LOCAL_PROTECTION_ERROR));
        assertThat(near.assertEnds(Reason.ACCESS_VIOLATION).message()).contains("revoked");
        until("the region closes", region::isClosed);
    }

    @Test
    void receiveInARevokedRegionFailsOnlyIfItsMemoryIsNeeded() throws Exception {
        MemorySegment memory = Bytes.paint(Arena.ofAuto().allocate(16));
        Region region = keep(far.domain.registerUnchecked(memory));
        if (!supports(Feature.REGION_REVOCATION)) {
            assertLacks(Feature.REGION_REVOCATION, region::revoke);
            return;
        }
        far.receives().receive(1, far.blank(1), 0, 1).and(region, 0, 8);
        far.postReceive(2, region, 8, 8);
        connect();

        region.revoke();
        // The memory is the program's again, so the guard must not mind this.
        memory.asSlice(0, 8).fill((byte) 1);
        near.ping(1);
        assertThat(near.take()).isEqualTo(success(1, Opcode.SEND, 1));
        near.ping(2);

        assertThat(far.take(2))
                .containsExactly(
                        success(1, Opcode.RECEIVE, 1), failed(2, Opcode.RECEIVE, Status.LOCAL_PROTECTION_ERROR));
        assertUntouched(memory.asSlice(8));
        assertPeerFailed();
        until("the region closes", region::isClosed);
    }

    @Test
    void revokingStopsAReadThatIsHalfWay() throws Exception {
        if (lacks(Feature.REGION_REVOCATION, near.blank(8)::revoke)) {
            return;
        }
        MemorySegment memory = Bytes.paint(Arena.ofAuto().allocate(4 * MIB));
        Region target = keep(near.domain.registerUnchecked(memory));
        Region source = far.random(4 * MIB);
        Relay relay = connectAndHold(Relay.Direction.TO_CLIENT, 100 * KIB);
        near.sends.read(1, target, 0, target.length(), readable(source), 0);
        near.sends.flush();
        until(
                "the first bytes land",
                () -> memory.asSlice(0, 8).mismatch(source.segment().asSlice(0, 8)) < 0);

        target.revoke();
        Bytes.paint(memory);
        relay.release();

        assertThat(near.take()).isEqualTo(failed(1, Opcode.READ, Status.LOCAL_PROTECTION_ERROR));
        assertUntouched(memory);
    }

    @Test
    void revokingStopsAWriteThatIsHalfWay() throws Exception {
        if (lacks(Feature.REGION_REVOCATION, near.blank(8)::revoke)) {
            return;
        }
        fixture.requireMemory(128 * MIB);
        Region target = far.blank(64 * MIB);
        Relay relay = connectAndHold(Relay.Direction.TO_SERVER, 100 * KIB);
        try (Arena arena = Arena.ofShared()) {
            Region source = near.domain.registerUnchecked(arena.allocate(target.length()));
            near.sends.write(1, source, 0, source.length(), writable(target), 0);
            near.sends.flush();
            source.revoke();
        }

        relay.release();

        assertThat(near.take()).isEqualTo(failed(1, Opcode.WRITE, Status.LOCAL_PROTECTION_ERROR));
        assertThat(near.assertEnds(Reason.ACCESS_VIOLATION).message()).contains("revoked");
    }
}
