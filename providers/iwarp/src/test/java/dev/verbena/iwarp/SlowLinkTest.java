package dev.verbena.iwarp;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.DeviceOptions;
import dev.verbena.RdmaException;
import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.Network;
import dev.verbena.spi.Scheduler;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** A socket whose buffer drains slowly, on a clock that is moved by hand. */
class SlowLinkTest {
    private static final Duration STALL_LIMIT = Duration.ofSeconds(30);
    private static final Duration LINGER = Duration.ofSeconds(5);

    private final List<String> stalls = new ArrayList<>();
    private long now;
    private int unacknowledged = 1000;
    private boolean closed;
    private int othersClosed;

    private final ByteStream stream = fake(ByteStream.class, (_, method, _) -> {
        closed |= method.getName().equals("close");
        // TCP counts a FIN as a byte.
        unacknowledged += method.getName().equals("shutdownOutput") ? 1 : 0;
        return switch (method.getName()) {
            case "unacknowledgedBytes" -> unacknowledged;
            case "countsUnacknowledgedBytes" -> true;
            default -> null;
        };
    });
    private IwarpDevice device;

    @BeforeEach
    void open() throws RdmaException {
        Scheduler clock = fake(Scheduler.class, (_, _, _) -> now);
        Network network = fake(Network.class, (_, method, _) -> switch (method.getName()) {
            case "scheduler" -> clock;
            case "gathers", "isSimulated" -> true;
            case "isOrWraps" -> false;
            case "dispatch" -> 0;
            default -> null;
        });
        DeviceOptions options = DeviceOptions.of("iwarp");
        device = new IwarpDevice(IwarpSettings.of(options), options, null, network);
    }

    @AfterEach
    void close() {
        // The clock stands still, so only an interrupt ends the wait for sockets that linger.
        Thread.currentThread().interrupt();
        device.close();
        Thread.interrupted();
    }

    @Test
    void peerIsNotStalledWhileItTakesWhatTheSocketHolds() {
        StallDetector stallDetector = new StallDetector(device.firstWorker(), stream, STALL_LIMIT, stalls::add);
        stallDetector.onWritten(unacknowledged);
        stallDetector.update(false, true);

        for (int round = 0; round < 10; round++) {
            unacknowledged--;
            passInSteps(STALL_LIMIT);
        }
        assertThat(stalls).isEmpty();
        passInSteps(STALL_LIMIT);
        assertThat(stalls).singleElement().asString().contains("30000 ms");
    }

    @Test
    void connectionLingersWhileItsLastBytesAreTaken() {
        device.first.lingering.add(new BufferedSocket(stream, device.first.buffers));

        for (int round = 0; round < 3; round++) {
            unacknowledged--;
            pass(LINGER);
        }
        assertThat(closed).isFalse();

        pass(LINGER);
        assertThat(closed).isTrue();
    }

    @Test
    void peerThatTakesOneByteAtATimeGetsAMinute() {
        device.first.lingering.add(new BufferedSocket(stream, device.first.buffers));

        while (!closed) {
            unacknowledged--;
            pass(LINGER);
        }

        assertThat(Duration.ofNanos(now)).isEqualTo(Duration.ofMinutes(1));
    }

    @Test
    void peerThatAcknowledgesNothingIsStalledThoughNothingWaitsForIt() {
        StallDetector stallDetector = new StallDetector(device.firstWorker(), stream, STALL_LIMIT, stalls::add);
        stallDetector.onWritten(unacknowledged);
        stallDetector.update(false, false);

        passInSteps(STALL_LIMIT.minusSeconds(1));
        assertThat(stalls).isEmpty();
        passInSteps(Duration.ofSeconds(1));
        assertThat(stalls).singleElement().asString().contains("has read nothing");
    }

    @Test
    void lastBytesOfAnOrderlyEndWaitForAPausedPeer() {
        device.first.lingering.add(new BufferedSocket(stream, device.first.buffers), STALL_LIMIT, null);

        passInSteps(STALL_LIMIT.minusSeconds(1));
        assertThat(closed).isFalse();
        passInSteps(Duration.ofSeconds(1));
        assertThat(closed).isTrue();
    }

    @Test
    void deliveryIsReportedOnceOnlyTheFinIsUnacknowledged() {
        List<Boolean> reports = new ArrayList<>();
        device.first.lingering.add(new BufferedSocket(stream, device.first.buffers), STALL_LIMIT, reports::add);
        passInSteps(LINGER);
        assertThat(reports).isEmpty();

        unacknowledged = 1;
        passInSteps(STALL_LIMIT);

        assertThat(reports).containsExactly(true);
    }

    @Test
    void undeliveredDataOutlastsFailedAndDeliveredConnections() {
        List<Boolean> reports = new ArrayList<>();
        device.first.lingering.add(new BufferedSocket(stream, device.first.buffers), STALL_LIMIT, reports::add);

        for (int count = 0; count < 1100; count++) {
            device.first.lingering.add(otherSocket(1000));
            device.first.lingering.add(otherSocket(0), STALL_LIMIT, null);
        }
        assertThat(othersClosed).as("the failed ones").isEqualTo(1100);
        pass(LINGER);
        device.first.lingering.add(otherSocket(1000));

        assertThat(1 + 2200 + 1 - othersClosed).as("those still open").isEqualTo(1024);
        assertThat(closed).isFalse();
        assertThat(reports).isEmpty();
    }

    @Test
    void undeliveredDataNeverGivesWayAndFillsTheWorkerAt8192() {
        for (int count = 1; count < 8192; count++) {
            device.first.lingering.add(otherSocket(1000), STALL_LIMIT, null);
        }
        assertThat(device.first.lingering.isFull()).isFalse();
        device.first.lingering.add(new BufferedSocket(stream, device.first.buffers), STALL_LIMIT, null);
        assertThat(device.first.lingering.isFull()).isTrue();
        unacknowledged--;
        passInSteps(LINGER);

        device.first.lingering.add(otherSocket(1000), STALL_LIMIT, null);

        assertThat(othersClosed).isZero();
        assertThat(closed).isFalse();
    }

    private BufferedSocket otherSocket(int unacknowledgedBytes) {
        AtomicInteger withFin = new AtomicInteger(unacknowledgedBytes);
        ByteStream other = fake(ByteStream.class, (_, method, _) -> {
            withFin.addAndGet(method.getName().equals("shutdownOutput") ? 1 : 0);
            othersClosed += method.getName().equals("close") ? 1 : 0;
            return switch (method.getName()) {
                case "unacknowledgedBytes" -> withFin.get();
                case "countsUnacknowledgedBytes" -> true;
                default -> null;
            };
        });
        return new BufferedSocket(other, device.first.buffers);
    }

    private void passInSteps(Duration time) {
        for (long second = 0; second < time.toSeconds(); second++) {
            pass(Duration.ofSeconds(1));
        }
    }

    private void pass(Duration time) {
        now += time.toNanos();
        // One call runs only some of the timers that are due.
        for (int call = 0; call < 1000; call++) {
            device.firstWorker().work();
        }
    }

    private static <T> T fake(Class<T> type, InvocationHandler answers) {
        return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, answers));
    }
}
