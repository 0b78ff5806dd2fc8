package dev.verbena.iwarp;

import dev.verbena.Failure;
import dev.verbena.soft.Timer;
import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.SharedMemory;
import dev.verbena.soft.net.UnixSocket;
import dev.verbena.soft.shm.ShmStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.HexFormat;
import org.jspecify.annotations.Nullable;

/**
 * Moves a connection between two Verbena ends on one host to shared memory, after the MPA Reply and before the first FPDU. Used under the worker's
 * lock.
 *
 * <pre>
 * initiator                                       responder
 * binds its name for the connection
 *                       --- MPA Request ---&gt;      finds that name, and binds its own
 *                       &lt;-- MPA Reply, flag --
 * binds an inbox, named by a secret, to which only
 * the responder's name can send
 *                       --- MARK, secret --&gt;      sends a sealed memfd to the inbox
 *                       &lt;------- MARK -------
 * maps it               -------- MARK ------&gt;
 * </pre>
 *
 * <p>The names are of {@link UnixSocket}s, and any process could take one first. So a name is only a hint until its owner has said on the TCP
 * connection that it holds it. An end that cannot go on says so with another byte than {@link #MARK}: the responder with a zero, and the initiator
 * with its first FPDU, as a peer of another make would. The connection then stays on TCP.
 */
abstract class ShmHandshake implements Transport, ByteStream.Handler {
    /** No FPDU starts with this byte, since none is that long. */
    static final byte MARK = (byte) 0xFF;

    static final int SECRET_BYTES = 16;

    /** The number changes with the handshake and the layout of the memory, so that two versions that differ stay on TCP. */
    private static final String PREFIX = "verbena-shm1-";

    final IwarpQueuePair queuePair;
    final BufferedSocket wire;
    final UnixSocket unixSocket;

    @Nullable
    SharedMemory memory;

    private final Timer deadline;

    ShmHandshake(IwarpQueuePair queuePair, BufferedSocket wire, UnixSocket unixSocket, Failure onTimeout) {
        this.queuePair = queuePair;
        this.wire = wire;
        this.unixSocket = unixSocket;
        deadline = queuePair.worker.soft.newTimer(() -> {
            stop(false);
            queuePair.end(onTimeout);
        });
    }

    /** Returns whether this end's settings and sockets allow shared memory for a connection. */
    static boolean isPossible(IwarpWorker worker, ByteStream stream) {
        return worker.settings.sharedMemory()
                && worker.soft.network().sharesMemory()
                && IwarpSettings.isOnThisHost(stream);
    }

    /** Binds this end's name for a connection. Returns null if that fails. */
    static @Nullable UnixSocket bindOwnName(ByteStream stream) {
        try {
            return UnixSocket.sendOnly(nameOf(stream.localAddress(), stream.remoteAddress()));
        } catch (IOException takenOrNoDescriptor) {
            return null;
        }
    }

    static String peersName(ByteStream stream) {
        return nameOf(stream.remoteAddress(), stream.localAddress());
    }

    private static String nameOf(InetSocketAddress own, InetSocketAddress peer) {
        return PREFIX
                + hex(own.getAddress())
                + ':'
                + own.getPort()
                + '-'
                + hex(peer.getAddress())
                + ':'
                + peer.getPort();
    }

    private static String hex(InetAddress address) {
        return HexFormat.of().formatHex(address.getAddress());
    }

    static String inboxName(byte[] secret) throws IOException {
        return PREFIX + UnixSocket.nameFrom(secret);
    }

    /** Takes over the socket, and sends its backlog. */
    final void start(long deadlineNanos) {
        queuePair.attach(this);
        deadline.startAt(deadlineNanos);
        wire.stream.setHandler(this);
        onWritable();
    }

    /** Reads the peer's next step. It is called only while this end has nothing left to send. */
    abstract void receive() throws IOException;

    /** Called each time that all that was enqueued has been sent. */
    void onSent() {}

    /** Starts RDMAP on the socket, or on the memory. */
    abstract void onFinished(BufferedSocket chosen);

    @Override
    public final void onReadable() {
        try {
            if (!wire.hasBacklog()) {
                receive();
            }
        } catch (IOException ended) {
            // RDMAP meets the same end, and reports it.
            finishOnTcp();
        }
    }

    @Override
    public final void onWritable() {
        try {
            wire.drain();
        } catch (IOException ended) {
            finishOnTcp();
            return;
        }
        wire.stream.watchWritable(wire.hasBacklog());
        if (!wire.hasBacklog()) {
            onSent();
        }
    }

    final void send(byte... bytes) {
        wire.enqueue(bytes);
        onWritable();
    }

    final void finishOnTcp() {
        release();
        onFinished(wire);
    }

    final void finishOn(SharedMemory shared, boolean initiator) {
        memory = null;
        release();
        WorkerBuffers buffers = queuePair.worker.buffers;
        ShmStream stream = new ShmStream(
                queuePair.worker.soft, queuePair::count, wire.stream, shared, initiator, buffers.doorbell);
        onFinished(new BufferedSocket(stream, buffers));
    }

    private void release() {
        deadline.cancel();
        unixSocket.close();
        if (memory != null) {
            memory.close();
            memory = null;
        }
    }

    @Override
    public final void transmit() {
        // The core takes no sends before the connection is up.
    }

    @Override
    public final void stop(boolean orderly) {
        release();
        if (orderly) {
            queuePair.worker.lingering.add(wire);
        } else {
            wire.close(true);
        }
    }
}
