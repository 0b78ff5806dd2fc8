package dev.verbena.system;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.verbena.Access;
import dev.verbena.Connection;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.testkit.Pair;
import dev.verbena.testkit.Testbed;
import dev.verbena.testkit.WithVerbena;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Interrupts that meet a Read in flight. */
@WithVerbena(faults = "delay=50ms")
class CancelledTransfersTest {
    private static final Duration MOMENT = Duration.ofMillis(5);

    private final AtomicReference<Thread> caller = new AtomicReference<>();
    private Connection client;
    private RemoteRegion source;
    private Region copy;

    @BeforeEach
    void shareARegion(Pair<Connection> pair) throws RdmaException {
        Region original = pair.server().allocate(64);
        original.segment().setString(0, "landed");
        source = pair.server().share(original, Access.REMOTE_READ).remote();
        client = pair.client();
        copy = client.allocate(64);
    }

    @Test
    void repeatedInterruptsLeaveAConnectionWhosePeerAnswers(Testbed testbed) throws Exception {
        Future<Boolean> reader = testbed.start("reader", () -> {
            caller.set(Thread.currentThread());
            client.read(source, 0, copy, 0, 64);
            return Thread.interrupted();
        });

        for (int count = 0; count < 3; count++) {
            testbed.simulation().runFor(MOMENT);
            caller.get().interrupt();
        }

        assertThat(reader.get()).as("the interrupt is still pending").isTrue();
        assertThat(copy.segment().getString(0)).isEqualTo("landed");
        assertThat(client.isConnected()).isTrue();
    }

    @Test
    void anInterruptedCloseWaitsOneSecondThoughTransfersKeepLanding(Testbed testbed, Pair<Connection> pair)
            throws Exception {
        testbed.setFaults("delay=900ms");
        for (int at = 0; at < 4; at++) {
            var _ = client.startRead(source, at, copy, at, 1);
            testbed.simulation().runFor(Duration.ofMillis(at < 3 ? 400 : 0));
        }
        Duration before = testbed.simulation().elapsed();

        Thread.currentThread().interrupt();
        assertThrows(UncheckedIOException.class, client::close);

        assertThat(Thread.interrupted()).isTrue();
        assertThat(testbed.simulation().elapsed().minus(before)).isLessThan(Duration.ofMillis(1100));
        pair.server().abort();
    }
}
