package dev.verbena.iser;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;

/** A disk that records its calls, and can hold one up or fail it. */
public final class MemoryDisk implements Disk {
    public final MemorySegment bytes;
    public final Queue<String> calls = new ConcurrentLinkedQueue<>();
    final Set<String> threads = ConcurrentHashMap.newKeySet();
    private final Map<String, Step> steps = new ConcurrentHashMap<>();

    public MemoryDisk(int size) {
        bytes = MemorySegment.ofArray(new byte[size]);
    }

    void beforeNext(String method, Step step) {
        steps.put(method, step);
    }

    Gate holdNext(String method) {
        Gate gate = new Gate(new CompletableFuture<>(), new CompletableFuture<>());
        beforeNext(method, () -> {
            gate.reached.complete(true);
            gate.opened.orTimeout(60, TimeUnit.SECONDS).join();
        });
        return gate;
    }

    private void note(String method) throws IOException {
        Step step = steps.remove(method);
        if (step != null) {
            step.run();
        }
        threads.add(Thread.currentThread().getName());
        calls.add(method);
    }

    byte[] at(long offset, int length) {
        return bytes.asSlice(offset, length).toArray(JAVA_BYTE);
    }

    @Override
    public long size() {
        return bytes.byteSize();
    }

    @Override
    public int blockSize() {
        return 512;
    }

    @Override
    public void read(long offset, MemorySegment target) throws IOException {
        note("read");
        target.copyFrom(blocks(offset, target));
    }

    @Override
    public void write(long offset, MemorySegment source) throws IOException {
        note("write");
        blocks(offset, source).copyFrom(source);
    }

    private MemorySegment blocks(long offset, MemorySegment like) {
        assertThat((offset | like.byteSize()) % 512).isZero();
        return bytes.asSlice(offset, like.byteSize());
    }

    @Override
    public void flush() throws IOException {
        note("flush");
    }

    interface Step {
        void run() throws IOException;
    }

    record Gate(CompletableFuture<Boolean> reached, CompletableFuture<Boolean> opened) {
        void awaitCall() {
            reached.orTimeout(60, TimeUnit.SECONDS).join();
        }

        void open() {
            opened.complete(true);
        }
    }
}
