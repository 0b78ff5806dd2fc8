package dev.verbena.benchmarks;

import dev.verbena.Acceptor;
import dev.verbena.CompletionQueue;
import dev.verbena.ConnectParameters;
import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Device;
import dev.verbena.Listener;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.Verbena;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BooleanSupplier;
import javax.management.JMException;

/**
 * One end of many idle connections. Each has receives posted, and something waits on it, as in a real server.
 *
 * <p>Arguments: {@code QUEUE_PAIR|CONNECTION [PORT]}; the end without a port listens. Each line of input, {@code COUNT
 * SECONDS}, makes it go up to that many connections and report its {@link Footprint}.
 */
final class IdleProbe {
    static final int RECEIVES = 16;
    static final int RECEIVE_SIZE = 4096;

    private static final Duration PATIENCE = Duration.ofSeconds(60);
    private static final Duration ALL_DAY = Duration.ofDays(1);

    enum Layer {
        QUEUE_PAIR,
        CONNECTION
    }

    private IdleProbe() {}

    static void main(String[] args) throws IOException, InterruptedException, JMException {
        boolean listens = args.length == 1;
        InetSocketAddress address = Loopback.at(listens ? 0 : Integer.parseInt(args[1]));
        try (Device device = Verbena.open()) {
            Opener opener = switch (Layer.valueOf(args[0])) {
                case QUEUE_PAIR -> queuePairs(device, address, listens);
                case CONNECTION -> connections(device, address, listens);
            };
            List<BooleanSupplier> stillUp = new ArrayList<>();
            for (String line; (line = IO.readln()) != null; ) {
                String[] words = line.split(" ", -1);
                while (stillUp.size() < Integer.parseInt(words[0])) {
                    stillUp.add(opener.open());
                }
                var footprint = Footprint.over(Duration.ofSeconds(Integer.parseInt(words[1])));
                if (!stillUp.stream().allMatch(BooleanSupplier::getAsBoolean)) {
                    throw new IOException("an idle connection has ended");
                }
                Figures.print(footprint);
            }
        }
    }

    /** Queue pairs of the default shape, which report to one completion queue that one thread waits on. */
    private static Opener queuePairs(Device device, InetSocketAddress address, boolean listens) throws IOException {
        CompletionQueue completions = device.createCompletionQueue(4096);
        waitOn(() -> completions.await(ALL_DAY));
        Acceptor acceptor = listens ? device.connectionManager().listen(address) : null;
        if (acceptor != null) {
            Loopback.announce(acceptor.localAddress());
        }
        return () -> {
            QueuePair queuePair = device.defaultDomain().createQueuePair(QueuePairOptions.reliable(completions));
            Region buffers = device.defaultDomain().allocate(RECEIVES * RECEIVE_SIZE);
            for (long i = 0; i < RECEIVES; i++) {
                queuePair.receiveQueue().receive(i, buffers, i * RECEIVE_SIZE, RECEIVE_SIZE);
            }
            queuePair.receiveQueue().flush();
            if (acceptor != null) {
                acceptor.next(PATIENCE).accept(queuePair, ConnectParameters.defaults());
            } else {
                device.connectionManager().connect(queuePair, address, ConnectParameters.defaults());
            }
            return () -> queuePair.state() == QueuePairState.READY_TO_SEND;
        };
    }

    /** Connections that have a virtual thread each, which waits for a message. */
    private static Opener connections(Device device, InetSocketAddress address, boolean listens) throws IOException {
        ConnectionOptions options = ConnectionOptions.defaults().withReceives(RECEIVES, RECEIVE_SIZE);
        Listener listener = listens ? device.listen(address, options) : null;
        if (listener != null) {
            Loopback.announce(listener.localAddress());
        }
        return () -> {
            Connection connection = listener != null ? listener.accept() : device.connect(address, options);
            waitOn(() -> connection.peekLength(ALL_DAY));
            return connection::isConnected;
        };
    }

    private static void waitOn(Wait wait) {
        Thread.startVirtualThread(() -> {
            try {
                wait.run();
            } catch (RdmaException e) {
                System.err.println(e.getMessage());
            }
        });
    }

    private interface Opener {
        /** Opens one more connection, and returns the test for whether it is still up. */
        BooleanSupplier open() throws IOException;
    }

    private interface Wait {
        void run() throws RdmaException;
    }
}
