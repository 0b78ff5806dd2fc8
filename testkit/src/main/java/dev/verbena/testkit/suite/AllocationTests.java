package dev.verbena.testkit.suite;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import dev.verbena.CompletionHandler;
import dev.verbena.DeviceOptions;
import dev.verbena.Opcode;
import dev.verbena.QueuePair;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.Status;
import java.lang.management.ManagementFactory;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The fast path makes no garbage. */
abstract class AllocationTests extends ProviderTestBase {
    /** The guard takes a stack trace at each flush. */
    @Override
    DeviceOptions adjust(DeviceOptions options) {
        return options.withSetting("guard", "false");
    }

    /** This thread polls both devices, so on a software device it also does the work of both wires. */
    @ParameterizedTest
    @CsvSource({"64, 1000", "300000, 50"})
    void postAndPollAllocateNothingOnceWarm(int size, int rounds) throws Exception {
        connect();
        Traffic traffic = new Traffic(size);
        ThreadMXBean threads = ManagementFactory.getPlatformMXBean(ThreadMXBean.class);
        assertThat(threads.isThreadAllocatedMemoryEnabled()).isTrue();

        eventually(() -> {
            long before = threads.getCurrentThreadAllocatedBytes();
            for (int round = 0; round < rounds; round++) {
                traffic.round();
            }
            long allocated = threads.getCurrentThreadAllocatedBytes() - before;
            assertThat(allocated).as("bytes allocated in %d rounds", rounds).isZero();
        });
    }

    /** One of each operation, again and again, with no allocation of its own. */
    private final class Traffic implements CompletionHandler {
        private final int size;
        private final Region local;
        private final Region landing;
        private final RemoteRegion remote;
        private final long patienceNanos = PATIENCE.toNanos();

        Traffic(int size) throws RdmaException {
            this.size = size;
            local = near.random(2L * size);
            landing = far.blank(size);
            remote = readWritable(far.blank(size));
        }

        void round() {
            far.receives().receive(0, landing, 0, size);
            far.postReceive(1, landing, 0, size);
            near.sends.send(2, local, 0, 8).and(local, 8, size - 8);
            near.sends.sendInline(3, local.segment(), 0, 8);
            near.sends.write(4, local, 0, size, remote, 0).unsignalled();
            near.sends.read(5, local, size, size, remote, 0);
            near.sends.flush();
            long start = System.nanoTime();
            for (int due = 5; due > 0; ) {
                due -= far.completions.poll(this, 8) + near.completions.poll(this, 8);
                if (System.nanoTime() - start > patienceNanos) {
                    throw new IllegalStateException(due + " completions did not come");
                }
            }
        }

        @Override
        public void onCompletion(QueuePair from, long id, Opcode opcode, Status status, long length, int immediate) {
            if (status != Status.SUCCESS) {
                throw new IllegalStateException(opcode + " ended with " + status + ": " + from.failure());
            }
        }
    }
}
