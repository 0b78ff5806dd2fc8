package dev.verbena.system.guard;

import static dev.verbena.GuardReport.Check.OWNERSHIP;
import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.junit.jupiter.api.Named.named;

import dev.verbena.CompletionQueue;
import dev.verbena.Connection;
import dev.verbena.GuardReport;
import dev.verbena.ReceiveQueue;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.Resource;
import dev.verbena.SendQueue;
import dev.verbena.SharedReceiveQueue;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class OwnershipTest extends GuardedTest {
    private final ExecutorService other =
            Executors.newSingleThreadExecutor(Thread.ofPlatform().name("other").factory());

    @AfterEach
    void endOtherThread() {
        other.close();
    }

    static Stream<Named<Kind>> queues() {
        return Stream.of(
                named("send", rig -> {
                    RemoteRegion remote = rig.remote(1);
                    SendQueue sends = rig.near.sends();
                    return new Queue(
                            "the send queue of " + rig.near.queuePair(),
                            () -> {
                                sends.writeInline(0, MemorySegment.NULL, 0, 0, remote, 0);
                                sends.flush();
                            },
                            sends::handOver,
                            rig.near.queuePair());
                }),
                named(
                        "receive",
                        rig -> receives(
                                rig,
                                "the receive queue of " + rig.near.queuePair(),
                                rig.near.receives(),
                                rig.near.queuePair())),
                named("shared receive", rig -> {
                    SharedReceiveQueue shared = rig.domain.createSharedReceiveQueue(8, 1);
                    return receives(rig, "the shared receive queue of 8", shared.receiveQueue(), shared);
                }),
                named("completion", rig -> {
                    CompletionQueue queue = rig.device.createCompletionQueue(8);
                    return new Queue(
                            "the completion queue of 8", () -> queue.poll(Rig.IGNORE, 1), queue::handOver, queue);
                }));
    }

    private static Queue receives(Rig rig, String name, ReceiveQueue queue, Resource holder) throws IOException {
        Region region = rig.domain.allocate(8);
        return new Queue(
                name,
                () -> {
                    queue.receive(0, region, 0, 8);
                    queue.flush();
                },
                queue::handOver,
                holder);
    }

    @ParameterizedTest
    @MethodSource("queues")
    void useByAnotherThreadIsOneReportWithBothStacks(Kind kind) throws Exception {
        Queue queue = kind.on(rig);
        onOther(() -> takeFirst(queue));

        intrude(queue);

        GuardReport report = rig.onlyReport(OWNERSHIP);
        assertThat(report.message())
                .isEqualTo(queue.name + " was used by thread \""
                        + Thread.currentThread().getName() + "\", but thread \"other\" owns it");
        assertThat(report.count()).isOne();
        assertThat(report.stacks().get("taken"))
                .extracting(StackTraceElement::getMethodName)
                .contains("takeFirst");
        assertThat(report.stacks().get("used"))
                .extracting(StackTraceElement::getMethodName)
                .contains("intrude");
        assertThat(report.fix()).contains("handOver()");
    }

    private static void takeFirst(Queue queue) {
        queue.use.run();
    }

    private static void intrude(Queue queue) {
        queue.use.run();
    }

    @ParameterizedTest
    @MethodSource("queues")
    void aHandOverMovesTheQueueToTheNextUser(Kind kind) throws Exception {
        Queue queue = kind.on(rig);
        queue.use.run();
        queue.handOver.run();
        onOther(queue.use);
        assertThat(rig.reports()).isEmpty();

        queue.use.run();

        assertThat(rig.onlyReport(OWNERSHIP).message()).endsWith("thread \"other\" owns it");
    }

    @ParameterizedTest
    @MethodSource("queues")
    void onlyTheOwnerCanHandOver(Kind kind) throws Exception {
        Queue queue = kind.on(rig);
        queue.use.run();

        onOther(queue.handOver);
        queue.use.run();

        assertThat(rig.onlyReport(OWNERSHIP).message()).startsWith(queue.name + " was handed over by thread \"other\"");
    }

    @ParameterizedTest
    @MethodSource("queues")
    void aCloseByAnotherThreadIsReportedAndTakesPlace(Kind kind) throws Exception {
        Queue queue = kind.on(rig);
        queue.use.run();

        onOther(queue.holder::close);

        GuardReport report = rig.onlyReport(OWNERSHIP);
        assertThat(report.message()).startsWith(queue.name + " was closed by thread \"other\"");
        assertThat(report.stacks()).containsOnlyKeys("closed", "taken");
        assertThat(queue.holder.isClosed()).isTrue();
    }

    @ParameterizedTest
    @MethodSource("queues")
    void aDeferredCloseIsJudgedByTheThreadThatAsks(Kind kind) throws Exception {
        Queue queue = kind.on(rig);
        queue.use.run();

        queue.holder.closeLater();

        until(queue.holder::isClosed);
        assertThat(rig.reports()).isEmpty();
    }

    @ParameterizedTest
    @MethodSource("queues")
    void anyoneMayCloseAfterTheOwnerHasEnded(Kind kind) throws Exception {
        Queue queue = kind.on(rig);
        Thread.startVirtualThread(queue.use).join();

        queue.holder.close();

        assertThat(rig.reports()).isEmpty();
    }

    @Test
    void aQueuePairWithTwoOwnedQueuesIsClosedWronglyOnce() throws Exception {
        rig.complete();
        rig.near.receives().receive(0, rig.domain.allocate(8), 0, 8);

        onOther(rig.near.queuePair()::closeLater);

        assertThat(rig.onlyReport(OWNERSHIP).count()).isOne();
    }

    @Test
    void aRefusedCloseLeavesTheQueueWithItsOwner() throws Exception {
        CompletionQueue queue = rig.near.completions();
        queue.poll(Rig.IGNORE, 1);
        assertThatIllegalStateException().isThrownBy(queue::close);

        onOther(() -> queue.poll(Rig.IGNORE, 1));

        assertThat(rig.onlyReport(OWNERSHIP).message()).contains("used by thread \"other\"");
    }

    @Test
    void aFlushOfWhatAnotherThreadStagedIsAUse() throws Exception {
        rig.near.receives().receive(0, rig.domain.allocate(8), 0, 8);

        onOther(rig.near.receives()::flush);

        assertThat(rig.onlyReport(OWNERSHIP).toString()).contains("ReceiveQueue.flush");
    }

    @Test
    void eachQueueHasAnOwnerOfItsOwnAndAnyThreadMayWait() throws Exception {
        Region region = rig.domain.allocate(8);
        rig.complete();
        onOther(() -> rig.near.receives().receive(0, region, 0, 8));
        onOther(() -> rig.near.completions().poll(Rig.IGNORE, 1));

        rig.complete();

        assertThat(rig.reports()).isEmpty();
    }

    @Test
    void aConnectionBelongsToNoThread() throws Exception {
        Connection connection = rig.connection(rig.device.listen(Rig.ANY_PORT)).near();
        connection.send(MemorySegment.NULL);

        onOther(((Rig.Action) () -> connection.send(MemorySegment.NULL))::runUnchecked);
        onOther(connection::close);

        assertThat(rig.reports()).isEmpty();
    }

    @Test
    void theNameOfAThreadCannotBreakALine() throws Exception {
        rig.near.completions().poll(Rig.IGNORE, 1);

        Thread.ofVirtual()
                .name("a\nb")
                .start(() -> rig.near.completions().poll(Rig.IGNORE, 1))
                .join();

        assertThat(rig.onlyReport(OWNERSHIP).message()).contains("thread \"a?b\"");
    }

    private void onOther(Runnable action) throws Exception {
        other.submit(action).get();
    }

    interface Kind {
        Queue on(Rig rig) throws IOException;
    }

    record Queue(String name, Runnable use, Runnable handOver, Resource holder) {}
}
