package dev.verbena.soft.net;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.SocketException;
import java.nio.channels.ByteChannel;
import org.jspecify.annotations.Nullable;

/**
 * Reads and writes do without {@code errno}, and take a failure to mean "not now". If it meant more, epoll says that
 * the socket is broken, or calls it ready and the call fails again. Only then is the error asked for.
 */
final class LinuxStream implements ByteStream, Epoll.Probe {

    private final InetSocketAddress local;
    private final InetSocketAddress remote;
    private LinuxSockets sockets;
    private Epoll epoll;
    private @Nullable Handler handler;
    private int interest;
    private boolean broken;
    private boolean outputShut;
    private boolean alignsWrites;
    private boolean probing;
    private boolean found;
    private int failedReads;
    private int failedWrites;

    /** -1 once closed, so that a late call cannot reach a descriptor that has been reused. */
    private int socket;

    LinuxStream(LinuxSockets sockets, Epoll epoll, int socket, InetSocketAddress remote, int interest)
            throws IOException {
        this.sockets = sockets;
        this.epoll = epoll;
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
            if (interest == Epoll.IN && !broken) {
                epoll.onReadable(socket, this);
            }
            requireNonNull(handler).onReadable();
        }
    }

    @Override
    public boolean probe() {
        probing = true;
        found = false;
        requireNonNull(handler).onReadable();
        probing = false;
        return found;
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
        boolean withErrno = broken || outputShut || (failedReads > 1 && !probing);
        int result = sockets.read(socket, into, withErrno);
        if (result == 0 && broken && failedReads > 0 && !outputShut) {
            // The kernel tells of a reset once, and then of an end. Once both sides have shut down, a hang-up is
            // orderly.
            throw new SocketException("Connection reset");
        }
        found |= result >= 0;
        failedReads = result >= 0 ? 0 : probing ? 1 : failedReads + 1;
        return result == 0 ? -1 : withErrno ? sockets.bytesMoved(result) : Math.max(0, result);
    }

    @Override
    public int write(IoVector from) throws IOException {
        boolean withErrno = broken || failedWrites > 1;
        int result = sockets.write(socket, from, alignsWrites, withErrno);
        failedWrites = result < 0 ? failedWrites + 1 : 0;
        return withErrno ? sockets.bytesMoved(result) : Math.max(0, result);
    }

    @Override
    public int unacknowledgedBytes() {
        return sockets.unacknowledgedBytes(socket);
    }

    @Override
    public boolean countsUnacknowledgedBytes() {
        return socket >= 0;
    }

    @Override
    public int segmentBytes() {
        return sockets.segmentBytes(socket);
    }

    @Override
    public void alignWrites(boolean align) {
        alignsWrites = align;
    }

    @Override
    public ByteChannel detach() {
        sockets.resetOnClose(socket, false);
        epoll.remove(socket);
        ByteChannel detached = new BlockingSocket(socket);
        socket = -1;
        return detached;
    }

    @Override
    public void leave() {
        epoll.remove(socket);
    }

    @Override
    public void join(Network target) throws IOException {
        LinuxNetwork network = target.unwrap(LinuxNetwork.class);
        sockets = network.sockets;
        epoll = network.epoll;
        epoll.add(socket, interest, this::onReady);
    }

    @Override
    public void shutdownOutput() throws IOException {
        sockets.resetOnClose(socket, false);
        sockets.shutdownOutput(socket);
        outputShut = true;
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
            sockets.resetOnClose(socket, reset);
            epoll.closeDescriptor(socket);
            socket = -1;
        }
    }
}
