package dev.verbena.system.contract;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.CompletionQueue;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Event;
import dev.verbena.EventQueue;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.SendQueue;
import dev.verbena.testkit.Host;
import dev.verbena.testkit.Simulation;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * No call costs more because many other objects exist. Each test makes so many calls among so many objects that a search of those
 * in each call would not finish within the test's timeout.
 */
@ParameterizedClass
@ValueSource(strings = {"iwarp", "roce"})
class GrowthTest {
    private static final int MANY = 30_000;

    private final Simulation simulation = new Simulation(1);
    private final String provider;

    private Device device;

    GrowthTest(String provider) {
        this.provider = provider;
    }

    @BeforeEach
    void open() throws RdmaException {
        Host host = simulation.addHost("192.0.2.1");
        device = host.open(
                DeviceOptions.of(provider).withLocalAddress(host.address()).withSetting("guard", "false"));
    }

    @AfterEach
    void close() {
        simulation.close();
    }

    @Test
    void closingOneObjectDoesNotRetryAllThatWaitToCloseLater() throws RdmaException {
        List<CompletionQueue> queues = new ArrayList<>();
        List<QueuePair> users = new ArrayList<>();
        for (int i = 0; i < MANY; i++) {
            queues.add(device.createCompletionQueue(1));
            users.add(queuePair(queues.getLast(), device.events()));
            queues.getLast().closeLater();
        }
        simulation.runFor(Duration.ZERO);

        for (int i = 0; i < MANY; i++) {
            device.createProtectionDomain().close();
            simulation.runFor(Duration.ZERO);
            requireInTime();
        }

        assertThat(queues).noneMatch(CompletionQueue::isClosed);
        users.forEach(QueuePair::close);
        simulation.runFor(Duration.ZERO);
        assertThat(queues).allMatch(CompletionQueue::isClosed);
    }

    @Test
    void anOverrunEndsItsOwnQueuePairsAmongManyOthers() throws RdmaException {
        CompletionQueue other = device.createCompletionQueue(1);
        List<QueuePair> spared = new ArrayList<>();
        for (int i = 0; i < MANY; i++) {
            spared.add(queuePair(other, device.events()));
        }
        Region region = device.defaultDomain().allocate(1);

        for (int round = 0; round < 40; round++) {
            try (CompletionQueue small = device.createCompletionQueue(1);
                    QueuePair culprit = device.defaultDomain()
                            .createQueuePair(QueuePairOptions.reliable(small).withDepths(1, MANY));
                    QueuePair victim = queuePair(small, device.events())) {
                culprit.modify(QueuePairState.ERROR);
                // Each is flushed at once, and all but the first overrun the queue.
                for (int i = 0; i < MANY; i++) {
                    culprit.receiveQueue().receive(i, region, 0, 1);
                    culprit.receiveQueue().flush();
                    requireInTime();
                }
                assertThat(victim.failure().orElseThrow().reason()).isSameAs(Reason.OVERRUN);
            }
        }

        assertThat(spared).allMatch(queuePair -> queuePair.state() == QueuePairState.INIT);
    }

    @Test
    void anEventWakesFewOfManyWaitingThreads() throws Exception {
        int threads = 200;
        EventQueue events = device.createEventQueue();
        List<Future<Event>> taken = new ArrayList<>();
        for (int i = 0; i < threads; i++) {
            taken.add(simulation.start(
                    "waiter", () -> events.next(Duration.ofDays(1)).orElseThrow()));
        }
        simulation.runFor(Duration.ZERO);
        CompletionQueue completions = device.createCompletionQueue(1);
        int[] steps = {0};

        for (int i = 0; i < threads; i++) {
            queuePair(completions, events).modify(QueuePairState.ERROR);
            // The condition is asked after each turn of a thread.
            simulation.runUntil(() -> ++steps[0] < 0, Duration.ZERO);
        }

        assertThat(taken).allMatch(future -> future.state() == Future.State.SUCCESS);
        assertThat(steps[0]).isLessThan(10 * threads);
    }

    @Test
    void anUnsignalledSendDoesNotSearchAFullQueue() throws RdmaException {
        CompletionQueue completions = device.createCompletionQueue(MANY);
        QueuePair queuePair = device.defaultDomain()
                .createQueuePair(QueuePairOptions.reliable(completions).withDepths(MANY, 1));
        // From here on each request completes at once, signalled or not.
        queuePair.modify(QueuePairState.ERROR);
        SendQueue sends = queuePair.sendQueue();
        for (int i = 0; i < MANY; i++) {
            postSend(sends);
        }

        for (int i = 1; i < 500 * MANY; i++) {
            completions.poll((_, _, _, _, _, _) -> {}, 1);
            if (i % (MANY - 1) == 0) {
                postSend(sends);
            } else {
                sends.sendInline(0, MemorySegment.NULL, 0, 0).unsignalled();
                sends.flush();
            }
            requireInTime();
        }

        assertThat(sends.available()).isZero();
    }

    private static void postSend(SendQueue sends) {
        sends.sendInline(0, MemorySegment.NULL, 0, 0);
        sends.flush();
    }

    private QueuePair queuePair(CompletionQueue completions, EventQueue events) throws RdmaException {
        return device.defaultDomain()
                .createQueuePair(
                        QueuePairOptions.reliable(completions).withDepths(1, 2).withEvents(events));
    }

    /** JUnit's timeout only interrupts. */
    private static void requireInTime() {
        if (Thread.currentThread().isInterrupted()) {
            throw new AssertionError("the test timed out");
        }
    }
}
