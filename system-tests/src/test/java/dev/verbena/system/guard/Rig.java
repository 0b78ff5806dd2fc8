package dev.verbena.system.guard;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Acceptor;
import dev.verbena.Access;
import dev.verbena.CompletionHandler;
import dev.verbena.CompletionQueue;
import dev.verbena.ConnectParameters;
import dev.verbena.Connection;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.EventQueue;
import dev.verbena.GuardOptions;
import dev.verbena.GuardReport;
import dev.verbena.Listener;
import dev.verbena.ProtectionDomain;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.ReceiveQueue;
import dev.verbena.RemoteRegion;
import dev.verbena.SendQueue;
import dev.verbena.Verbena;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.FutureTask;

/** One device with two connected queue pairs, each with a completion queue and an event queue of its own. */
final class Rig implements AutoCloseable {
    static final Duration PATIENCE = Duration.ofSeconds(20);
    static final InetSocketAddress ANY_PORT = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);
    static final ConnectParameters DEFAULTS = ConnectParameters.defaults();
    static final CompletionHandler IGNORE = (_, _, _, _, _, _) -> {};

    final CapturedLog log = new CapturedLog();
    final Device device;
    final ProtectionDomain domain;
    final Acceptor acceptor;
    final End near;
    final End far;

    Rig(DeviceOptions options) throws IOException {
        device = Verbena.open(options);
        domain = device.defaultDomain();
        acceptor = device.connectionManager().listen(ANY_PORT);
        near = newEnd();
        far = newEnd();
        device.connectionManager().startConnect(near.queuePair, acceptor.localAddress(), DEFAULTS);
        acceptor.next(PATIENCE).accept(far.queuePair, DEFAULTS);
        assertThat(near.events.await(PATIENCE)).isTrue();
    }

    static Rig guarded() throws IOException {
        return guarded(GuardOptions.defaults());
    }

    static Rig guarded(GuardOptions options) throws IOException {
        return new Rig(DeviceOptions.defaults().withGuard(options));
    }

    End newEnd() throws IOException {
        CompletionQueue completions = device.createCompletionQueue(128);
        EventQueue events = device.createEventQueue();
        QueuePairOptions options =
                QueuePairOptions.reliable(completions).withSegments(2, 2).withEvents(events);
        return new End(completions, events, domain.createQueuePair(options));
    }

    RemoteRegion remote(long length) throws IOException {
        return domain.allocate(length)
                .share(Access.REMOTE_READ, Access.REMOTE_WRITE)
                .remote();
    }

    /** Leaves a completion waiting at the near end. */
    void complete() throws IOException {
        near.sends().writeInline(0, MemorySegment.NULL, 0, 0, remote(1), 0);
        near.sends().flush();
        assertThat(near.completions.await(PATIENCE)).isTrue();
    }

    void inCompletionCallback(Action action) throws IOException {
        complete();
        assertThat(near.completions.poll((_, _, _, _, _, _) -> action.runUnchecked(), 1))
                .isOne();
    }

    /** Uses up the event that says that the near end is connected. */
    void inEventCallback(Action action) {
        assertThat(near.events.poll(_ -> action.runUnchecked(), 1)).isOne();
    }

    /** The completion is there already, so the hook runs on this thread. */
    void inWakeUpHook(Action action) throws IOException {
        complete();
        FutureTask<Void> hook = new FutureTask<>(action::runUnchecked, null);
        near.completions.requestEvent(device.createEventQueue(hook));
        assertThat(hook).succeedsWithin(Duration.ZERO);
    }

    Ends connection(Listener listener) throws Exception {
        FutureTask<Connection> accepted = new FutureTask<>(listener::accept);
        Thread.startVirtualThread(accepted);
        return new Ends(device.connect(listener.localAddress()), accepted.get());
    }

    List<GuardReport> reports() {
        return device.guard().reports();
    }

    GuardReport onlyReport(GuardReport.Check check) {
        assertThat(reports()).hasSize(1);
        GuardReport report = reports().getFirst();
        assertThat(report.check()).as("%s", report).isEqualTo(check);
        assertThat(report.toString().lines()).as("a few lines").hasSizeLessThanOrEqualTo(18);
        return report;
    }

    /** Returns the innermost method of a test on one of a report's stacks. */
    static String caller(GuardReport report, String role) {
        assertThat(report.stacks()).containsKey(role);
        return report.stacks().get(role).get(1).getMethodName();
    }

    @Override
    public void close() {
        try (log) {
            device.close();
        }
    }

    record End(CompletionQueue completions, EventQueue events, QueuePair queuePair) {
        SendQueue sends() {
            return queuePair.sendQueue();
        }

        ReceiveQueue receives() {
            return queuePair.receiveQueue();
        }

        void take(int count) throws IOException {
            for (int taken = 0; taken < count; taken += completions.poll(IGNORE, count - taken)) {
                assertThat(completions.await(PATIENCE)).isTrue();
            }
        }
    }

    record Ends(Connection near, Connection far) {}

    interface Action {
        void run() throws Exception;

        default void runUnchecked() {
            try {
                run();
            } catch (Exception e) {
                throw new AssertionError(e);
            }
        }
    }
}
