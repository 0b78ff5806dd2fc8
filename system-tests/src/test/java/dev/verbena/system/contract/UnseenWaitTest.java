package dev.verbena.system.contract;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.verbena.Connection;
import dev.verbena.Device;
import dev.verbena.EventQueue;
import dev.verbena.Listener;
import dev.verbena.QueuePairOptions;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.testkit.Host;
import dev.verbena.testkit.Simulation;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.nio.channels.Selector;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/** Waits that the simulator cannot see, in programs that use devices. */
@ParameterizedClass
@ValueSource(strings = {"iwarp", "roce"})
class UnseenWaitTest {
    private final Simulation simulation = new Simulation(3);
    private final Host near = simulation.addHost("192.0.2.1");
    private final Host far = simulation.addHost("192.0.2.2");
    private final String provider;

    UnseenWaitTest(String provider) {
        this.provider = provider;
    }

    @AfterEach
    void close() {
        simulation.close();
    }

    @Test
    void joiningWhatAHandlerCompletesIsNamed() throws Exception {
        CompletableFuture<Long> length = sendToHandler();

        assertThat(length.join()).isEqualTo(5);

        assertThatIllegalStateException()
                .isThrownBy(simulation::close)
                .withMessageContainingAll("CompletableFuture.join", "UnseenWaitTest.java", "runUntil", "seed 3");
    }

    @Test
    void theRemedyWorks() throws Exception {
        CompletableFuture<Long> length = sendToHandler();

        assertThat(simulation.runUntil(length::isDone, Duration.ofMinutes(1))).isTrue();

        assertThat(length.join()).isEqualTo(5);
    }

    private CompletableFuture<Long> sendToHandler() throws RdmaException {
        CompletableFuture<Long> length = new CompletableFuture<>();
        Listener listener = far.open(provider).listen(new InetSocketAddress(far.address(), 7471));
        var _ = simulation.start("server", () -> {
            listener.serve(connection -> length.complete(connection.receive(MemorySegment.ofArray(new byte[8]))));
            return listener;
        });
        Connection client = near.open(provider).connect(listener.localAddress());
        near.setFaults("delay=1s");
        client.send(MemorySegment.ofArray(new byte[5]));
        return length;
    }

    @Test
    void aSelectorThatAnEventQueueWakesIsNamed() throws Exception {
        try (Selector selector = Selector.open()) {
            Device device = near.open(provider);
            EventQueue events = device.createEventQueue(selector::wakeup);
            QueuePairOptions options =
                    QueuePairOptions.reliable(device.createCompletionQueue(8)).withEvents(events);
            Future<?> failing = simulation.start("failing", () -> {
                device.defaultDomain().createQueuePair(options).modify(QueuePairState.ERROR);
                return options;
            });

            selector.select();

            assertThatIllegalStateException()
                    .isThrownBy(() -> simulation.runFor(Duration.ZERO))
                    .withMessageContaining(".select at ");
            failing.get();
        }
    }
}
