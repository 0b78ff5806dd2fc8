package dev.verbena.sdp.mapper;

import dev.verbena.Verbena;
import dev.verbena.common.LocalAddresses;
import dev.verbena.common.SocketOwners;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.nio.channels.spi.SelectorProvider;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.OptionalInt;
import java.util.concurrent.Executor;

/**
 * Asks servers' {@link PortMapper}s. It only connects and reads, so whatever else has that port gets no byte. Thread-safe.
 *
 * <p>A host without a mapper refuses, in one round trip. A firewall says nothing, so only the first connection to a silent server waits.
 * Later ones go by TCP at once, while the question is repeated in the background.
 */
public final class MapperClient {
    private static final int FIRST_WAIT_MILLIS = 50;

    /** For a mapper that has answered before, or has taken the connection and may only be paused. */
    private static final int LONG_WAIT_MILLIS = 500;

    private static final long ASK_AGAIN_NANOS = 5_000_000_000L;
    private static final long AVOID_NANOS = 60_000_000_000L;
    private static final int MAX_REMEMBERED = 4096;

    private final SelectorProvider jdk;
    private final Executor background;

    /** What each server did last, unless that was a refusal. A refusal is quick, and the server may be moved at any time. */
    private final Map<InetSocketAddress, History> servers =
            Collections.synchronizedMap(new LinkedHashMap<>(16, 0.75f, true) {
                @Override
                protected boolean removeEldestEntry(Map.Entry<InetSocketAddress, History> eldest) {
                    return size() > MAX_REMEMBERED;
                }
            });

    /** {@code jdk} is the JDK's own provider. */
    public MapperClient(SelectorProvider jdk, Executor background) {
        this.jdk = jdk;
        this.background = background;
    }

    /**
     * Blocks until it has a server's mapping.
     *
     * @param stepMillis the longest that the caller will wait for the connection, and then for the answer
     * @throws IOException if there is none to trust. The message is a clause that says why
     */
    public Answer lookUp(InetSocketAddress server, int stepMillis) throws IOException {
        History known = servers.get(server);
        if (known instanceof Avoided(long since, String reason) && Verbena.nanoTime() - since < AVOID_NANOS) {
            throw new IOException(reason);
        }
        if (known instanceof Silent(long since)) {
            if (Verbena.nanoTime() - since > ASK_AGAIN_NANOS
                    && servers.replace(server, known, new Silent(Verbena.nanoTime()))) {
                askInBackground(server);
            }
            throw silence(server);
        }
        try {
            int connectMillis = known instanceof Answered ? LONG_WAIT_MILLIS : FIRST_WAIT_MILLIS;
            PortMapping mapping =
                    ask(server, Math.min(connectMillis, stepMillis), Math.min(LONG_WAIT_MILLIS, stepMillis));
            boolean isLocal = isLocal(server);
            if (isLocal) {
                requireOneOwner(server, mapping);
            }
            return new Answer(mapping, isLocal);
        } catch (SocketTimeoutException e) {
            askInBackground(server);
            throw silence(server);
        }
    }

    /** Has the look-ups of a server fail for a minute, since what it offers has kept a connect waiting in vain. */
    public void avoid(InetSocketAddress server, String reason) {
        servers.put(server, new Avoided(Verbena.nanoTime(), reason));
    }

    private static boolean isLocal(InetSocketAddress server) throws IOException {
        return server.getAddress().isLoopbackAddress()
                || LocalAddresses.sourceFor(server)
                        .filter(server.getAddress()::equals)
                        .isPresent();
    }

    private static IOException silence(InetSocketAddress server) {
        return new IOException("nothing answers on its mapper's port "
                + PortMapping.mapperOf(server).getPort() + ", so it has not been moved or a firewall is in the way");
    }

    private void askInBackground(InetSocketAddress server) {
        background.execute(() -> {
            try {
                ask(server, LONG_WAIT_MILLIS, LONG_WAIT_MILLIS);
            } catch (IOException none) {
                // The history has it.
            }
        });
    }

    private PortMapping ask(InetSocketAddress server, int connectMillis, int readMillis) throws IOException {
        try (SocketChannel channel = jdk.openSocketChannel()) {
            Socket socket = channel.socket();
            socket.connect(PortMapping.mapperOf(server), connectMillis);
            socket.setSoTimeout(readMillis);
            // Reading to the end leaves TIME_WAIT to the mapper, where it takes up no port.
            PortMapping mapping =
                    PortMapping.decode(ByteBuffer.wrap(socket.getInputStream().readNBytes(PortMapping.MAX_BYTES + 1)));
            if (mapping.port() != server.getPort()) {
                throw new ProtocolException("it is the mapper of another port");
            }
            servers.put(server, new Answered());
            return mapping;
        } catch (SocketTimeoutException e) {
            servers.put(server, new Silent(Verbena.nanoTime()));
            throw e;
        } catch (IOException e) {
            servers.remove(server);
            boolean isAbsent = e instanceof ConnectException || e instanceof ProtocolException;
            throw new IOException(
                    isAbsent ? "the server has not been moved" : "asking its mapper has failed: " + e.getMessage(), e);
        }
    }

    /**
     * Any user can bind a mapper's port. So on this host, the mapper and each port that it names must belong to the user who has the server's own. Where
     * TCP knows of no such user, it may name no other port, or else anybody could stand in for a server on a privileged one.
     */
    private static void requireOneOwner(InetSocketAddress server, PortMapping mapping) throws IOException {
        try {
            OptionalInt owner = SocketOwners.ofTcpListener(server);
            boolean isSound = owner.isEmpty()
                    ? !mapping.servesTcp()
                            && mapping.shmPort() == 0
                            && mapping.sdp().getPort() == server.getPort()
                    : isUnusedOrOf(owner, server, PortMapping.mapperOf(server).getPort())
                            && isUnusedOrOf(owner, server, mapping.shmPort())
                            && isUnusedOrOf(
                                    owner,
                                    server,
                                    mapping.isIwarp() ? mapping.sdp().getPort() : 0);
            if (!isSound) {
                throw new IOException("its mapper does not belong to the user who listens on its port");
            }
        } catch (UnsupportedOperationException cannotTell) {
            // Its users are trusted as far as those of another host.
        }
    }

    private static boolean isUnusedOrOf(OptionalInt owner, InetSocketAddress server, int port) throws IOException {
        return port == 0 || owner.equals(SocketOwners.ofTcpListener(new InetSocketAddress(server.getAddress(), port)));
    }

    /** A server's mapping, and whether the server is on this host. */
    public record Answer(PortMapping mapping, boolean isLocal) {}

    private sealed interface History {}

    private record Answered() implements History {}

    private record Silent(long sinceNanos) implements History {}

    private record Avoided(long sinceNanos, String reason) implements History {}
}
