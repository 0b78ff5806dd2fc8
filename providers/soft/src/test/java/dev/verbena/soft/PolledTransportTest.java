package dev.verbena.soft;

import static java.util.concurrent.TimeUnit.MINUTES;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.soft.net.Network;
import dev.verbena.soft.net.SocketNetwork;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class PolledTransportTest {
    @ParameterizedTest
    @EnumSource(names = {"AUTO", "NIO"})
    void aWorkerThatSleepsMissesNothingThatComesThroughMemory(SocketNetwork.Kind kind) throws Exception {
        Network network = SocketNetwork.open(kind);
        Mailbox mailbox = new Mailbox(new SoftWorker(
                0, network, new QueuePairTable(0, 100), new Counters(true, Counter.Link.STREAMS), _ -> {}));
        try {
            network.startBackground("test", mailbox.worker);
            mailbox.worker.locked(() -> mailbox.worker.add(mailbox));
            for (int number = 1; number <= 2000; number++) {
                mailbox.send(number);
                assertThat(mailbox.received.poll(1, MINUTES)).isEqualTo(number);
            }
            assertThat(mailbox.wakeUps).isPositive();
        } finally {
            network.close();
        }
    }

    /** One word of memory, whose sender wakes the worker only if that has asked for it. */
    private static final class Mailbox implements PolledTransport {
        final SoftWorker worker;
        final BlockingQueue<Integer> received = new LinkedBlockingQueue<>();
        int wakeUps;

        private final AtomicInteger word = new AtomicInteger();
        private final AtomicBoolean armed = new AtomicBoolean();

        Mailbox(SoftWorker worker) {
            this.worker = worker;
        }

        void send(int number) {
            word.set(number);
            if (armed.getAndSet(false)) {
                wakeUps++;
                worker.wakeUp();
            }
        }

        @Override
        public int progress() {
            int number = word.getAndSet(0);
            return number != 0 && received.add(number) ? 1 : 0;
        }

        @Override
        public boolean arm() {
            armed.set(true);
            return word.get() == 0;
        }
    }
}
