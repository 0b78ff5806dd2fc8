package dev.verbena.testkit.suite;

import static dev.verbena.Access.REMOTE_READ;
import static dev.verbena.Access.REMOTE_WRITE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.verbena.Connection;
import dev.verbena.Listener;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.Transfer;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

/** The Reads and Writes of a {@link Connection} that nobody waits for, or whose wait is given up. */
abstract class StartedTransferTests extends ProviderTestBase {
    @Test
    void moreThanFitInFlightStartFromOneThread() throws Exception {
        long count = 40;
        Ends ends = ends();
        Region original = near.random(count * KIB);
        Region copy = near.blank(count * KIB);
        RemoteRegion remote = ends.share(far.blank(count * KIB), REMOTE_READ, REMOTE_WRITE);
        List<Transfer> transfers = new ArrayList<>();

        for (long at = 0; at < original.length(); at += KIB) {
            transfers.add(ends.near().startWrite(original, at, remote, at, KIB));
        }
        ends.near().flush();
        for (long at = 0; at < original.length(); at += KIB) {
            transfers.add(ends.near().startRead(remote, at, copy, at, KIB));
        }
        for (Transfer transfer : transfers.reversed()) {
            transfer.await();
        }

        assertSameBytes(copy.segment(), original.segment());
        copy.close();
    }

    @Test
    void closeWaitsForAWriteThatNobodyAwaited() throws Exception {
        Ends ends = ends();
        Region source = near.random(MIB);
        Region target = far.blank(MIB);
        var _ = ends.near().startWrite(source, 0, ends.share(target, REMOTE_WRITE), 0, MIB);

        ends.near().close();

        assertThat(ends.far().receive()).isNull();
        assertSameBytes(target.segment(), source.segment());
        source.close();
    }

    @Test
    void failureThatNobodyAwaitedIsThrownByClose() throws Exception {
        Ends ends = ends();
        RemoteRegion readOnly = ends.share(far.blank(KIB), REMOTE_READ);
        var _ = ends.near().startWrite(near.random(KIB), 0, readOnly, 0, KIB);

        assertThrows(UncheckedIOException.class, ends.near()::close);
    }

    @Test
    void failureIsThrownOnce() throws Exception {
        Ends ends = ends();
        RemoteRegion writeOnly = ends.share(far.blank(KIB), REMOTE_WRITE);
        Transfer transfer = ends.near().startRead(writeOnly, 0, near.blank(KIB), 0, KIB);

        assertThrows(RdmaException.class, transfer::close);

        transfer.close();
        ends.near().close();
    }

    @Test
    void waitThatIsGivenUpChangesNothing() throws Exception {
        HeldRead read = new HeldRead();
        Transfer transfer = read.ends.near().startRead(read.remote, 0, read.target, 0, KIB);
        assertThat(transfer.await(Duration.ZERO)).isFalse();
        assertThat(transfer.await(MOMENT)).isFalse();
        Call<Boolean> waiter = Call.run(transfer::await).blocked();

        waiter.interrupt();

        assertFails(Reason.INTERRUPTED, waiter::result);
        read.relay.release();
        assertThat(transfer.await(PATIENCE)).isTrue();
        read.assertLanded();
    }

    @Test
    void interruptedReadLandsAndLeavesTheConnection() throws Exception {
        HeldRead read = new HeldRead();
        Call<Boolean> reader = read.startAndInterrupt();

        read.relay.release();

        assertThat(reader.result()).as("the interrupt is still pending").isTrue();
        read.assertLanded();
    }

    @Test
    void secondInterruptEndsTheConnectionAndGivesTheRegionBack() throws Exception {
        HeldRead read = new HeldRead();
        Call<Boolean> reader = read.startAndInterrupt();

        reader.interrupt();

        assertFails(Reason.INTERRUPTED, reader::result);
        assertThat(read.ends.near().isConnected()).isFalse();
        read.target.close();
    }

    /** A Read whose answer a relay holds back. */
    private final class HeldRead {
        final Relay relay;
        final Ends ends;
        final Region source = far.random(KIB);
        final Region target = near.blank(KIB);
        final RemoteRegion remote;

        HeldRead() throws Exception {
            Listener listener = listen(OPTIONS);
            relay = fixture.relayTo(listener.localAddress());
            ends = ends(listener, relay.address(), OPTIONS);
            remote = ends.share(source, REMOTE_READ);
            relay.holdAfter(Relay.Direction.TO_CLIENT, 0);
        }

        Call<Boolean> startAndInterrupt() {
            Call<Boolean> reader = Call.start(() -> {
                        ends.near().read(remote, 0, target, 0, KIB);
                        return Thread.interrupted();
                    })
                    .blocked();
            reader.interrupt();
            until("the interrupt is noted", () -> !reader.isInterrupted());
            return reader.blocked();
        }

        void assertLanded() throws RdmaException {
            assertSameBytes(target.segment(), source.segment());
            target.close();
            ends.assertWorks();
        }
    }
}
