package dev.verbena.soft.net;

import dev.verbena.spi.EventDescriptorDriver;
import dev.verbena.spi.Scheduler;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/** A network that passes everything on to another, and lets a subclass stand between the device and each stream. */
public abstract class WrappedNetwork implements Network {
    private final Network inner;

    protected WrappedNetwork(Network inner) {
        this.inner = inner;
    }

    /** Returns what the device gets in place of a new stream, which it is connecting or has {@code accepted}. */
    protected abstract ByteStream wrap(ByteStream stream, boolean accepted) throws IOException;

    /** Returns a network that does to a sibling of the inner one what this does. */
    protected abstract Network wrapSibling(Network sibling);

    @Override
    public final Network newSibling() throws IOException {
        return wrapSibling(inner.newSibling());
    }

    @Override
    public final boolean isOrWraps(Class<? extends Network> type) {
        return type.isInstance(this) || inner.isOrWraps(type);
    }

    @Override
    public final <T extends Network> T unwrap(Class<T> type) {
        return type.isInstance(this) ? type.cast(this) : inner.unwrap(type);
    }

    @Override
    public boolean isSimulated() {
        return inner.isSimulated();
    }

    @Override
    public Scheduler scheduler() {
        return inner.scheduler();
    }

    @Override
    public RandomGenerator random() {
        return inner.random();
    }

    @Override
    public boolean owns(InetAddress address) throws IOException {
        return inner.owns(address);
    }

    @Override
    public InetAddress route(@Nullable InetAddress from, InetAddress peer) throws IOException {
        return inner.route(from, peer);
    }

    @Override
    public ByteStream connect(InetSocketAddress from, InetSocketAddress peer) throws IOException {
        return wrap(inner.connect(from, peer), false);
    }

    @Override
    public StreamListener listen(InetSocketAddress local, int backlog) throws IOException {
        StreamListener listener = inner.listen(local, backlog);
        return new StreamListener() {
            @Override
            public void setHandler(@Nullable Runnable onAcceptable) {
                listener.setHandler(onAcceptable);
            }

            @Override
            public @Nullable ByteStream accept() throws IOException {
                ByteStream stream = listener.accept();
                return stream == null ? null : wrap(stream, true);
            }

            @Override
            public InetSocketAddress localAddress() {
                return listener.localAddress();
            }

            @Override
            public void close() {
                listener.close();
            }
        };
    }

    @Override
    public DatagramPort bind(
            InetAddress host, UdpAddress local, DatagramPort.Options options, DatagramPort.Receiver receiver)
            throws IOException {
        return inner.bind(host, local, options, receiver);
    }

    @Override
    public ControlSocket openControlSocket(
            InetSocketAddress local, @Nullable InetSocketAddress peer, ControlSocket.Handler handler)
            throws IOException {
        return inner.openControlSocket(local, peer, handler);
    }

    @Override
    public KernelDevices kernelDevices() {
        return inner.kernelDevices();
    }

    @Override
    public int mtu(InetAddress local) throws IOException {
        return inner.mtu(local);
    }

    @Override
    public boolean gathers() {
        return inner.gathers();
    }

    @Override
    public boolean sharesPorts() {
        return inner.sharesPorts();
    }

    @Override
    public int dispatch() throws IOException {
        return inner.dispatch();
    }

    @Override
    public void idle(long nanos, boolean hasSleepers) {
        inner.idle(nanos, hasSleepers);
    }

    @Override
    public boolean dispatchesWhileWaiting() {
        return inner.dispatchesWhileWaiting();
    }

    @Override
    public EventDescriptorDriver openEventDescriptor() throws IOException {
        return inner.openEventDescriptor();
    }

    @Override
    public void startBackground(String name, Background device) {
        inner.startBackground(name, device);
    }

    @Override
    public void resumeBackground() {
        inner.resumeBackground();
    }

    @Override
    public void summonBackground() {
        inner.summonBackground();
    }

    @Override
    public void close() {
        inner.close();
    }
}
