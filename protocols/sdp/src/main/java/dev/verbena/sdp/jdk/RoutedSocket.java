package dev.verbena.sdp.jdk;

import dev.verbena.common.Closer;
import dev.verbena.sdp.stream.SocketStream;
import dev.verbena.sdp.stream.WaitMode;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.io.OutputStream;
import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.SocketException;
import java.net.SocketImpl;
import java.net.SocketOption;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/** The {@code SocketImpl} of a {@link Socket} that is moved or uses TCP, as the rules say. */
class RoutedSocket extends SocketImpl {
    private final Router router;
    private final Proxies proxies;
    private volatile Socket tcp;
    private volatile @Nullable SocketStream stream;
    private volatile @Nullable RouteChoice choice;

    /** As in the JDK, a socket that has read its end returns that for ever, even once it is closed. */
    private volatile boolean hasReadEnd;

    /** A byte that was read from {@link #tcp} before the program accepted it, or -1. */
    private final AtomicInteger firstByte = new AtomicInteger(-1);

    RoutedSocket(Router router) throws IOException {
        this(router, router.sockets().make(), Proxies.NONE);
    }

    RoutedSocket(Router router, Socket tcp, Proxies proxies) {
        this.router = router;
        this.tcp = tcp;
        this.proxies = proxies;
    }

    Socket toSocket() throws SocketException {
        return new Socket(this) {};
    }

    /** Returns the stream that this socket's options are for. */
    @Nullable
    SocketStream stream() {
        return stream;
    }

    static void onOptionSet(@Nullable SocketStream stream, Socket keeper) {
        if (stream != null) {
            stream.useOptionsOf(keeper);
        }
    }

    void adopt(Socket accepted, int alreadyRead) throws IOException {
        tcp.close();
        firstByte.set(alreadyRead);
        tcp = accepted;
        note((InetSocketAddress) accepted.getLocalSocketAddress(), (InetSocketAddress)
                accepted.getRemoteSocketAddress());
    }

    void adopt(SocketStream accepted, int serverPort) throws SocketException {
        takeDescriptor();
        use(accepted);
        note(accepted.localAddress(), accepted.peerAddress());
        localport = serverPort;
    }

    /** The JDK's socket gets its descriptor with the first use of an option. If there is none to be had, the connect or accept must fail, and no later read. */
    private void takeDescriptor() throws SocketException {
        var _ = openTcp().getSoTimeout();
    }

    private void use(SocketStream moved) {
        stream = moved.useOptionsOf(tcp);
        if (router.routes().closesDroppedSockets()) {
            DroppedSockets.watch(this, moved);
        }
    }

    private void note(InetSocketAddress local, InetSocketAddress peer) {
        localport = local.getPort();
        address = peer.getAddress();
        port = peer.getPort();
    }

    @Override
    protected void create(boolean isStream) {}

    @Override
    protected void connect(String host, int port) throws IOException {
        connect(new InetSocketAddress(host, port), 0);
    }

    @Override
    protected void connect(InetAddress host, int port) throws IOException {
        connect(new InetSocketAddress(host, port), 0);
    }

    @Override
    protected void connect(SocketAddress peer, int millis) throws IOException {
        InetSocketAddress target = (InetSocketAddress) peer;
        int millisLeft = millis;
        if (router.admitsConnect(target)) {
            if (proxies.keepsTcp(target)) {
                router.routes().onConnectLeft(target, "the socket uses a proxy");
            } else {
                RouteChoice started = new RouteChoice(router.routes(), target, millis);
                connectMoved(started, millis);
                millisLeft = started.millisLeft();
            }
        }
        SocketStream moved = stream;
        if (moved == null) {
            tcp.connect(target, millisLeft);
        }
        note(moved == null ? (InetSocketAddress) tcp.getLocalSocketAddress() : moved.localAddress(), target);
    }

    /** Leaves {@link #stream} null if the choice is TCP. */
    private void connectMoved(RouteChoice started, int millis) throws IOException {
        choice = started;
        takeDescriptor();
        started.start(tcp.isBound(), this::onChosen);
        try {
            started.await(WaitMode.onASocket(millis));
            SocketStream connecting = stream;
            if (connecting != null) {
                connecting.finishConnect(WaitMode.onASocket(started.millisLeft()));
            }
        } catch (IOException e) {
            // A stream that comes too late must find the socket closed.
            close();
            throw e instanceof InterruptedIOException && !(e instanceof SocketTimeoutException)
                    ? new SocketException("Closed by interrupt")
                    : e;
        } finally {
            choice = null;
        }
    }

    private boolean onChosen(@Nullable SocketStream chosen) {
        if (chosen != null) {
            use(chosen);
            if (tcp.isClosed()) {
                chosen.reset();
            }
        }
        return false;
    }

    @Override
    protected void bind(InetAddress host, int port) throws IOException {
        tcp.bind(new InetSocketAddress(host, port));
        localport = tcp.getLocalPort();
    }

    @Override
    protected void listen(int backlog) throws SocketException {
        throw new SocketException("Not a server socket");
    }

    @Override
    protected void accept(SocketImpl socket) throws SocketException {
        throw new SocketException("Not a server socket");
    }

    @Override
    protected InputStream getInputStream() throws IOException {
        SocketStream current = stream;
        if (current != null) {
            return SocketStreams.input(into -> read(current, into), this::available, this::close);
        }
        InputStream in = tcp.getInputStream();
        return SocketStreams.input(into -> readTcp(in, into), () -> in.available() + bytesHeld(), this::close);
    }

    private int bytesHeld() {
        return firstByte.get() < 0 ? 0 : 1;
    }

    private int readTcp(InputStream in, ByteBuffer into) throws IOException {
        int first = bytesHeld() == 0 ? -1 : firstByte.getAndSet(-1);
        if (first < 0 || tcp.isClosed()) {
            return Router.interruptibly(tcp::isClosed, () -> SocketStreams.read(in, into));
        }
        into.put((byte) first);
        // A short write arrives in one read, as it would have.
        return 1 + (into.hasRemaining() && in.available() > 0 ? SocketStreams.read(in, into) : 0);
    }

    private int read(SocketStream current, ByteBuffer into) throws IOException {
        int count = hasReadEnd
                ? -1
                : current.read(into, WaitMode.onASocket(openTcp().getSoTimeout()));
        if (count < 0) {
            hasReadEnd = true;
        }
        return count;
    }

    private Socket openTcp() throws SocketException {
        if (tcp.isClosed()) {
            throw new SocketException("Socket closed");
        }
        return tcp;
    }

    @Override
    protected OutputStream getOutputStream() throws IOException {
        SocketStream current = stream;
        if (current != null) {
            return SocketStreams.output(from -> write(current, from), this::close);
        }
        OutputStream out = tcp.getOutputStream();
        return SocketStreams.output(
                from -> Router.interruptibly(tcp::isClosed, () -> SocketStreams.write(out, from)), this::close);
    }

    private int write(SocketStream current, ByteBuffer from) throws IOException {
        Socket open = openTcp();
        try {
            return current.write(from, WaitMode.onASocket(0));
        } catch (IOException e) {
            if (e instanceof InterruptedIOException || open.isClosed()) {
                current.onWriteCutShort();
            }
            throw e;
        } finally {
            Reference.reachabilityFence(this);
        }
    }

    @Override
    protected int available() throws IOException {
        SocketStream current = stream;
        Socket open = openTcp();
        return current == null ? open.getInputStream().available() + bytesHeld() : current.available();
    }

    @Override
    protected void shutdownInput() throws IOException {
        SocketStream current = stream;
        if (current == null) {
            tcp.shutdownInput();
            firstByte.set(-1);
        } else {
            current.shutdownInput();
        }
    }

    @Override
    protected void shutdownOutput() throws IOException {
        SocketStream current = stream;
        if (current == null) {
            tcp.shutdownOutput();
        } else {
            current.shutdownOutput();
        }
    }

    @Override
    protected synchronized void close() throws IOException {
        int linger = SocketStream.lingerOf(tcp);
        tcp.close();
        Optional.ofNullable(choice).ifPresent(RouteChoice::cancel);
        SocketStream current = stream;
        if (current != null) {
            current.close(linger, true);
        }
    }

    @Override
    protected boolean supportsUrgentData() {
        return stream == null;
    }

    @Override
    protected void sendUrgentData(int data) throws IOException {
        tcp.sendUrgentData(data);
    }

    @Override
    protected <T> void setOption(SocketOption<T> name, T value) throws IOException {
        tcp.setOption(name, value);
        onOptionSet(stream(), tcp);
    }

    @Override
    protected <T> T getOption(SocketOption<T> name) throws IOException {
        return tcp.getOption(name);
    }

    @Override
    protected Set<SocketOption<?>> supportedOptions() {
        return tcp.supportedOptions();
    }

    @Override
    public void setOption(int id, Object value) throws SocketException {
        switch (id) {
            case TCP_NODELAY -> tcp.setTcpNoDelay((Boolean) value);
            case SO_LINGER -> tcp.setSoLinger(value instanceof Integer, value instanceof Integer seconds ? seconds : 0);
            case SO_OOBINLINE -> tcp.setOOBInline((Boolean) value);
            case SO_TIMEOUT -> tcp.setSoTimeout((Integer) value);
            case SO_SNDBUF -> tcp.setSendBufferSize((Integer) value);
            case SO_RCVBUF -> tcp.setReceiveBufferSize((Integer) value);
            case SO_KEEPALIVE -> tcp.setKeepAlive((Boolean) value);
            case IP_TOS -> tcp.setTrafficClass((Integer) value);
            case SO_REUSEADDR -> tcp.setReuseAddress((Boolean) value);
            default -> throw new SocketException("Unknown option " + id);
        }
        onOptionSet(stream(), tcp);
    }

    @Override
    public Object getOption(int id) throws SocketException {
        SocketStream current = stream;
        return switch (id) {
            case TCP_NODELAY -> tcp.getTcpNoDelay();
            case SO_LINGER -> tcp.getSoLinger() < 0 ? (Object) false : (Object) tcp.getSoLinger();
            case SO_OOBINLINE -> tcp.getOOBInline();
            case SO_TIMEOUT -> tcp.getSoTimeout();
            case SO_SNDBUF -> tcp.getSendBufferSize();
            case SO_RCVBUF -> tcp.getReceiveBufferSize();
            case SO_KEEPALIVE -> tcp.getKeepAlive();
            case IP_TOS -> tcp.getTrafficClass();
            case SO_REUSEADDR -> tcp.getReuseAddress();
            case SO_BINDADDR ->
                current == null || tcp.isClosed()
                        ? tcp.getLocalAddress()
                        : current.localAddress().getAddress();
            default -> throw new SocketException("Unknown option " + id);
        };
    }

    /** A class of its own, so that its thread starts only with the first socket that needs it. */
    private static final class DroppedSockets {
        private static final Cleaner CLEANER = Cleaner.create();

        static void watch(RoutedSocket socket, SocketStream stream) {
            CLEANER.register(socket, () -> Closer.closeOrWarn(() -> stream.close(-1, false)));
        }
    }
}
