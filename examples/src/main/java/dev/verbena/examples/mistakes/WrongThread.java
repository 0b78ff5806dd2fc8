package dev.verbena.examples.mistakes;

import dev.verbena.Acceptor;
import dev.verbena.CompletionQueue;
import dev.verbena.ConnectParameters;
import dev.verbena.Device;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.Region;
import java.time.Duration;
import java.util.concurrent.FutureTask;
import java.util.function.BiConsumer;

/** One thread posts receives and starts to connect. When the target stays silent, another frees the queue pair. */
final class WrongThread {
    private WrongThread() {}

    static void faulty(Device device) throws Exception {
        connect(device, (queuePair, buffer) -> {
            queuePair.receiveQueue().receive(0, buffer, 0, buffer.length());
            queuePair.receiveQueue().flush(); // This thread now owns the queue, and keeps it.
        });
    }

    static void corrected(Device device) throws Exception {
        connect(device, (queuePair, buffer) -> {
            queuePair.receiveQueue().receive(0, buffer, 0, buffer.length());
            queuePair.receiveQueue().flush();
            queuePair.receiveQueue().handOver();
        });
    }

    private static void connect(Device device, BiConsumer<QueuePair, Region> prepare) throws Exception {
        try (Acceptor silent = device.connectionManager().listen(Link.ANY_PORT);
                Region buffer = device.defaultDomain().allocate(256);
                CompletionQueue completions = device.createCompletionQueue(128)) {
            QueuePair queuePair = device.defaultDomain().createQueuePair(QueuePairOptions.reliable(completions));
            prepare.accept(queuePair, buffer);
            ConnectParameters impatient = ConnectParameters.defaults().withTimeout(Duration.ofMillis(50));
            device.connectionManager().startConnect(queuePair, silent.localAddress(), impatient);

            FutureTask<Void> cleanUp = new FutureTask<>(() -> {
                device.events().next(Twins.PATIENCE); // ConnectFailed
                queuePair.close();
                return null;
            });
            Thread.ofPlatform().name("events").start(cleanUp);
            cleanUp.get();
        }
    }

    static void main(String[] args) throws Exception {
        Twins.run(args, WrongThread::faulty, WrongThread::corrected);
    }
}
