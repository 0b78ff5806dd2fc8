package dev.verbena.sdp.jdk;

import dev.verbena.Addresses;
import dev.verbena.common.Log;
import dev.verbena.sdp.mapper.Confirmer;
import dev.verbena.sdp.mapper.MapperClient;
import dev.verbena.sdp.mapper.PortMapper;
import dev.verbena.sdp.mapper.PortMapping;
import dev.verbena.sdp.stream.SdpListener;
import dev.verbena.sdp.stream.SdpStack;
import dev.verbena.sdp.stream.SocketStream;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetSocketAddress;
import java.nio.channels.spi.SelectorProvider;

/** SDP on one device, and nothing else. It uses port mappers only to meet the programs of the agent. Thread-safe. */
public final class SdpRoutes implements Routes {
    private final SdpStack stack;
    private final SelectorProvider jdk;
    private final MapperClient mappers;

    /** {@code jdk} is the JDK's own provider. */
    public SdpRoutes(SdpStack stack, SelectorProvider jdk) {
        this.stack = stack;
        this.jdk = jdk;
        mappers = new MapperClient(jdk, RouteChoice.THREADS);
    }

    /** On iWARP, SDP's ports are TCP's, so a server that serves both has another port for SDP. */
    @Override
    public boolean asksFirst() {
        return stack.isIwarp() && !stack.device.isSimulated();
    }

    @Override
    public SocketStream connect(InetSocketAddress peer, int millis, boolean isBound) throws IOException {
        return stack.connect(asksFirst() ? mapped(peer, millis) : peer, millis);
    }

    private InetSocketAddress mapped(InetSocketAddress peer, int millis) throws ConnectException {
        PortMapping mapping;
        try {
            mapping = mappers.lookUp(peer, RouteChoice.stepMillis(millis)).mapping();
        } catch (IOException hasNoMapper) {
            return peer;
        }
        if (!mapping.servesTcp()) {
            return peer;
        }
        if (!mapping.isIwarp() || !mapping.hasSdpAt(peer.getAddress())) {
            throw new ConnectException("Connection refused (the server has no SDP on iWARP)");
        }
        return new InetSocketAddress(peer.getAddress(), mapping.sdp().getPort());
    }

    @Override
    public MovedPort listen(InetSocketAddress local, int backlog, TcpPort tcp) throws IOException {
        SdpListener listener = stack.listen(local, backlog);
        if (!stack.device.isSimulated()) {
            announce(listener);
        }
        return new MovedPort(listener.address(), listener);
    }

    private void announce(SdpListener listener) {
        InetSocketAddress address = listener.address();
        try {
            PortMapper mapper = new PortMapper(
                    jdk,
                    address,
                    new PortMapping(address.getPort(), false, 0, address, stack.isIwarp()),
                    new Confirmer());
            // The listener also closes with its device.
            Runnable follow = () -> {
                if (listener.isClosed()) {
                    mapper.close();
                }
            };
            listener.watchers.add(follow);
            follow.run();
        } catch (IOException e) {
            Log.info("clients under the agent cannot find " + Addresses.format(address) + ": " + e.getMessage());
        }
    }
}
