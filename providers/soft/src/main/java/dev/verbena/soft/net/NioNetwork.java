package dev.verbena.soft.net;

import java.io.Closeable;
import java.io.IOException;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketException;
import java.net.StandardSocketOptions;
import java.nio.channels.ByteChannel;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.ArrayDeque;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import jdk.net.ExtendedSocketOptions;
import org.jspecify.annotations.Nullable;

/** Sockets through NIO, which work everywhere and need no JVM flag. */
final class NioNetwork extends SocketNetwork {
    private static final int BUDGET = 64;

    /** TCP's header, with the timestamps that are on almost everywhere. */
    private static final int TCP_HEADER_BYTES = 32;

    /** What every IPv4 host must take (RFC 9293, 3.7.1). */
    private static final int LEAST_SEGMENT_BYTES = 536;

    private final Selector selector = Selector.open();

    /** Handlers run outside the selector's lock, since they may close channels. */
    private final ArrayDeque<SelectionKey> ready = new ArrayDeque<>();

    private final Consumer<SelectionKey> collect = ready::add;

    /** Keeps a closing listener's selection from using up a wake-up that is meant for the background thread. */
    private final ReentrantLock waiting = new ReentrantLock();

    NioNetwork() throws IOException {}

    @Override
    public ByteStream connect(InetSocketAddress from, InetSocketAddress peer) throws IOException {
        SocketChannel channel = SocketChannel.open(familyOf(from.getAddress()));
        try {
            configure(channel);
            channel.bind(from);
            // A connection that is made at once never becomes connectable, only writable.
            return new NioStream(
                    channel, peer, channel.connect(peer) ? SelectionKey.OP_WRITE : SelectionKey.OP_CONNECT);
        } catch (IOException e) {
            channel.close();
            throw e;
        }
    }

    @Override
    public StreamListener listen(InetSocketAddress local, int backlog) throws IOException {
        ServerSocketChannel channel;
        try {
            channel = ServerSocketChannel.open(familyOf(local.getAddress()));
        } catch (UnsupportedOperationException e) {
            throw new SocketException("this machine has no IPv6", e);
        }
        try {
            channel.configureBlocking(false);
            channel.bind(local, backlog);
            return new NioListener(channel);
        } catch (IOException e) {
            channel.close();
            throw e;
        }
    }

    @Override
    public DatagramPort bind(
            InetAddress host, UdpAddress local, DatagramPort.Options options, DatagramPort.Receiver receiver)
            throws IOException {
        NioPort port = new NioPort(host, local, receiver, this::releasePorts);
        watch(port.channel.register(selector, 0, (Runnable) port::onReadable), SelectionKey.OP_READ);
        return port;
    }

    @Override
    public ControlSocket openControlSocket(
            InetSocketAddress local, @Nullable InetSocketAddress peer, ControlSocket.Handler handler)
            throws IOException {
        // Nobody waits for a port that was picked at random, so the next selection can free it.
        Runnable onClose = local.getPort() == 0 ? selector::wakeup : this::releasePorts;
        NioControlSocket socket = new NioControlSocket(local, peer, handler, onClose);
        watch(socket.channel.register(selector, 0, (Runnable) socket::onReadable), SelectionKey.OP_READ);
        return socket;
    }

    /** A registered channel that is closed keeps its port until the next selection, so this makes one. */
    private void releasePorts() {
        selector.wakeup();
        waiting.lock();
        try {
            selector.selectNow(_ -> {});
        } catch (IOException ignored) {
            // The port is then freed with the selector.
        } finally {
            selector.wakeup();
            waiting.unlock();
        }
    }

    private static void configure(SocketChannel channel) throws IOException {
        channel.configureBlocking(false);
        channel.setOption(StandardSocketOptions.TCP_NODELAY, true);
        channel.setOption(StandardSocketOptions.SO_KEEPALIVE, true);
        resetOnClose(channel, true);
        if (channel.supportedOptions().contains(ExtendedSocketOptions.TCP_KEEPIDLE)) {
            channel.setOption(ExtendedSocketOptions.TCP_KEEPIDLE, KEEPALIVE_IDLE_SECONDS);
            channel.setOption(ExtendedSocketOptions.TCP_KEEPINTERVAL, KEEPALIVE_INTERVAL_SECONDS);
            channel.setOption(ExtendedSocketOptions.TCP_KEEPCOUNT, KEEPALIVE_PROBES);
        }
    }

    /** This also decides what the system does when the process ends. */
    private static void resetOnClose(SocketChannel channel, boolean reset) throws IOException {
        channel.setOption(StandardSocketOptions.SO_LINGER, reset ? 0 : -1);
    }

    @Override
    public Network newSibling() throws IOException {
        return new NioNetwork();
    }

    @Override
    public boolean gathers() {
        return false;
    }

    @Override
    public int dispatch() throws IOException {
        if (ready.isEmpty()) {
            selector.selectNow(collect);
        }
        int count = 0;
        for (SelectionKey key; count < BUDGET && (key = ready.poll()) != null; count++) {
            if (key.isValid()) {
                ((Runnable) key.attachment()).run();
            }
        }
        return count;
    }

    @Override
    void await(int millis) throws IOException {
        waiting.lock();
        try {
            if (ready.isEmpty()) {
                selector.select(_ -> {}, millis);
            }
        } finally {
            waiting.unlock();
        }
    }

    @Override
    void interruptWait() {
        selector.wakeup();
    }

    @Override
    void release() {
        selector.keys().forEach(key -> closeQuietly(key.channel()));
        closeQuietly(selector);
    }

    static void closeQuietly(Closeable closeable) {
        try {
            closeable.close();
        } catch (IOException ignored) {
            // The descriptor is gone either way.
        }
    }

    /** A selector sees a change only when it next selects. */
    private static void watch(SelectionKey key, int operations) {
        if (key.isValid() && key.interestOps() != operations) {
            key.interestOps(operations);
            key.selector().wakeup();
        }
    }

    private final class NioStream implements ByteStream {
        private final SocketChannel channel;
        private final InetSocketAddress local;
        private final InetSocketAddress remote;
        private SelectionKey key;
        private int segmentBytes;

        NioStream(SocketChannel channel, InetSocketAddress remote, int operations) throws IOException {
            this.channel = channel;
            this.remote = remote;
            local = (InetSocketAddress) channel.getLocalAddress();
            key = channel.register(selector, 0);
            watch(key, operations);
        }

        @Override
        public void setHandler(Handler handler) {
            key.attach((Runnable) () -> {
                int operations = key.readyOps();
                if ((operations & (SelectionKey.OP_WRITE | SelectionKey.OP_CONNECT)) != 0) {
                    handler.onWritable();
                }
                if ((operations & SelectionKey.OP_READ) != 0 && key.isValid()) {
                    handler.onReadable();
                }
            });
        }

        @Override
        public void watchWritable(boolean watch) {
            watch(key, SelectionKey.OP_READ | (watch ? SelectionKey.OP_WRITE : 0));
        }

        @Override
        public boolean finishConnect() throws IOException {
            return channel.finishConnect();
        }

        @Override
        public int read(IoVector into) throws IOException {
            return channel.read(into.stagingView((int) into.offset(0), into.length()));
        }

        @Override
        public int write(IoVector from) throws IOException {
            return channel.write(from.stagingView((int) from.offset(0), from.length()));
        }

        @Override
        public int segmentBytes() {
            // NIO does not show the segment size, so the interface's MTU stands in for it (RFC 5044, 5.1).
            if (segmentBytes == 0) {
                try {
                    int ipHeader = local.getAddress() instanceof Inet6Address ? 40 : 20;
                    segmentBytes = Math.max(LEAST_SEGMENT_BYTES, mtu(local.getAddress()) - ipHeader - TCP_HEADER_BYTES);
                } catch (IOException unknown) {
                    segmentBytes = LEAST_SEGMENT_BYTES;
                }
            }
            return segmentBytes;
        }

        @Override
        public ByteChannel detach() throws IOException {
            resetOnClose(channel, false);
            key.cancel();
            key.selector().wakeup();
            channel.configureBlocking(true);
            return channel;
        }

        @Override
        public void leave() {
            // The key may still be among the ready ones.
            key.attach((Runnable) () -> {});
            watch(key, 0);
        }

        @Override
        public void join(Network target) throws IOException {
            Selector next = target.unwrap(NioNetwork.class).selector;
            if (!next.equals(key.selector())) {
                // Until the old selector has dropped its key, closing the channel would not close the socket.
                key.cancel();
                key.selector().wakeup();
                key = channel.register(next, 0);
            }
            watch(key, SelectionKey.OP_READ);
        }

        @Override
        public void shutdownOutput() throws IOException {
            resetOnClose(channel, false);
            channel.shutdownOutput();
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
            if (channel.isOpen()) {
                try {
                    resetOnClose(channel, reset);
                } catch (IOException ignored) {
                    // The connection is broken already.
                }
            }
            closeQuietly(channel);
            key.selector().wakeup();
        }
    }

    private final class NioListener implements StreamListener {
        private final ServerSocketChannel channel;
        private final SelectionKey key;
        private final InetSocketAddress local;

        NioListener(ServerSocketChannel channel) throws IOException {
            this.channel = channel;
            local = (InetSocketAddress) channel.getLocalAddress();
            key = channel.register(selector, 0);
        }

        @Override
        public void setHandler(@Nullable Runnable onAcceptable) {
            if (onAcceptable != null) {
                key.attach(onAcceptable);
            }
            watch(key, onAcceptable == null ? 0 : SelectionKey.OP_ACCEPT);
        }

        @Override
        public @Nullable ByteStream accept() throws IOException {
            SocketChannel accepted = channel.accept();
            if (accepted == null) {
                return null;
            }
            try {
                configure(accepted);
                return new NioStream(accepted, (InetSocketAddress) accepted.getRemoteAddress(), SelectionKey.OP_READ);
            } catch (IOException goneAlready) {
                accepted.close();
                return null;
            }
        }

        @Override
        public InetSocketAddress localAddress() {
            return local;
        }

        @Override
        public void close() {
            closeQuietly(channel);
            releasePorts();
        }
    }
}
