package dev.verbena.soft.net;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketException;
import org.jspecify.annotations.Nullable;

/** Sockets through Linux's system calls, which gather from and scatter to regions without copying or allocating. */
final class LinuxNetwork extends SocketNetwork {
    private final Arena arena = Arena.ofShared();
    private final LinuxSockets sockets;
    private final Epoll epoll;

    LinuxNetwork() throws IOException {
        try {
            Libc libc = new Libc(arena);
            sockets = new LinuxSockets(arena, libc);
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
    public ByteStream connect(InetAddress from, InetSocketAddress peer) throws IOException {
        int socket = sockets.open(from);
        try {
            sockets.startConnect(socket, from, peer);
            return new LinuxStream(socket, peer, Epoll.OUT);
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
    public boolean gathers() {
        return true;
    }

    @Override
    public int dispatch() {
        return epoll.dispatch();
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
    void clearInterrupt() {
        epoll.clearInterrupt();
    }

    @Override
    void release() {
        epoll.close();
        arena.close();
    }

    /**
     * Reads and writes do without {@code errno}, and take a failure to mean "not now". If it meant more, epoll says that
     * the socket is broken, or calls it ready and the call fails again. Only then is the error asked for.
     */
    private final class LinuxStream implements ByteStream {
        private final InetSocketAddress local;
        private final InetSocketAddress remote;
        private @Nullable Handler handler;
        private int interest;
        private boolean broken;
        private int failedReads;
        private int failedWrites;

        /** -1 once closed, so that a late call cannot reach a descriptor that has been reused. */
        private int socket;

        LinuxStream(int socket, InetSocketAddress remote, int interest) throws IOException {
            this.socket = socket;
            this.remote = remote;
            this.interest = interest;
            local = sockets.localAddress(socket);
            sockets.tuneFor(socket, remote.getAddress());
            epoll.add(socket, interest, this::onReady);
        }

        private void onReady(int events) {
            broken = (events & Epoll.ERROR_OR_HANG_UP) != 0;
            int ready = broken ? interest : events;
            if ((ready & Epoll.OUT) != 0) {
                requireNonNull(handler).onWritable();
            }
            if ((ready & Epoll.IN) != 0 && socket >= 0) {
                requireNonNull(handler).onReadable();
            }
        }

        @Override
        public void setHandler(Handler handler) {
            this.handler = handler;
        }

        @Override
        public void watchWritable(boolean watch) {
            int wanted = Epoll.IN | (watch ? Epoll.OUT : 0);
            if (wanted != interest && socket >= 0) {
                interest = wanted;
                epoll.modify(socket, wanted);
            }
        }

        @Override
        public boolean finishConnect() throws IOException {
            return sockets.finishConnect(socket, remote);
        }

        @Override
        public int read(IoVector into) throws IOException {
            boolean withErrno = broken || failedReads > 1;
            int result = sockets.read(socket, into, withErrno);
            if (result == 0 && broken && failedReads > 0) {
                // The kernel tells of a reset once, and then of an end.
                throw new SocketException("Connection reset");
            }
            failedReads = result < 0 ? failedReads + 1 : 0;
            return result == 0 ? -1 : withErrno ? sockets.bytesMoved(result) : Math.max(0, result);
        }

        @Override
        public int write(IoVector from) throws IOException {
            boolean withErrno = broken || failedWrites > 1;
            int result = sockets.write(socket, from, withErrno);
            failedWrites = result < 0 ? failedWrites + 1 : 0;
            return withErrno ? sockets.bytesMoved(result) : Math.max(0, result);
        }

        @Override
        public int unacknowledgedBytes() {
            return sockets.unacknowledgedBytes(socket);
        }

        @Override
        public void shutdownOutput() throws IOException {
            sockets.shutdownOutput(socket);
        }

        @Override
        public InetSocketAddress localAddress() {
            return local;
        }

        @Override
        public InetSocketAddress remoteAddress() {
            return remote;
        }

        @Override
        public void close(boolean reset) {
            if (socket >= 0) {
                if (reset) {
                    sockets.resetOnClose(socket);
                }
                epoll.closeDescriptor(socket);
                socket = -1;
            }
        }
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
                return new LinuxStream(accepted, sockets.acceptedFrom(), Epoll.IN);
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
