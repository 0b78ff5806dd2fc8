package dev.verbena.soft;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.IoVector;
import dev.verbena.soft.net.Network;
import dev.verbena.soft.net.SharedMemory;
import dev.verbena.soft.net.UnixSocket;
import dev.verbena.soft.shm.ShmStream;
import dev.verbena.spi.Scheduler;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

/** A {@link ShmStream} that is written to while its pages wait to go back to the system. The worker's clock is virtual. */
@EnabledOnOs(
        value = OS.LINUX,
        architectures = {"amd64", "aarch64"})
class ShmTrimmingTest {
    private static final byte DATA = 0x5A;
    private static final long BODIES_AT = 64 << 10;

    private final IoVector vector = new IoVector(Arena.ofAuto(), 4096);
    private final CompletableFuture<Void> discarderMayGoOn = new CompletableFuture<>();
    private final SharedMemory unrelated;
    private final SoftWorker worker;
    private final MemorySegment bodies;
    private final ShmStream near;
    private final ShmStream far;
    private long now;

    ShmTrimmingTest() throws IOException {
        worker = new SoftWorker(
                0, fake(Network.class), new QueuePairTable(0, 2), new Counters(true, Counter.Link.STREAMS), cause -> {
                    throw new AssertionError(cause);
                });
        String name = "test-" + UUID.randomUUID();
        UnixSocket sender = UnixSocket.sendOnly(name);
        UnixSocket inbox = UnixSocket.receivingFrom(name, name + "-inbox");
        SharedMemory memory = SharedMemory.createAndSend(ShmStream.MEMORY_BYTES, sender, name + "-inbox");
        bodies = memory.segment.asSlice(BODIES_AT);
        near = newStream(memory, true);
        far = newStream(SharedMemory.receive(ShmStream.MEMORY_BYTES, inbox), false);
        unrelated = SharedMemory.createAndSend(BODIES_AT, sender, name + "-inbox");
        sender.close();
        inbox.close();
        // The one thread that discards is kept busy, so that the stream's turn has yet to come.
        unrelated.discardLater(0, BODIES_AT, discarderMayGoOn::join);
    }

    @AfterEach
    void close() {
        discarderMayGoOn.complete(null);
        worker.locked(() -> {
            near.close(false);
            far.close(false);
        });
        unrelated.close();
    }

    private <T> T fake(Class<T> type) {
        return type.cast(Proxy.newProxyInstance(
                type.getClassLoader(), new Class<?>[] {type}, (_, method, _) -> switch (method.getName()) {
                    case "scheduler" -> fake(Scheduler.class);
                    case "nanoTime" -> now;
                    case "dispatch" -> 0;
                    default -> null;
                }));
    }

    private ShmStream newStream(SharedMemory memory, boolean initiator) {
        return new ShmStream(
                worker, (_, _) -> {}, fake(ByteStream.class), memory, initiator, new IoVector(Arena.ofAuto(), 1));
    }

    private void write(int bytes) throws IOException {
        vector.clear();
        vector.stage(bytes);
        vector.staging().fill(DATA);
        assertThat(worker.call(near::writableBytes)).isPositive();
        assertThat(worker.call(() -> near.write(vector))).isEqualTo(bytes);
    }

    private void read(int bytes) throws IOException {
        vector.clear();
        vector.stage(bytes);
        vector.staging().fill((byte) 0);
        assertThat(worker.call(() -> far.read(vector))).isEqualTo(bytes);
        assertThat(vector.staging().asSlice(0, bytes).toArray(JAVA_BYTE)).containsOnly(DATA);
    }

    private void idleForTwoSeconds() {
        for (int second = 0; second < 2; second++) {
            now += Duration.ofSeconds(1).toNanos();
            worker.work();
        }
    }

    private void useTheBodyAndIdle() throws IOException {
        write(1000);
        read(1000);
        idleForTwoSeconds();
        assertThat(bodiesAreZero()).isFalse();
    }

    private void finishDiscards() {
        discarderMayGoOn.complete(null);
        CompletableFuture<Void> last = new CompletableFuture<>();
        unrelated.discardLater(0, BODIES_AT, () -> last.complete(null));
        last.join();
    }

    private boolean bodiesAreZero() {
        return bodies.mismatch(MemorySegment.ofArray(new byte[(int) bodies.byteSize()])) < 0;
    }

    @Test
    void aShortMessageDoesNotKeepThePages() throws IOException {
        useTheBodyAndIdle();

        write(64);
        finishDiscards();

        read(64);
        assertThat(bodiesAreZero()).isTrue();
    }

    @Test
    void aLongMessageKeepsThemUntilTheyAreIdleAgain() throws IOException {
        useTheBodyAndIdle();

        write(1000);
        finishDiscards();

        read(1000);
        idleForTwoSeconds();
        finishDiscards();
        assertThat(bodiesAreZero()).isTrue();
    }

    @Test
    void aBacklogOfShortMessagesKeepsThemToo() throws IOException {
        useTheBodyAndIdle();

        for (int message = 0; message < 100; message++) {
            write(8);
        }
        finishDiscards();

        read(800);
    }
}
