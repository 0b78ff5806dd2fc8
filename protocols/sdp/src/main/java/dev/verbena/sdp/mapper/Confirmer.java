package dev.verbena.sdp.mapper;

import dev.verbena.Verbena;
import dev.verbena.common.Closer;
import dev.verbena.common.LocalAddresses;
import dev.verbena.common.Timeouts;
import dev.verbena.sdp.stream.HandshakeThreads;
import java.io.DataInputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.SocketTimeoutException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.Semaphore;
import java.util.function.BooleanSupplier;
import java.util.function.IntConsumer;
import org.jspecify.annotations.Nullable;

/** The server's part of a {@link Confirmation}. It also remembers which hosts have thus shown that they can reach the server's own port. Thread-safe. */
public final class Confirmer {
    private static final Executor THREADS = HandshakeThreads.named("verbena-sdp-confirm");
    private static final int STEP_MILLIS = 1000;

    /** The wait for a probe is cut into this many. A pause of the process then uses up only one, and the probe is still expected after it. */
    private static final int WAITS_FOR_A_PROBE = 10;

    /** Clients beyond these go by TCP. */
    private static final int MAX_ASKERS = 1024;

    /** A client may still have to open its device. */
    private static final long ADMITTED_NANOS = 60_000_000_000L;

    private static final int MAX_HOSTS = 4096;

    private final Semaphore askers = new Semaphore(MAX_ASKERS);
    private final Map<SocketAddress, CompletableFuture<@Nullable Candidate>> expected = new ConcurrentHashMap<>();
    private final Map<InetAddress, Long> confirmedAt = RecentlyUsed.newMap(MAX_HOSTS);
    private volatile BooleanSupplier isAccepting = () -> false;

    /** From now on, each connection to the server's port is offered to {@link #take}, and promptly if a condition has held since {@link #isExpecting} became true. */
    public void start(BooleanSupplier isAccepting) {
        this.isAccepting = isAccepting;
    }

    /** Returns whether an announced connection has yet to be offered to {@link #take}. */
    public boolean isExpecting() {
        return !expected.isEmpty();
    }

    /**
     * Takes over a connection to the server's port if a client has announced it, and returns whether it has.
     *
     * @param giveBack is called on another thread if it proves to be a plain connection. It gets the byte that was read from it, or -1.
     *     None is read from a channel
     */
    public boolean take(Socket accepted, IntConsumer giveBack) {
        CompletableFuture<@Nullable Candidate> probe = expected.remove(accepted.getRemoteSocketAddress());
        return probe != null && probe.complete(new Candidate(accepted, giveBack));
    }

    /** Returns whether a peer is this host, or has lately been at the server's own port. So a firewall rule for that port covers the others. */
    public boolean admits(InetAddress peer, InetAddress local) {
        Long at = confirmedAt.get(peer);
        try {
            return (at != null && Verbena.nanoTime() - at < ADMITTED_NANOS) || LocalAddresses.contains(peer, local);
        } catch (IOException cannotTell) {
            return false;
        }
    }

    /** Takes over a connection to the mapper, which has sent the mapping on it. */
    void serve(Socket asker, byte[] mapping) {
        if (!askers.tryAcquire()) {
            Closer.closeOrWarn(asker);
            return;
        }
        THREADS.execute(() -> {
            try (asker) {
                confirm(asker, mapping);
            } catch (IOException endedOrSlow) {
                // A client on this host needs no confirmation, and any other goes by TCP.
            } finally {
                askers.release();
            }
        });
    }

    private void confirm(Socket asker, byte[] mapping) throws IOException {
        asker.setSoTimeout(STEP_MILLIS);
        InetSocketAddress announced = Confirmation.readAnnouncement(new DataInputStream(asker.getInputStream()));
        // Behind a NAT, the port could be that of another host's plain connection.
        if (!announced.getAddress().equals(asker.getInetAddress()) || !Confirmation.isProbePort(announced.getPort())) {
            return;
        }
        Candidate candidate = awaitProbe(asker, announced);
        if (candidate == null || !candidate.keepIfProbe()) {
            return;
        }
        try (Socket probe = candidate.socket) {
            probe.setSoLinger(true, 0);
            confirmedAt.put(probe.getInetAddress(), Verbena.nanoTime());
            probe.getOutputStream().write(mapping);
            // The reset must wait until the client has the mapping.
            var _ = asker.getInputStream().read();
        }
    }

    private @Nullable Candidate awaitProbe(Socket asker, InetSocketAddress announced) {
        CompletableFuture<@Nullable Candidate> probe = new CompletableFuture<>();
        expected.put(announced, probe);
        try {
            if (isAccepting.getAsBoolean()) {
                asker.getOutputStream().write(1);
            } else {
                probe.complete(null);
            }
        } catch (IOException reset) {
            probe.complete(null);
        }
        try {
            for (int waits = 0; waits < WAITS_FOR_A_PROBE && !probe.isDone(); waits++) {
                Timeouts.awaitUninterruptibly(
                        Duration.ofMillis(STEP_MILLIS / WAITS_FOR_A_PROBE), Timeouts.forEndOf(probe));
            }
            probe.complete(null);
            return probe.join();
        } finally {
            expected.remove(announced, probe);
        }
    }

    /** A connection from an announced address. Another user of the client's host may have announced that of a plain client. */
    private record Candidate(Socket socket, IntConsumer giveBack) {
        /** Returns whether the client has ended its stream at once, as a probe does. If not, gives the connection back unharmed. */
        boolean keepIfProbe() throws IOException {
            SocketChannel channel = socket.getChannel();
            try {
                int first = -1;
                if (channel == null || hasOnlyItsEnd(channel)) {
                    socket.setSoTimeout(STEP_MILLIS);
                    try {
                        first = socket.getInputStream().read();
                        if (first < 0) {
                            return true;
                        }
                    } catch (SocketTimeoutException silent) {
                        // Its client waits for the server to speak.
                    }
                    socket.setSoTimeout(0);
                }
                if (first >= 0 && channel != null) {
                    throw new IOException("urgent data has hidden the bytes behind it");
                }
                giveBack.accept(first);
                return false;
            } catch (IOException broken) {
                try (socket) {
                    socket.setSoLinger(true, 0);
                }
                throw broken;
            }
        }

        /** Waits for input without taking any. */
        private boolean hasOnlyItsEnd(SocketChannel channel) throws IOException {
            boolean isReadable;
            try (Selector selector = channel.provider().openSelector()) {
                channel.configureBlocking(false).register(selector, SelectionKey.OP_READ);
                isReadable = selector.select(STEP_MILLIS) > 0;
            }
            channel.configureBlocking(true);
            return isReadable && socket.getInputStream().available() == 0;
        }
    }
}
