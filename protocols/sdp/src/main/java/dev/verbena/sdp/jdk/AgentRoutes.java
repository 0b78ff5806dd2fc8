package dev.verbena.sdp.jdk;

import dev.verbena.Addresses;
import dev.verbena.sdp.mapper.Confirmer;
import dev.verbena.sdp.mapper.MapperClient;
import dev.verbena.sdp.mapper.PortMapper;
import dev.verbena.sdp.mapper.PortMapping;
import dev.verbena.sdp.shm.RingListener;
import dev.verbena.sdp.shm.RingStack;
import dev.verbena.sdp.stream.IoSupplier;
import dev.verbena.sdp.stream.SdpListener;
import dev.verbena.sdp.stream.SdpStack;
import dev.verbena.sdp.stream.SocketStream;
import dev.verbena.sdp.stream.WaitMode;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.SocketTimeoutException;
import java.nio.channels.spi.SelectorProvider;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The ways of an unchanged program: shared memory on one host, else SDP, else TCP. A server offers all that it can. A client leaves TCP only after the
 * server's mapper has said that it may, so a plain peer gets no byte that the program did not write. Nothing that goes wrong with the faster ways fails a
 * call which would have worked on TCP. Thread-safe.
 */
public final class AgentRoutes implements Routes {
    /** A firewall may drop SDP's packets without a word. */
    private static final int SDP_CONNECT_MILLIS = 5000;

    private final IoSupplier<SdpStack> sdp;
    private final @Nullable RingStack rings;
    private final Consumer<String> notices;
    private final SelectorProvider jdk;
    private final MapperClient mappers;
    private final Runnable onLeftOnTcp;

    /**
     * Creates routes that open nothing until they are used.
     *
     * @param jdk the JDK's own provider
     * @param sdp opens the device when it is first needed
     * @param rings null if shared memory is not to be used
     * @param notices takes what the user should know, perhaps many times
     * @param onLeftOnTcp runs for each connection that a rule covers, and that goes by TCP
     */
    public AgentRoutes(
            SelectorProvider jdk,
            IoSupplier<SdpStack> sdp,
            @Nullable RingStack rings,
            Consumer<String> notices,
            Runnable onLeftOnTcp) {
        this.jdk = jdk;
        mappers = new MapperClient(jdk, RouteChoice.THREADS);
        this.sdp = sdp;
        this.rings = rings;
        this.notices = notices;
        this.onLeftOnTcp = onLeftOnTcp;
    }

    @Override
    public boolean asksFirst() {
        return true;
    }

    @Override
    public boolean closesDroppedSockets() {
        return true;
    }

    @Override
    public @Nullable SocketStream connect(InetSocketAddress peer, int millis, boolean isBound) {
        try {
            MapperClient.Answer answer = mappers.lookUp(peer, RouteChoice.stepMillis(millis));
            PortMapping mapping = answer.mapping();
            if (isBound && mapping.servesTcp()) {
                throw new IOException("the program has bound the socket to an address of its choice");
            }
            if (rings != null && answer.isLocal() && mapping.shmPort() != 0) {
                return connectInSharedMemory(rings, peer, millis, mapping);
            }
            return connectBySdp(peer, millis, mapping);
        } catch (IOException | RuntimeException | LinkageError e) {
            onConnectLeft(peer, reasonOf(e));
            onLeftOnTcp.run();
            return null;
        }
    }

    private static String reasonOf(Throwable failure) {
        return failure instanceof IOException ? String.valueOf(failure.getMessage()) : failure.toString();
    }

    private SocketStream connectInSharedMemory(RingStack stack, InetSocketAddress peer, int millis, PortMapping mapping)
            throws IOException {
        try {
            SocketStream stream = stack.connect(
                    new InetSocketAddress(peer.getAddress(), mapping.shmPort()), RouteChoice.stepMillis(millis));
            notices.accept("connections to " + Addresses.format(peer) + " go through shared memory");
            return stream;
        } catch (IOException e) {
            throw new IOException("the server had a full backlog, or one end could not have the shared memory", e);
        }
    }

    private SocketStream connectBySdp(InetSocketAddress peer, int millis, PortMapping mapping) throws IOException {
        if (!mapping.hasSdpAt(peer.getAddress())) {
            throw new IOException("the server has no SDP on this address");
        }
        SdpStack stack = sdp.make();
        if (stack.isIwarp() != mapping.isIwarp()) {
            throw new IOException("only one of the two ends uses iWARP");
        }
        InetSocketAddress target =
                new InetSocketAddress(peer.getAddress(), mapping.sdp().getPort());
        SocketStream stream = mapping.servesTcp() ? trySdp(stack, peer, target, millis) : stack.connect(target, millis);
        notices.accept("connections to " + Addresses.format(peer) + " go by " + nameOf(stack));
        return stream;
    }

    /** It leaves TCP half of the program's limit. */
    private SocketStream trySdp(SdpStack stack, InetSocketAddress peer, InetSocketAddress target, int millis)
            throws IOException {
        int limit = millis == 0 ? SDP_CONNECT_MILLIS : Math.clamp(millis / 2, 1, SDP_CONNECT_MILLIS);
        SocketStream stream = stack.connect(target, limit);
        try {
            stream.finishConnect(new WaitMode(true, limit, false));
            return stream;
        } catch (IOException e) {
            stream.reset();
            String reason = "SDP could not connect to its port " + target.getPort() + ": " + e.getMessage();
            if (e instanceof SocketTimeoutException) {
                mappers.avoid(peer, reason);
            }
            throw new IOException(reason, e);
        }
    }

    private static String nameOf(SdpStack stack) {
        return "SDP on " + stack.device.info().provider();
    }

    @Override
    public void onConnectLeft(InetSocketAddress peer, String reason) {
        notices.accept("connections to " + Addresses.format(peer) + " stay on TCP: " + reason);
    }

    @Override
    public void onListenerLeft(InetSocketAddress local) {
        onListenerLeft(local, "no rule covers it");
    }

    private void onListenerLeft(InetSocketAddress local, @Nullable String reason) {
        notices.accept("the server on " + Addresses.format(local) + " stays on TCP: " + reason);
    }

    @Override
    public @Nullable MovedPort listen(InetSocketAddress local, int backlog, TcpPort tcp) throws IOException {
        InetSocketAddress bound = tcp.bind(local, backlog);
        if (tcp.isShared()) {
            onListenerLeft(bound, "it has SO_REUSEPORT, and one listener would get all moved clients");
            return null;
        }
        String server = "the server on " + Addresses.format(bound);
        List<String> ways = new ArrayList<>();
        SdpListener listener = null;
        boolean isIwarp = false;
        Confirmer confirmer = new Confirmer();
        try {
            SdpStack stack = sdp.make();
            isIwarp = stack.isIwarp();
            // On iWARP, SDP's ports are TCP's, and the program has this one.
            listener = isIwarp
                    ? stack.listen(
                            new InetSocketAddress(bound.getAddress(), 0),
                            backlog,
                            request -> confirmer.admits(request.peer().address().getAddress(), bound.getAddress()))
                    : stack.listen(bound, backlog);
            ways.add(nameOf(stack) + " (port " + listener.address().getPort() + ')');
        } catch (IOException | RuntimeException | LinkageError e) {
            notices.accept(server + " has no SDP: " + reasonOf(e));
        }
        MovedPort port = new MovedPort(bound, listener);
        try {
            int shmPort = rings == null ? 0 : shareMemory(rings, port, backlog);
            if (shmPort != 0) {
                ways.addFirst("shared memory");
            } else if (listener == null) {
                return null;
            }
            InetSocketAddress sdpAddress = listener == null ? new InetSocketAddress(0) : listener.address();
            PortMapping mapping = new PortMapping(bound.getPort(), true, shmPort, sdpAddress, isIwarp);
            port.parts.add(new PortMapper(jdk, bound, mapping, confirmer)::close);
            port.serveTcp(tcp, confirmer, () -> {
                notices.accept(server + " has clients that come by plain TCP");
                onLeftOnTcp.run();
            });
        } catch (IOException e) {
            port.close();
            onListenerLeft(bound, e.getMessage());
            return null;
        }
        notices.accept(server + " takes " + String.join(", ", ways) + " and plain TCP");
        return port;
    }

    private static int shareMemory(RingStack stack, MovedPort port, int backlog) throws IOException {
        RingListener listener = stack.listen(
                port.address.getAddress(),
                backlog,
                () -> port.queued() < backlog,
                stream -> port.add(new MovedPort.Arrival.Moved(stream)));
        port.parts.add(listener::close);
        return listener.port();
    }
}
