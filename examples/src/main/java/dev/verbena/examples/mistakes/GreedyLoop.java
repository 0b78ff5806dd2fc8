package dev.verbena.examples.mistakes;

import dev.verbena.CompletionHandler;
import dev.verbena.Device;
import dev.verbena.Opcode;
import dev.verbena.QueuePair;
import dev.verbena.Region;
import dev.verbena.SendQueue;
import dev.verbena.Status;
import java.io.IOException;
import java.time.Duration;

/** One thread serves two links. It stays with the busy one until that has nothing in flight, which under load is never. */
final class GreedyLoop implements CompletionHandler, AutoCloseable {
    private static final Duration LOAD = Duration.ofSeconds(1);

    private final Region data;
    private final Link busy;
    private final Link quiet;
    private final long start;

    private GreedyLoop(Device device) throws IOException {
        data = device.defaultDomain().allocate(64);
        busy = new Link(device);
        quiet = new Link(device);
        busy.postWrite(data);
        quiet.postWrite(data);
        start = System.nanoTime();
    }

    @SuppressWarnings("ThreadPriorityCheck") // The yield is part of the mistake.
    static void faulty(Device device) throws IOException {
        try (GreedyLoop loop = new GreedyLoop(device)) {
            while (loop.isUnderLoad()) {
                SendQueue sends = loop.busy.near.sendQueue();
                while (sends.available() < sends.depth()) {
                    loop.busy.completions.poll(loop, 16);
                    Thread.yield(); // This gives other threads a turn, but not the other link.
                }
                loop.quiet.completions.poll(loop, 16);
            }
        }
    }

    static void corrected(Device device) throws IOException {
        try (GreedyLoop loop = new GreedyLoop(device)) {
            while (loop.isUnderLoad()) {
                loop.busy.completions.poll(loop, 16);
                loop.quiet.completions.poll(loop, 16);
            }
        }
    }

    @Override
    public void onCompletion(QueuePair from, long id, Opcode opcode, Status status, long length, int immediate) {
        if (from.equals(busy.near) && isUnderLoad()) {
            busy.postWrite(data);
        }
    }

    private boolean isUnderLoad() {
        return System.nanoTime() - start < LOAD.toNanos();
    }

    @Override
    public void close() {
        busy.close();
        quiet.close();
        data.close();
    }

    static void main(String[] args) throws Exception {
        Twins.run(args, GreedyLoop::faulty, GreedyLoop::corrected);
    }
}
