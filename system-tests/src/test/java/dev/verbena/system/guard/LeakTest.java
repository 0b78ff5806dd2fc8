package dev.verbena.system.guard;

import static dev.verbena.GuardReport.Check.LEAK;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Acceptor;
import dev.verbena.Access;
import dev.verbena.CompletionQueue;
import dev.verbena.Connection;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.GuardOptions;
import dev.verbena.Listener;
import dev.verbena.ProtectionDomain;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.Verbena;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class LeakTest {
    private final CapturedLog log = new CapturedLog();
    private Device device;

    @BeforeEach
    void openDevice() throws IOException {
        device = Verbena.open(DeviceOptions.defaults().withGuard(GuardOptions.defaults()));
    }

    @AfterEach
    void closeDevice() {
        device.close();
        log.close();
    }

    private List<String> leaks() {
        device.close();
        assertThat(device.guard().reports()).allMatch(report -> report.check() == LEAK);
        return device.guard().reports().stream()
                .map(report -> report.message().replace("still open when the device closed: ", ""))
                .toList();
    }

    @Test
    void eachOpenObjectIsNamedWithWhereItWasCreated() throws Exception {
        ProtectionDomain domain = device.createProtectionDomain();
        domain.allocate(8).share(Access.REMOTE_READ);
        domain.createSharedReceiveQueue(4, 1);
        CompletionQueue completions = device.createCompletionQueue(16);
        QueuePair queuePair = domain.createQueuePair(QueuePairOptions.reliable(completions));
        Acceptor acceptor = device.connectionManager().listen(Rig.ANY_PORT);

        assertThat(leaks())
                .containsExactly(
                        "protection domain",
                        "region of 8 bytes",
                        "shared receive queue of 4",
                        "completion queue of 16",
                        queuePair.toString(),
                        acceptor.toString());
        assertThat(device.guard().reports())
                .allMatch(report -> Rig.caller(report, "created").startsWith("eachOpenObject"));
    }

    @Test
    void whatOneLineLeakedIsOneReport() throws Exception {
        for (int length = 1; length <= 1000; length++) {
            device.defaultDomain().allocate(length);
        }

        assertThat(leaks()).containsExactly("region of 1 bytes, region of 2 bytes, region of 3 bytes and 997 more");
    }

    @Test
    void whatIsClosedOrNeedsNoClosingIsNoLeak() throws Exception {
        device.defaultDomain().allocate(8).close();
        device.createEventQueue();
        device.createCompletionQueue(1).closeLater();

        assertThat(leaks()).isEmpty();
    }

    @Test
    void aConnectionIsOneLeakAndOneThatIsServedIsNone() throws Exception {
        CountDownLatch serving = new CountDownLatch(1);
        CompletableFuture<Void> checked = new CompletableFuture<>();
        Listener listener = device.listen(Rig.ANY_PORT);
        Thread.startVirtualThread(((Rig.Action) () -> listener.serve(_ -> {
            serving.countDown();
            checked.join();
        }))::runUnchecked);
        Connection connection = device.connect(listener.localAddress());
        connection.allocate(8);
        serving.await();

        try {
            assertThat(leaks())
                    .hasSize(2)
                    .endsWith(connection.toString())
                    .first()
                    .asString()
                    .startsWith("acceptor on");
        } finally {
            checked.complete(null);
        }
    }

    @Test
    void nothingIsALeakWithTheGuardOff() throws Exception {
        device.close();
        device = Verbena.open(DeviceOptions.defaults().withSetting("guard", "false"));
        device.createCompletionQueue(1);

        assertThat(leaks()).isEmpty();
    }
}
