package dev.verbena.testkit.suite;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Access;
import dev.verbena.Feature;
import dev.verbena.Grant;
import dev.verbena.Opcode;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.Status;
import org.junit.jupiter.api.Test;

/** Grants under an address and a key of the program's choice, and what a queue pair says of a request that it refuses. */
abstract class ChosenKeyTests extends ProviderTestBase {
    private static final RemoteRegion NAME = new RemoteRegion(0x1000, 16, 0x1234_5601);

    private boolean lacksChosenKeys(Region region) {
        return lacks(
                Feature.CHOSEN_KEYS,
                () -> region.shareAs(NAME, 0, Access.REMOTE_READ),
                () -> far.queuePair.shareAs(NAME, region, 0, Access.REMOTE_READ));
    }

    @Test
    void keyServesOneOpenGrantAtATime() throws Exception {
        Region region = far.random(64);
        if (lacksChosenKeys(region)) {
            return;
        }
        connect();
        Grant first = region.shareAs(NAME, 3, Access.REMOTE_READ);
        assertThat(first.remote()).isEqualTo(NAME);
        near.assertReads(NAME, region.segment().asSlice(3, 16));
        assertIllegalArgument("key", () -> far.queuePair.shareAs(NAME, region, 0, Access.REMOTE_READ));
        assertIllegalArgument("highest", () -> region.shareAs(new RemoteRegion(-8, 16, 5), 0, Access.REMOTE_READ));

        first.close();
        region.shareAs(NAME, 40, Access.REMOTE_READ);

        near.assertReads(NAME, region.segment().asSlice(40, 16));
    }

    @Test
    void keysThatDifferInOneByteNameTheirOwnRanges() throws Exception {
        Region region = far.random(2 * 256);
        if (lacksChosenKeys(region)) {
            return;
        }
        connect();
        for (int i = 0; i < 256; i++) {
            region.shareAs(new RemoteRegion(0, 1, 0x700 | i), i, Access.REMOTE_READ);
            region.shareAs(new RemoteRegion(0, 1, i << 24), 256L + i, Access.REMOTE_READ);
        }
        Region target = near.blank(region.length());

        for (int i = 0; i < 256; i++) {
            near.sends.read(1, target, i, 1, new RemoteRegion(0, 1, 0x700 | i), 0);
            near.sends.read(2, target, 256L + i, 1, new RemoteRegion(0, 1, i << 24), 0);
            near.assertAllSucceed(2);
        }

        assertSameBytes(target.segment(), region.segment());
    }

    @Test
    void peerInvalidatesItsOwnGrantAndIsThenRefused() throws Exception {
        Region region = far.random(16);
        if (lacksChosenKeys(region)) {
            return;
        }
        far.postReceives(1, 8);
        connect();
        Grant grant = far.queuePair.shareAs(NAME, region, 0, Access.REMOTE_READ);
        near.assertReads(NAME, region.segment());

        near.sends.send(1, near.random(1), 0, 1).invalidating(NAME);
        near.assertAllSucceed(1);
        assertThat(far.take())
                .isEqualTo(new Completion(0, Opcode.RECEIVE_WITH_INVALIDATE, Status.SUCCESS, 1, NAME.key()));
        assertThat(grant.isValid()).isFalse();
        near.sends.read(2, near.blank(1), 0, 1, NAME, 0);

        assertRefused(Opcode.READ, Status.REMOTE_ACCESS_ERROR, Reason.ACCESS_VIOLATION);
    }

    @Test
    void atomicOnAWordThatIsMisalignedInMemoryIsRefused() throws Exception {
        Region region = far.blank(32);
        if (lacksChosenKeys(region) || lacks(Feature.ATOMICS, () -> region.shareAs(NAME, 0, Access.REMOTE_ATOMIC))) {
            return;
        }
        connect();
        region.shareAs(NAME, 4, Access.REMOTE_ATOMIC);

        near.sends.fetchAndAdd(2, near.blank(8), 0, NAME, 0, 1);

        assertRefused(Opcode.FETCH_AND_ADD, Status.REMOTE_INVALID_REQUEST, Reason.PROTOCOL_ERROR);
        assertUntouched(region.segment());
    }

    private void assertRefused(Opcode opcode, Status status, Reason reason) throws Exception {
        near.assertFailed(Completion.failed(2, opcode, status));
        far.assertEnds(reason);
        assertThat(far.queuePair.refusal()).contains(status);
        assertThat(near.queuePair.refusal()).isEmpty();
    }
}
