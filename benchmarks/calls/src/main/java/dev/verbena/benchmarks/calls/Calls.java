package dev.verbena.benchmarks.calls;

import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.CompletionHandler;
import dev.verbena.CompletionQueue;
import dev.verbena.Device;
import dev.verbena.Opcode;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.SendQueue;
import dev.verbena.Status;
import dev.verbena.Verbena;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Level;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OperationsPerInvocation;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.Warmup;

/** One signalled Send for each flush, and one completion for each poll, through the public API. */
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.NANOSECONDS)
@OperationsPerInvocation(Calls.BATCH)
@Warmup(iterations = 3, time = 1)
@Measurement(iterations = 5, time = 1)
@Fork(1)
public class Calls {
    static final int BATCH = 1024;

    @Benchmark
    public void post(Empty queues) {
        queues.fill();
    }

    @Benchmark
    public int poll(Full queues) {
        return queues.drain();
    }

    @Benchmark
    public int emptyPoll(Queues queues) {
        return queues.drain();
    }

    /** A queue pair that is connected to nothing. */
    @State(Scope.Thread)
    public static class Queues implements CompletionHandler {
        private final CompletionQueue completions;
        private final SendQueue sends;
        private final Region data;

        public Queues() {
            try {
                Device device = Verbena.open("native");
                completions = device.createCompletionQueue(BATCH);
                data = device.defaultDomain().allocate(64);
                QueuePair queuePair = device.defaultDomain()
                        .createQueuePair(QueuePairOptions.reliable(completions).withDepths(BATCH, 1));
                connect(queuePair);
                sends = queuePair.sendQueue();
            } catch (RdmaException e) {
                throw new UncheckedIOException(e);
            }
        }

        private static void connect(QueuePair queuePair) throws RdmaException {
            queuePair.modify(
                    QueuePairState.READY_TO_RECEIVE,
                    Attributes.of(Attribute.PEER_ADDRESS, new InetSocketAddress(InetAddress.ofLiteral("127.0.0.1"), 0))
                            .with(Attribute.PEER_QUEUE_PAIR, 0)
                            .with(Attribute.PATH_MTU, 1024)
                            .with(Attribute.RECEIVE_PSN, 0)
                            .with(Attribute.INBOUND_READS, 0)
                            .with(Attribute.NOT_READY_DELAY, Duration.ofMillis(1)));
            queuePair.modify(
                    QueuePairState.READY_TO_SEND,
                    Attributes.of(Attribute.SEND_PSN, 0)
                            .with(Attribute.ACK_TIMEOUT, Duration.ofSeconds(1))
                            .with(Attribute.RETRIES, 0)
                            .with(Attribute.NOT_READY_RETRIES, 0)
                            .with(Attribute.OUTBOUND_READS, 0));
        }

        final void fill() {
            for (int id = 0; id < BATCH; id++) {
                sends.send(id, data, 0, 64);
                sends.flush();
            }
        }

        final int drain() {
            int count = 0;
            for (int id = 0; id < BATCH; id++) {
                count += completions.poll(this, 1);
            }
            return count;
        }

        @Override
        public void onCompletion(QueuePair source, long id, Opcode opcode, Status status, long length, int immediate) {
            if (status != Status.SUCCESS) {
                throw new IllegalStateException("a Send ended with " + status);
            }
        }
    }

    /** Has room for a batch. */
    @State(Scope.Thread)
    public static class Empty extends Queues {
        @Setup(Level.Invocation)
        public void prepare() {
            drain();
        }
    }

    /** Has a batch to poll. */
    @State(Scope.Thread)
    public static class Full extends Queues {
        @Setup(Level.Invocation)
        public void prepare() {
            fill();
        }
    }
}
