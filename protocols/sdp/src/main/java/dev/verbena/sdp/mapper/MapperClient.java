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
import java.nio.channels.SocketChannel;
import java.nio.channels.spi.SelectorProvider;
import java.util.List;
import java.util.Map;
import java.util.OptionalInt;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/**
 * Asks servers' {@link PortMapper}s. It writes nothing before it has read a mapping, so whatever else has that port gets no byte. Thread-safe.
 *
 * <p>A host without a mapper refuses, in one round trip. A firewall says nothing, so only the first connection to a silent server waits.
 * Later ones go by TCP at once, while the question is repeated in the background.
 *
 * <p>Any user can bind a mapper's port. So an answer counts only if the kernel says that it is from the server's user, or else after a {@link Confirmation}.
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
    private final boolean asksKernel;

    /** What each server did last, unless that was a refusal. A refusal is quick, and the server may be moved at any time. */
    private final Map<InetSocketAddress, History> servers = RecentlyUsed.newMap(MAX_REMEMBERED);

    /** {@code jdk} is the JDK's own provider. */
    public MapperClient(SelectorProvider jdk, Executor background) {
        this(jdk, background, true);
    }

    /** Unless it {@code asksKernel}, it trusts this host no more than another. */
    MapperClient(SelectorProvider jdk, Executor background, boolean asksKernel) {
        this.jdk = jdk;
        this.background = background;
        this.asksKernel = asksKernel;
    }

    /**
     * Blocks until it has a server's mapping.
     *
     * @param stepMillis the longest that the caller will wait for each connection and each answer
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
        int millis = Math.min(LONG_WAIT_MILLIS, stepMillis);
        int connectMillis = known instanceof Answered ? millis : Math.min(FIRST_WAIT_MILLIS, millis);
        try (Reply reply = ask(server, connectMillis, millis, false)) {
            boolean isLocal = LocalAddresses.contains(server.getAddress(), reply.mapper.getLocalAddress());
            if (!(isLocal && asksKernel && isOfOneOwner(server, reply))) {
                confirm(server, reply, millis);
            }
            return new Answer(reply.mapping, isLocal);
        } catch (SocketTimeoutException e) {
            askInBackground(server);
            throw silence(server);
        }
    }

    /** Has the look-ups of a server fail for a minute, since what it offers has kept a connect waiting in vain. */
    public void avoid(InetSocketAddress server, String reason) {
        servers.put(server, new Avoided(Verbena.nanoTime(), reason));
    }

    private static IOException silence(InetSocketAddress server) {
        return new IOException("nothing answers on its mapper's port "
                + PortMapping.mappersOf(server).getFirst().getPort()
                + ", so it has not been moved or a firewall is in the way");
    }

    private void askInBackground(InetSocketAddress server) {
        background.execute(() -> {
            try {
                ask(server, LONG_WAIT_MILLIS, LONG_WAIT_MILLIS, true).close();
            } catch (IOException none) {
                // The history has it.
            }
        });
    }

    private Reply ask(InetSocketAddress server, int connectMillis, int readMillis, boolean isInBackground)
            throws IOException {
        try {
            Reply reply = askEach(server, connectMillis, readMillis, isInBackground);
            servers.put(server, new Answered(reply.mapper.getPort()));
            return reply;
        } catch (SocketTimeoutException e) {
            servers.put(server, new Silent(Verbena.nanoTime()));
            throw e;
        } catch (IOException e) {
            servers.remove(server);
            throw new IOException(
                    e instanceof ConnectException
                            ? "the server has not been moved"
                            : "asking its mapper has failed: " + e.getMessage(),
                    e);
        }
    }

    /**
     * A server's mapper has the first of its ports that was free, so a refusal ends the search. Most services that could have such a port wait for
     * their client to speak. Only a search in the background has the time to go on behind one of those, and later ones begin where it has ended.
     */
    private Reply askEach(InetSocketAddress server, int connectMillis, int readMillis, boolean isInBackground)
            throws IOException {
        List<InetSocketAddress> mappers = PortMapping.mappersOf(server);
        if (servers.get(server) instanceof Answered(int port)
                && port != mappers.getFirst().getPort()) {
            try {
                Reply reply =
                        askAt(new InetSocketAddress(server.getAddress(), port), server, connectMillis, readMillis);
                if (reply != null) {
                    return reply;
                }
            } catch (ConnectException gone) {
                // The server may have started again, with another port for its mapper.
            }
        }
        IOException failure = null;
        for (InetSocketAddress address : mappers) {
            try {
                Reply reply = askAt(address, server, connectMillis, readMillis);
                if (reply != null) {
                    return reply;
                }
            } catch (SocketTimeoutException silence) {
                // A firewall that drops the question would hold this thread at each port.
                if (!isInBackground || !(silence instanceof Unanswered)) {
                    throw silence;
                }
                failure = silence;
            } catch (IOException e) {
                // After a silence, the next connect must not wait for it again.
                throw failure != null ? failure : e;
            }
        }
        throw failure != null ? failure : new ConnectException("others have all its mapper's ports");
    }

    /** Returns null if another service answers, or the mapper of another server. */
    private @Nullable Reply askAt(
            InetSocketAddress address, InetSocketAddress server, int connectMillis, int readMillis) throws IOException {
        SocketChannel channel = jdk.openSocketChannel();
        try {
            Socket mapper = channel.socket();
            mapper.connect(address, connectMillis);
            mapper.setSoTimeout(readMillis);
            PortMapping mapping = PortMapping.read(mapper.getInputStream());
            // A reset leaves no TIME_WAIT, which would take up a port.
            mapper.setSoLinger(true, 0);
            if (mapping.port() == server.getPort()) {
                return new Reply(mapper, mapping);
            }
        } catch (ProtocolException ofAnotherService) {
            // The next port may be the mapper's.
        } catch (IOException | RuntimeException e) {
            boolean isUnanswered = e instanceof SocketTimeoutException && channel.isConnected();
            channel.close();
            if (isUnanswered) {
                throw new Unanswered();
            }
            throw e;
        }
        channel.close();
        return null;
    }

    private void confirm(InetSocketAddress server, Reply reply, int millis) throws IOException {
        try {
            Confirmation.require(jdk, reply.mapper, server, reply.mapping, millis);
        } catch (IOException e) {
            String reason = "its port has not confirmed what its mapper says: " + e.getMessage();
            // A refusal is quick, and costs the server nothing.
            if (!(e instanceof ConnectException)) {
                avoid(server, reason);
            }
            throw new IOException(reason, e);
        }
    }

    /**
     * Throws unless the mapper and each port that it names belong to the user who has the server's own. Returns false if the kernel cannot tell. Where
     * TCP knows of no such user, the mapper may name no other port, or else anybody could stand in for a server on a privileged one.
     */
    private static boolean isOfOneOwner(InetSocketAddress server, Reply reply) throws IOException {
        PortMapping mapping = reply.mapping;
        try {
            OptionalInt owner = SocketOwners.ofTcpListener(server);
            boolean isSound = owner.isEmpty()
                    ? !mapping.servesTcp() && mapping.namesOnlyItsOwnPort()
                    : isUnusedOrOf(owner, server, reply.mapper.getPort())
                            && isUnusedOrOf(owner, server, mapping.shmPort())
                            && isUnusedOrOf(
                                    owner,
                                    server,
                                    mapping.isIwarp() ? mapping.sdp().getPort() : 0);
            if (!isSound) {
                throw new IOException("its mapper does not belong to the user who listens on its port");
            }
            return true;
        } catch (UnsupportedOperationException cannotTell) {
            return false;
        }
    }

    private static boolean isUnusedOrOf(OptionalInt owner, InetSocketAddress server, int port) throws IOException {
        return port == 0 || owner.equals(SocketOwners.ofTcpListener(new InetSocketAddress(server.getAddress(), port)));
    }

    /** A server's mapping, and whether the server is on this host. */
    public record Answer(PortMapping mapping, boolean isLocal) {}

    /** A mapping that is not trusted yet, and the open connection on which it has come. */
    private record Reply(Socket mapper, PortMapping mapping) implements AutoCloseable {
        @Override
        public void close() throws IOException {
            mapper.close();
        }
    }

    /** A port has taken the connection, and has said nothing. */
    private static final class Unanswered extends SocketTimeoutException {
        private static final long serialVersionUID = 1;
    }

    private sealed interface History {}

    private record Answered(int mapperPort) implements History {}

    private record Silent(long sinceNanos) implements History {}

    private record Avoided(long sinceNanos, String reason) implements History {}
}
