package dev.verbena.soft.net;

import dev.verbena.spi.EventDescriptorDriver;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/** Sockets through Linux's system calls, which gather from and scatter to regions without copying or allocating. */
final class LinuxNetwork extends SocketNetwork {
    private final Arena arena = Arena.ofShared();
    final Libc libc = new Libc(arena);
    final LinuxSockets sockets = new LinuxSockets(arena, libc);
    final UdpSockets udpSockets = new UdpSockets(arena, libc, sockets);
    final Epoll epoll;

    // The control sockets use these in turn.
    final Messages controlMessage = new Messages(arena, 1);
    final MemorySegment controlBytes = arena.allocate(ControlSocket.MAX_BYTES);

    LinuxNetwork() throws IOException {
        try {
            epoll = new Epoll(arena, libc);
        } catch (IOException e) {
            arena.close();
            throw e;
        }
    }

    /** Returns what keeps this network from working here, or null. */
    static @Nullable String obstacle() {
        String architecture = System.getProperty("os.arch");
        if (!"Linux".equals(System.getProperty("os.name"))
                || !("amd64".equals(architecture) || "aarch64".equals(architecture))) {
            return "Linux on x86-64 or AArch64";
        }
        // Without the flag the JVM would print a warning, which a library has no right to cause.
        Module module = LinuxNetwork.class.getModule();
        return module.isNativeAccessEnabled()
                ? null
                : "the JVM flag --enable-native-access=" + (module.isNamed() ? module.getName() : "ALL-UNNAMED");
    }

    @Override
    public ByteStream connect(InetSocketAddress from, InetSocketAddress peer) throws IOException {
        int socket = sockets.open(from.getAddress());
        try {
            sockets.startConnect(socket, from, peer);
            return new LinuxStream(sockets, epoll, socket, peer, Epoll.OUT);
        } catch (IOException e) {
            sockets.close(socket);
            throw e;
        }
    }

    @Override
    public StreamListener listen(InetSocketAddress local, int backlog) throws IOException {
        int socket = sockets.open(local.getAddress());
        try {
            sockets.listen(socket, local, backlog);
            return new LinuxListener(socket);
        } catch (IOException e) {
            sockets.close(socket);
            throw e;
        }
    }

    @Override
    public DatagramPort bind(
            InetAddress host, UdpAddress local, DatagramPort.Options options, DatagramPort.Receiver receiver)
            throws IOException {
        UdpSockets.Bound bound = udpSockets.bind(host, local, options);
        try {
            return new LinuxPort(this, bound, receiver);
        } catch (IOException e) {
            sockets.close(bound.socket());
            throw e;
        }
    }

    @Override
    public ControlSocket openControlSocket(
            InetSocketAddress local, @Nullable InetSocketAddress peer, ControlSocket.Handler handler)
            throws IOException {
        return new LinuxControlSocket(this, local, peer, handler);
    }

    @Override
    public Network newSibling() throws IOException {
        return new LinuxNetwork();
    }

    @Override
    public EventDescriptorDriver openEventDescriptor() throws IOException {
        return new EventFd();
    }

    @Override
    public boolean gathers() {
        return true;
    }

    @Override
    public boolean sharesPorts() {
        return true;
    }

    @Override
    public boolean sharesMemory() {
        return true;
    }

    @Override
    public int dispatch() {
        return epoll.dispatch();
    }

    @Override
    public void idle(long nanos, boolean hasSleepers) {
        epoll.idle(nanos, hasSleepers);
    }

    @Override
    public boolean dispatchesWhileWaiting() {
        return true;
    }

    @Override
    void await(int millis) {
        epoll.await(millis);
    }

    @Override
    void interruptWait() {
        epoll.interruptWait();
    }

    @Override
    void release() {
        epoll.close();
        arena.close();
    }

    private final class LinuxListener implements StreamListener {
        private final int socket;
        private final InetSocketAddress local;
        private @Nullable Runnable onAcceptable;

        LinuxListener(int socket) throws IOException {
            this.socket = socket;
            local = sockets.localAddress(socket);
            epoll.add(socket, 0, _ -> {
                if (onAcceptable != null) {
                    onAcceptable.run();
                }
            });
        }

        @Override
        public void setHandler(@Nullable Runnable handler) {
            onAcceptable = handler;
            epoll.modify(socket, handler == null ? 0 : Epoll.IN);
        }

        @Override
        public @Nullable ByteStream accept() throws IOException {
            int accepted = sockets.accept(socket);
            if (accepted < 0) {
                return null;
            }
            try {
                return new LinuxStream(sockets, epoll, accepted, sockets.acceptedFrom(), Epoll.IN);
            } catch (IOException e) {
                sockets.close(accepted);
                throw e;
            }
        }

        @Override
        public InetSocketAddress localAddress() {
            return local;
        }

        @Override
        public void close() {
            epoll.closeDescriptor(socket);
        }
    }
}
