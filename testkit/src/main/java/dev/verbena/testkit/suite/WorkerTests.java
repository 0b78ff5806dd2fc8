package dev.verbena.testkit.suite;

import static dev.verbena.Access.REMOTE_READ;
import static dev.verbena.Access.REMOTE_WRITE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.CompletionQueue;
import dev.verbena.Device;
import dev.verbena.Event;
import dev.verbena.Feature;
import dev.verbena.Grant;
import dev.verbena.Opcode;
import dev.verbena.QueuePairOptions;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.SharedReceiveQueue;
import dev.verbena.Worker;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;

/** A queue pair works the same on any worker, and what belongs to the domain serves them all. */
abstract class WorkerTests extends ProviderTestBase {
    private static final int BYTES = 256;

    private TestQueuePair onLastWorker(Device device) throws RdmaException {
        return new TestQueuePair(device, device.workerCount() - 1, shape -> shape, this::keep);
    }

    @Test
    void queuePairsConnectAcrossWorkers() throws Exception {
        TestQueuePair from = onLastWorker(client);
        TestQueuePair to = onLastWorker(server);
        connect(from, far);
        connect(near, to);

        from.assertReaches(far);
        far.assertReaches(from);
        near.assertReaches(to);
        to.assertReaches(near);
        assertThat(to.queuePair.number()).isNotEqualTo(far.queuePair.number());
        to.queuePair.disconnect();
        near.assertEnds(Reason.DISCONNECTED);
    }

    @Test
    void grantOfTheDomainServesAnotherWorkerUntilItIsRevoked() throws Exception {
        TestQueuePair to = onLastWorker(server);
        connect(near, to);
        Region source = far.random(BYTES);
        Grant grant = source.share(REMOTE_READ);
        RemoteRegion remote = grant.remote();
        near.assertReads(remote, source.segment());

        grant.close();
        near.sends.read(2, near.blank(BYTES), 0, BYTES, remote, 0);
        near.sends.flush();
        near.assertEnds(Reason.ACCESS_VIOLATION);
    }

    @Test
    void taskRunsOnItsWorkerWhenACompletionComesThoughNobodyPolls() throws Exception {
        TestQueuePair to = onLastWorker(server);
        connect(near, to);
        to.postReceives(1, 8);
        Worker worker = to.completions.worker();
        AtomicBoolean ranOnWorker = new AtomicBoolean();
        to.completions.requestTask(worker.newTask(() -> {
            ranOnWorker.set(worker.isCurrentThread());
            to.completions.requestEvent(to.events);
        }));

        near.ping(1);

        to.next(Event.CompletionsReady.class);
        assertThat(ranOnWorker).isTrue();
        to.assertReceived(0, 1);
    }

    @Test
    void sharedReceiveQueueServesOneWorker() throws Exception {
        if (lacks(Feature.SHARED_RECEIVE_QUEUES, () -> far.domain.createSharedReceiveQueue(4, 1))) {
            return;
        }
        SharedReceiveQueue shared = keep(far.domain.createSharedReceiveQueue(4, 1));
        queuePairOn(server, shape -> shape.withSharedReceives(shared));
        CompletionQueue other = onLastWorker(server).completions;
        QueuePairOptions options = QueuePairOptions.reliable(other).withSharedReceives(shared);

        if (server.workerCount() == 1) {
            assertThat(keep(far.domain.createQueuePair(options)).worker()).isSameAs(far.queuePair.worker());
        } else {
            assertThatThrownBy(() -> far.domain.createQueuePair(options))
                    .hasMessageContaining("create one for each worker");
        }
    }

    @Test
    void grantAnswersAtTheAddressThatWasChosenForIt() throws Exception {
        connect();
        Region target = far.blank(8192);
        assertThatThrownBy(() -> target.shareAt(0x5000_0001L, 64, BYTES, REMOTE_WRITE))
                .hasMessageContaining("same offset in a page");

        for (long address : new long[] {target.segment().address() + 64, 0x7000_0040L}) {
            if (address != target.segment().address() + 64 && has(Fixture.Quirk.REFUSES_CHOSEN_ADDRESSES)) {
                assertThatThrownBy(() -> target.shareAt(address, 64, BYTES, REMOTE_WRITE))
                        .isInstanceOf(UnsupportedOperationException.class);
                continue;
            }
            RemoteRegion remote =
                    target.shareAt(address, 64, BYTES, REMOTE_WRITE).remote();
            assertThat(remote.address()).isEqualTo(address);
            Region source = near.random(BYTES);
            Bytes.scramble(source.segment(), remote.key());
            near.sends.write(1, source, 0, BYTES, remote, 0);
            near.assertFinishes(1, Opcode.WRITE, BYTES);
            near.assertReaches(far);
            assertSameBytes(target.segment().asSlice(64, BYTES), source.segment());
        }
    }
}
