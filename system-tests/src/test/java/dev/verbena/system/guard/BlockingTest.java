package dev.verbena.system.guard;

import static dev.verbena.GuardReport.Check.BLOCKING;
import static dev.verbena.GuardReport.Check.LEAK;
import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Named.named;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import dev.verbena.Access;
import dev.verbena.ConnectRequest;
import dev.verbena.Connection;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Grant;
import dev.verbena.GuardReport;
import dev.verbena.Listener;
import dev.verbena.QueuePair;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicReference;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class BlockingTest extends GuardedTest {
    private static final Duration INSTANT = Duration.ofNanos(1);

    static Stream<Arguments> places() {
        return Stream.of(
                arguments("a callback of the completion queue of 128", (Place) Rig::inCompletionCallback),
                arguments("a callback of the event queue", (Place) Rig::inEventCallback),
                arguments("the wake-up hook of an event queue", (Place) Rig::inWakeUpHook));
    }

    /** Returns each call that can block, ready to be made, under the name of the method that the report must show. */
    private List<Named<Rig.Action>> blockingCalls() throws Exception {
        Device device = rig.device;
        Listener listener = device.listen(Rig.ANY_PORT);
        Rig.Ends ends = rig.connection(listener);
        Connection peer = ends.near();
        ends.far().send(MemorySegment.NULL);
        Region region = rig.domain.allocate(8);
        RemoteRegion remote = rig.domain.allocate(8).share(Access.values()).remote();
        Grant grant = region.share(Access.REMOTE_READ);
        Rig.End caller = rig.newEnd();
        Rig.End callee = rig.newEnd();
        Rig.End second = rig.newEnd();
        Listener served = device.listen(Rig.ANY_PORT);
        Thread.startVirtualThread(((Rig.Action) () -> served.serve(_ -> {}))::runUnchecked);
        device.connectionManager().startConnect(caller.queuePair(), rig.acceptor.localAddress(), Rig.DEFAULTS);
        AtomicReference<ConnectRequest> request = new AtomicReference<>();
        Thread.startVirtualThread(((Rig.Action) () -> device.connect(listener.localAddress()))::runUnchecked);
        return List.of(
                named("CompletionQueue.await", () -> rig.far.completions().await(INSTANT)),
                named("EventQueue.await", () -> device.events().await(INSTANT)),
                named("EventQueue.next", () -> device.events().next(INSTANT)),
                named("Acceptor.next", () -> request.set(rig.acceptor.next(Rig.PATIENCE))),
                named("ConnectRequest.accept", () -> request.get().accept(callee.queuePair(), Rig.DEFAULTS)),
                named("ConnectionManager.connect", () -> connectInVain(second.queuePair(), served.localAddress())),
                named("Device.connect", () -> device.connect(served.localAddress())),
                named("Listener.accept", () -> listener.accept()),
                named("Connection.send", () -> peer.send(MemorySegment.NULL)),
                named("Connection.peekLength", () -> peer.peekLength(Rig.PATIENCE)),
                named("Connection.receive", () -> peer.receive(region.segment())),
                named("Connection.read", () -> peer.read(remote, 0, region, 0, 8)),
                named("Connection.write", () -> peer.write(region, 0, remote, 0, 8)),
                named("Connection.fetchAndAdd", () -> peer.fetchAndAdd(remote, 0, 1)),
                named("Connection.compareAndSwap", () -> peer.compareAndSwap(remote, 0, 1, 2)),
                named("Connection.close", () -> peer.close()),
                named("Listener.close", () -> listener.close()),
                named("Resource.close", () -> grant.close()),
                named("Resource.close", () -> region.close()),
                named("Resource.close", () -> second.queuePair().close()),
                named("Resource.close", () -> second.completions().close()),
                named("Resource.close", () -> rig.acceptor.close()),
                named("Device.close", () -> device.close()));
    }

    /** A listener turns a bare queue pair away. */
    private void connectInVain(QueuePair queuePair, InetSocketAddress listener) {
        assertThatExceptionOfType(RdmaException.class)
                .isThrownBy(() -> rig.device.connectionManager().connect(queuePair, listener, Rig.DEFAULTS));
    }

    @ParameterizedTest
    @MethodSource("places")
    void eachBlockingCallIsReportedOnceAndStillMade(String name, Place place) throws Exception {
        assertEachCallIsReported(name, place);
    }

    @ParameterizedTest
    @MethodSource("places")
    void blockingCallsAreReportedWithTheGuardOff(String name, Place place) throws Exception {
        reopen(DeviceOptions.defaults().withSetting("guard", "false"));

        assertEachCallIsReported(name, place);
    }

    private void assertEachCallIsReported(String name, Place place) throws Exception {
        List<Named<Rig.Action>> calls = blockingCalls();

        place.run(rig, () -> calls.forEach(call -> call.getPayload().runUnchecked()));

        List<GuardReport> reports = rig.reports().stream()
                .filter(report -> report.check() == BLOCKING)
                .toList();
        assertThat(reports)
                .map(report -> report.stacks().get("called").getFirst())
                .map(frame -> frame.getClassName().replace("dev.verbena.", "") + '.' + frame.getMethodName())
                .isEqualTo(calls.stream().map(Named::getName).toList());
        assertThat(reports).allSatisfy(report -> {
            assertThat(report.message()).endsWith(" can block, and was called inside " + name);
            assertThat(report.count()).isOne();
        });
        assertThat(rig.device.isClosed()).isTrue();
    }

    @Test
    void theSameCallsDrawNothingOutsideACallback() throws Exception {
        rig.inCompletionCallback(() -> {});

        blockingCalls().forEach(call -> call.getPayload().runUnchecked());

        assertThat(rig.reports()).allMatch(report -> report.check() == LEAK);
    }

    @Test
    void aCloseIsNamedAndPointsToTheLegalWay() throws Exception {
        Region region = rig.domain.allocate(4096);

        rig.inEventCallback(() -> region.close());

        GuardReport report = rig.onlyReport(BLOCKING);
        assertThat(report.message()).startsWith("close() of region of 4096 bytes can block");
        assertThat(report.fix()).contains("closeLater()");
    }

    @ParameterizedTest
    @MethodSource("places")
    void callsThatCannotBlockDrawNothing(String name, Place place) throws Exception {
        Region closed = rig.domain.allocate(8);
        closed.close();
        Grant grant = rig.domain.allocate(8).share(Access.REMOTE_READ);

        place.run(rig, () -> {
            rig.far.receives().receive(0, rig.domain.allocate(8), 0, 8);
            rig.far.receives().flush();
            rig.far.completions().poll(Rig.IGNORE, 1);
            rig.far.events().next(Duration.ZERO);
            rig.device
                    .connectionManager()
                    .startConnect(rig.newEnd().queuePair(), rig.acceptor.localAddress(), Rig.DEFAULTS);
            grant.revoke();
            assertThat(grant.isValid()).isFalse();
            rig.far.queuePair().disconnect();
            rig.far.queuePair().closeLater();
            closed.close();
        });

        assertThat(rig.reports()).as(name).isEmpty();
    }

    @Test
    void aCallbackEndsWhenItThrows() throws Exception {
        assertThatThrownBy(() -> rig.inCompletionCallback(() -> {
                    throw new IOException("planted");
                }))
                .hasRootCauseMessage("planted");

        rig.acceptor.close();

        assertThat(rig.reports()).isEmpty();
    }

    @Test
    void aCallbackDoesNotEndWithOneInsideIt() throws Exception {
        rig.inEventCallback(() -> {
            rig.inCompletionCallback(() -> {});
            rig.acceptor.close();
        });

        assertThat(rig.reports())
                .last()
                .extracting(GuardReport::message)
                .asString()
                .startsWith("close() of acceptor")
                .endsWith("event queue");
    }

    static Stream<Arguments> waits() {
        return places().flatMap(place -> Stream.of(false, true)
                .flatMap(virtual -> Stream.of("sleep", "parkNanos")
                        .map(wait -> arguments(place.get()[0], place.get()[1], virtual, wait))));
    }

    @ParameterizedTest
    @MethodSource("waits")
    void aCallbackThatSleepsOrParksIsFound(String name, Place place, boolean virtual, String wait) throws Exception {
        Rig.Action nap = () -> {
            while (rig.reports().isEmpty()) {
                if (wait.equals("sleep")) {
                    Thread.sleep(5);
                } else {
                    LockSupport.parkNanos(5_000_000);
                }
            }
        };
        FutureTask<Void> poller = new FutureTask<>(((Rig.Action) () -> place.run(rig, nap))::runUnchecked, null);

        (virtual ? Thread.ofVirtual() : Thread.ofPlatform().daemon())
                .name("poller")
                .start(poller);

        assertThat(poller).succeedsWithin(Rig.PATIENCE);
        GuardReport report = rig.onlyReport(BLOCKING);
        assertThat(report.message()).isEqualTo(name + " was found sleeping or parked");
        assertThat(report.stacks().get("blocked").getFirst().getMethodName()).isEqualTo(wait);
        assertThat(report.toString()).contains("blocked by thread \"poller\"", "BlockingTest");
    }

    @Test
    void aHookThatSleepsOnTheDevicesThreadIsFound() throws Exception {
        RemoteRegion remote = rig.remote(8);
        rig.near
                .completions()
                .requestEvent(rig.device.createEventQueue(
                        () -> until(() -> !rig.reports().isEmpty())));

        rig.near.sends().read(0, rig.domain.allocate(8), 0, 8, remote, 0);
        rig.near.sends().flush();

        until(() -> !rig.reports().isEmpty());
        assertThat(rig.onlyReport(BLOCKING).toString()).contains("wake-up hook", "blocked by thread \"verbena-");
    }

    @Test
    void aLongWaitInsideVerbenaIsOneMistake() throws Exception {
        rig.inEventCallback(() -> rig.far.completions().await(Duration.ofMillis(80)));

        assertThat(rig.onlyReport(BLOCKING).message()).startsWith("await() can block");
    }

    interface Place {
        void run(Rig rig, Rig.Action action) throws Exception;
    }
}
