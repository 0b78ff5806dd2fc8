package dev.verbena.benchmarks;

import static java.util.concurrent.TimeUnit.SECONDS;

import com.sun.management.ThreadMXBean;
import dev.verbena.Acceptor;
import dev.verbena.Access;
import dev.verbena.CompletionHandler;
import dev.verbena.CompletionQueue;
import dev.verbena.ConnectParameters;
import dev.verbena.Device;
import dev.verbena.Event;
import dev.verbena.Opcode;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.Status;
import dev.verbena.Verbena;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.Map;

/**
 * Counts the heap bytes that post and poll allocate. Both ends are in this process and all its threads are counted, so
 * neither the target's share nor the device thread's is left out.
 *
 * <p>The JVM allocates while it links, and until it has compiled. So the probe goes on, in passes of the given length,
 * until a whole pass has allocated nothing or {@link #MAX_PASSES} are done, and reports the last.
 *
 * <p>Arguments: {@code SEND|WRITE|READ SIZE SECONDS}.
 */
final class AllocationProbe implements CompletionHandler {
    static final int MAX_PASSES = 6;

    private static final int DEPTH = 8;
    private static final Duration PATIENCE = Duration.ofSeconds(30);
    private static final ThreadMXBean THREADS = ManagementFactory.getPlatformMXBean(ThreadMXBean.class);

    private final Opcode operation;
    private final int size;
    private final CompletionQueue completions;
    private final QueuePair initiator;
    private final QueuePair target;
    private final Region near;
    private final Region far;
    private final RemoteRegion remote;
    private long posted;
    private long completed;

    private AllocationProbe(Device device, Opcode operation, int size) throws IOException {
        this.operation = operation;
        this.size = size;
        completions = device.createCompletionQueue(4 * DEPTH);
        QueuePairOptions options = QueuePairOptions.reliable(completions).withDepths(DEPTH, DEPTH);
        initiator = device.defaultDomain().createQueuePair(options);
        target = device.defaultDomain().createQueuePair(options.withEvents(device.createEventQueue()));
        near = device.defaultDomain().allocate(size);
        far = device.defaultDomain().allocate(size);
        remote = far.share(Access.REMOTE_READ, Access.REMOTE_WRITE).remote();
        try (Acceptor acceptor = device.connectionManager().listen(Loopback.at(0))) {
            device.connectionManager().startConnect(initiator, acceptor.localAddress(), ConnectParameters.defaults());
            acceptor.next(PATIENCE).accept(target, ConnectParameters.defaults());
        }
        if (!(device.events().next(PATIENCE).orElse(null) instanceof Event.Connected)) {
            throw new IOException("the probe did not connect: " + initiator.failure());
        }
    }

    static void main(String[] args) throws IOException {
        int seconds = Integer.parseInt(args[2]);
        try (Device device = Verbena.open()) {
            AllocationProbe probe = new AllocationProbe(device, Opcode.valueOf(args[0]), Integer.parseInt(args[1]));
            long bytes;
            long before;
            int passes = 0;
            do {
                before = probe.completed;
                bytes = probe.bytesAllocatedIn(seconds);
                passes++;
            } while (bytes > 0 && passes < MAX_PASSES);
            Figures.print(Map.of("bytes", bytes, "operations", probe.completed - before, "passes", passes));
        }
    }

    private long bytesAllocatedIn(int seconds) {
        long end = System.nanoTime() + SECONDS.toNanos(seconds);
        long before = THREADS.getTotalThreadAllocatedBytes();
        while (System.nanoTime() - end < 0) {
            turn();
        }
        return THREADS.getTotalThreadAllocatedBytes() - before;
    }

    private void turn() {
        for (; posted - completed < DEPTH && initiator.sendQueue().available() > 0; posted++) {
            switch (operation) {
                case WRITE -> initiator.sendQueue().write(posted, near, 0, size, remote, 0);
                case READ -> initiator.sendQueue().read(posted, near, 0, size, remote, 0);
                default -> {
                    target.receiveQueue().receive(posted, far, 0, size);
                    initiator.sendQueue().send(posted, near, 0, size);
                }
            }
        }
        target.receiveQueue().flush();
        initiator.sendQueue().flush();
        completions.poll(this, 2 * DEPTH);
    }

    @Override
    public void onCompletion(QueuePair queuePair, long id, Opcode opcode, Status status, long length, int immediate) {
        if (status != Status.SUCCESS) {
            throw new IllegalStateException(opcode + " failed: " + queuePair.failure());
        }
        // A Send counts once it is received.
        if (opcode != Opcode.SEND) {
            completed++;
        }
    }
}
