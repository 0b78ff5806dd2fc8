package dev.verbena.ipoib;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.common.Closer;
import dev.verbena.testkit.Host;
import dev.verbena.testkit.Simulation;
import dev.verbena.testkit.Testbed;
import dev.verbena.testkit.WithVerbena;
import java.io.IOException;
import java.net.InetAddress;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;

/** The base of tests on three simulated hosts, under the guard. The host N has 10.0.0.N and fd00::N. */
@WithVerbena(provider = "roce")
abstract class Simulated {
    final Closer owned = new Closer();
    Simulation simulation;
    String fabric = "192.0.2.";
    private final Map<Integer, Host> hosts = new HashMap<>();
    private final Map<Integer, Device> devices = new HashMap<>();
    private final Map<Integer, Runnable> stoppers = new HashMap<>();
    private Testbed testbed;

    @BeforeEach
    final void begin(Testbed given) {
        testbed = given;
        simulation = given.simulation();
    }

    @AfterEach
    final void end() {
        List.copyOf(stoppers.keySet()).forEach(this::stop);
        owned.close();
    }

    final InetAddress addressOf(int host) {
        return InetAddress.ofLiteral(fabric + (100 + host));
    }

    final Host host(int number) {
        return hosts.computeIfAbsent(
                number, _ -> simulation.addHost(addressOf(number).getHostAddress()));
    }

    final Device device(int number) {
        return devices.computeIfAbsent(
                number,
                _ -> assertDoesNotThrow(
                        () -> host(number).open(DeviceOptions.of("roce").withLocalAddress(addressOf(number)))));
    }

    static IpoibOptions options(int host, IpoibMode mode) {
        return IpoibOptions.defaults()
                .withMode(mode)
                .addingAddress("10.0.0." + host + "/24")
                .addingAddress("fd00::" + host + "/64");
    }

    final Node start(int host, IpoibMode mode) throws IOException {
        return start(host, options(host, mode));
    }

    final Node start(int host, IpoibOptions options) throws IOException {
        Ipoib ipoib = Ipoib.on(device(host));
        Node node = new Node();
        ipoib.open(options, node);
        AtomicBoolean stopped = new AtomicBoolean();
        Future<?> loop = testbed.start("loop " + host, () -> {
            try (ipoib) {
                ipoib.run();
            }
            return stopped.getAndSet(true);
        });
        simulation.runFor(Duration.ofMillis(1));
        stoppers.put(host, () -> {
            loop.cancel(true);
            testbed.until(stopped::get);
        });
        return node;
    }

    final void stop(int host) {
        stoppers.remove(host).run();
    }

    final void pass(int seconds) {
        simulation.runFor(Duration.ofSeconds(seconds));
    }

    final byte[] next(Node at) {
        assertThat(simulation.runUntil(() -> !at.received.isEmpty(), Duration.ofSeconds(10)))
                .as(() -> "a packet, after " + at.link.counters())
                .isTrue();
        return at.received.remove();
    }

    final void assertCarries(Node from, byte[] packet, Node... to) {
        from.send(packet);
        for (Node one : to) {
            assertThat(Arrays.mismatch(next(one), packet)).isNegative();
        }
    }
}
