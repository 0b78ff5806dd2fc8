package dev.verbena.system.guard;

import static dev.verbena.testkit.internal.Waits.until;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;

import dev.verbena.Access;
import dev.verbena.CompletionQueue;
import dev.verbena.Grant;
import dev.verbena.Listener;
import dev.verbena.ProtectionDomain;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.Resource;
import dev.verbena.SharedReceiveQueue;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.junit.jupiter.api.Test;

class CloseLaterTest extends GuardedTest {
    @Test
    void everyResourceClosesFromACallbackEvenInTheWrongOrder() throws Exception {
        ProtectionDomain domain = rig.device.createProtectionDomain();
        CompletionQueue completions = rig.device.createCompletionQueue(8);
        Region region = domain.allocate(8);
        SharedReceiveQueue shared = domain.createSharedReceiveQueue(8, 1);
        QueuePair queuePair =
                domain.createQueuePair(QueuePairOptions.reliable(completions).withSharedReceives(shared));
        shared.receiveQueue().receive(0, region, 0, 8);
        shared.receiveQueue().flush();
        Grant grant = rig.domain.allocate(8).share(Access.REMOTE_READ);
        List<Resource> neededFirst = List.of(domain, region, completions, shared, queuePair, grant, rig.acceptor);

        rig.inCompletionCallback(() -> neededFirst.forEach(Resource::closeLater));

        until(() -> neededFirst.stream().allMatch(Resource::isClosed));
        assertThat(rig.reports()).isEmpty();
        assertThat(rig.log.records).isEmpty();
    }

    @Test
    void whatIsStillNeededStaysOpenUntilItsUserCloses() {
        rig.near.completions().closeLater();
        awaitEarlierCloses();
        assertThat(rig.near.completions().isClosed()).isFalse();

        rig.near.queuePair().close();

        until(rig.near.completions()::isClosed);
    }

    @Test
    void aRegionOutlivesItsWorkInFlight() throws Exception {
        Region landing = rig.domain.allocate(8);
        MemorySegment memory = landing.segment();
        rig.far.receives().receive(0, landing, 0, 8);
        rig.far.receives().flush();

        landing.closeLater();
        landing.closeLater();
        awaitEarlierCloses();
        rig.near.sends().sendInline(0, MemorySegment.ofArray(new long[] {42}), 0, 8);
        rig.near.sends().flush();
        assertThat(rig.far.completions().await(Rig.PATIENCE)).isTrue();
        assertThat(memory.get(JAVA_LONG, 0)).isEqualTo(42);
        rig.far.take(1);

        until(() -> !memory.scope().isAlive());
        assertThat(rig.reports()).isEmpty();
    }

    @Test
    void aConnectionAndItsListenerCloseFromACallbackAfterWhatWasSent() throws Exception {
        Listener listener = rig.device.listen(Rig.ANY_PORT);
        Rig.Ends ends = rig.connection(listener);
        MemorySegment message = MemorySegment.ofArray(new byte[1000]);
        Region own = ends.near().allocate(8);
        ends.near().send(message);

        rig.inEventCallback(() -> {
            ends.near().closeLater();
            listener.closeLater();
        });

        assertThat(ends.far().receive(message)).isEqualTo(1000);
        assertThat(ends.far().receive(message)).isEqualTo(-1);
        until(own::isClosed);
        assertThatExceptionOfType(RdmaException.class)
                .isThrownBy(listener::accept)
                .matches(e -> e.reason() == Reason.CLOSED);
        assertThat(rig.reports()).isEmpty();
    }

    @Test
    void aDeviceClosesFromACallbackAndWhatWasLeftToCloseLaterIsNoLeak() throws Exception {
        rig.inEventCallback(() -> {
            for (Rig.End end : List.of(rig.near, rig.far)) {
                end.completions().closeLater();
                end.queuePair().closeLater();
            }
            rig.acceptor.closeLater();
            rig.device.closeLater();
        });

        until(rig.domain::isClosed);
        assertThat(rig.reports()).isEmpty();
    }

    @Test
    void aQueueThatClosesDuringItsOwnPollHandsOverNoMoreAndLetsGoOfTheRest() throws Exception {
        CompletionQueue completions = rig.device.createCompletionQueue(8);
        SharedReceiveQueue shared = rig.domain.createSharedReceiveQueue(8, 1);
        QueuePair receiver = rig.domain.createQueuePair(
                QueuePairOptions.reliable(completions).withSharedReceives(shared));
        Region landing = rig.domain.allocate(8);
        Rig.End sender = rig.newEnd();
        rig.device.connectionManager().startConnect(sender.queuePair(), rig.acceptor.localAddress(), Rig.DEFAULTS);
        rig.acceptor.next(Rig.PATIENCE).accept(receiver, Rig.DEFAULTS);
        assertThat(sender.events().await(Rig.PATIENCE)).isTrue();
        for (int id = 0; id < 4; id++) {
            shared.receiveQueue().receive(id, landing, 0, 0);
            sender.sends().sendInline(id, MemorySegment.NULL, 0, 0);
        }
        shared.receiveQueue().flush();
        // Once this Read is answered, the Sends before it have arrived.
        sender.sends().read(4, landing, 0, 0, rig.remote(1), 0);
        sender.sends().flush();
        sender.take(5);

        int handedOver = completions.poll(
                (_, _, _, _, _, _) -> {
                    receiver.closeLater();
                    completions.closeLater();
                    while (!completions.isClosed()) {
                        Thread.onSpinWait();
                    }
                },
                8);

        assertThat(handedOver).isOne();
        until(() -> shared.receiveQueue().available() == 8);
        landing.close();
    }

    /** Deferred closes are tried in order. */
    private void awaitEarlierCloses() {
        rig.acceptor.closeLater();
        until(rig.acceptor::isClosed);
    }
}
