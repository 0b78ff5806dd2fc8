package dev.verbena.soft.net;

import static java.util.Objects.requireNonNull;

import java.net.InetAddress;
import org.jspecify.annotations.Nullable;

/** Stands between a device and its port, in both directions. The inner port is bound with this as its receiver, and then attached. */
public abstract class WrappedPort implements DatagramPort, DatagramPort.Receiver {
    protected final Receiver receiver;
    private @Nullable DatagramPort inner;

    protected WrappedPort(Receiver receiver) {
        this.receiver = receiver;
    }

    public final void attach(DatagramPort port) {
        inner = port;
    }

    protected final DatagramPort inner() {
        return requireNonNull(inner);
    }

    @Override
    public final UdpAddress localAddress() {
        return inner().localAddress();
    }

    @Override
    public final int receiveRoom() {
        return inner().receiveRoom();
    }

    @Override
    public final void onPause() {
        receiver.onPause();
    }

    @Override
    public final void onPortUnreachable(Incoming datagram) {
        receiver.onPortUnreachable(datagram);
    }

    @Override
    public final void onReset(InetAddress peer) {
        receiver.onReset(peer);
    }
}
