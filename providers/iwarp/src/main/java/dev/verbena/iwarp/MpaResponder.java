package dev.verbena.iwarp;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.util.Objects.requireNonNull;

import dev.verbena.ConnectParameters;
import dev.verbena.Failure;
import dev.verbena.Origin;
import dev.verbena.PeerInfo;
import dev.verbena.PlainStream;
import dev.verbena.Reason;
import dev.verbena.soft.Counter;
import dev.verbena.soft.Timer;
import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.IoVector;
import dev.verbena.soft.net.UnixSocket;
import dev.verbena.spi.ConnectRequestDriver;
import dev.verbena.spi.QueuePairDriver;
import java.io.IOException;
import java.util.function.BiConsumer;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The passive side of start-up: reads the MPA Request, and sends the application's answer (RFC 5044, 7.1.2). The first worker's lock guards
 * it, until it is accepted and its socket moves to the queue pair's worker.
 */
final class MpaResponder implements ConnectRequestDriver, ByteStream.Handler {
    private final IwarpDevice device;
    private final IwarpAcceptor acceptor;
    private final BufferedSocket wire;
    private final MpaReader reader = new MpaReader(false);
    private final Timer deadline;
    private volatile @Nullable MpaFrame request;

    /** Why the request is no longer pending. */
    private volatile @Nullable String over;

    MpaResponder(IwarpDevice device, IwarpAcceptor acceptor, ByteStream stream) {
        this.device = device;
        this.acceptor = acceptor;
        wire = new BufferedSocket(stream, device.first.buffers);
        deadline = device.firstWorker().newTimer(this::onDeadline);
    }

    void start() {
        wire.stream.setHandler(this);
        deadline.start(device.settings.handshakeLimit());
        onReadable();
    }

    @Override
    public void onReadable() {
        try {
            if (request == null) {
                readRequest();
                return;
            }
            // An initiator sends nothing until it has the reply.
            IoVector in = device.first.buffers.in;
            in.clear();
            in.stage(1);
            int read = wire.stream.read(in);
            if (read != 0) {
                drop(read < 0 ? "the peer gave up" : "the peer sent data before it had the reply");
            }
        } catch (IOException e) {
            Consumer<PlainStream> taker = acceptor.plainStreams;
            if (taker != null && request == null && reader.isForeign()) {
                handOver(taker);
            } else {
                drop("the peer gave up");
            }
        }
    }

    private void handOver(Consumer<PlainStream> taker) {
        ByteStream stream = wire.stream;
        try {
            PlainStream plain = new PlainStream(
                    stream.detach(), reader.bytesSoFar(), stream.localAddress(), stream.remoteAddress());
            conclude("it is not iWARP");
            taker.accept(plain);
        } catch (IOException e) {
            drop("the peer gave up");
        }
    }

    private void readRequest() throws IOException {
        MpaFrame frame = reader.read(wire);
        if (frame == null) {
            return;
        }
        request = frame;
        if (frame.markers()) {
            refuse("this device does not send MPA markers");
        } else {
            deadline.start(device.settings.handshakeLimit());
            acceptor.offer(this);
        }
    }

    @Override
    public void onWritable() {
        // Nothing is written before the socket is handed on.
    }

    private void onDeadline() {
        if (request == null) {
            drop("the request did not come in time");
        } else {
            refuse("the application did not answer the request in time");
        }
    }

    void drop(String why) {
        device.count(Counter.DROPPED_HANDSHAKES, 1);
        conclude(why);
        wire.close(false);
    }

    void refuse(String why) {
        device.count(Counter.DROPPED_REQUESTS, 1);
        sendRejection(why, why.getBytes(US_ASCII));
    }

    private void sendRejection(String why, byte[] privateData) {
        conclude(why);
        MpaFrame frame = requireNonNull(request);
        MpaParameters negotiated = MpaParameters.asResponder(
                device.settings, device.settings.wantsCrc(wire.stream), ConnectParameters.defaults(), frame);
        wire.enqueue(negotiated.replyTo(frame, true, privateData).encode());
        device.rejected.add(wire);
    }

    private void conclude(String why) {
        over = why;
        deadline.cancel();
        acceptor.forget(this);
    }

    @Override
    public PeerInfo peer() {
        MpaFrame frame = requireNonNull(request);
        MpaFrame.Enhanced offer = frame.enhanced();
        int most = IwarpDevice.MAX_READ_DEPTH;
        return new PeerInfo(
                wire.stream.localAddress(),
                wire.stream.remoteAddress(),
                frame.privateData(),
                offer == null ? most : Math.min(offer.ord(), most),
                offer == null ? most : Math.min(offer.ird(), most));
    }

    @Override
    public Origin origin() {
        return device.network().isSimulated() ? new Origin.Simulation() : new Origin.TcpSocket();
    }

    @Override
    public boolean pinOrigin(BooleanSupplier isUnchanged) {
        device.firstWorker().locked(() -> {
            if (over == null) {
                // The read finds a reset or a FIN that the device has not yet polled.
                onReadable();
            }
        });
        return isPending();
    }

    @Override
    public boolean isPending() {
        return over == null;
    }

    @Override
    public void accept(QueuePairDriver driver, ConnectParameters parameters) {
        IwarpQueuePair queuePair = (IwarpQueuePair) driver;
        queuePair.worker.soft.locked(() -> {
            if (queuePair.worker.lingering.isFull()) {
                queuePair.end(LingeringSockets.FULL);
            }
        });
        // The two locks are taken one after the other, so that no order between workers is needed.
        boolean isTaken = device.firstWorker().call(() -> take(queuePair));
        queuePair.worker.soft.locked(() -> {
            if (isTaken) {
                reply(queuePair, parameters);
            } else {
                queuePair.end(new Failure(Reason.CONNECTION_LOST, requireNonNull(over)));
            }
        });
    }

    /** Takes the socket from the first worker. Returns false if the request is over. */
    private boolean take(IwarpQueuePair queuePair) {
        if (over != null) {
            return false;
        }
        if (queuePair.hasEnded()) {
            refuse("the queue pair has failed");
            return false;
        }
        conclude("accepted");
        wire.stream.leave();
        return true;
    }

    private void reply(IwarpQueuePair queuePair, ConnectParameters parameters) {
        IwarpWorker worker = queuePair.worker;
        ByteStream stream = wire.stream;
        try {
            stream.join(worker.soft.network());
        } catch (IOException e) {
            queuePair.end(IwarpDevice.outOfResources("accept", e).failure());
        }
        if (queuePair.hasEnded()) {
            stream.close(true);
            return;
        }
        MpaFrame frame = requireNonNull(request);
        MpaParameters negotiated =
                MpaParameters.asResponder(worker.settings, worker.settings.wantsCrc(stream), parameters, frame);
        BufferedSocket moved = new BufferedSocket(stream, worker.buffers);
        UnixSocket ownName = ShmResponder.offer(worker, stream, negotiated);
        moved.enqueue(negotiated
                .replyTo(frame, false, parameters.privateData())
                .offeringSharedMemory(ownName != null)
                .encode());
        BiConsumer<BufferedSocket, byte[]> next = (chosen, alreadyRead) -> RdmapStream.asResponder(
                queuePair, chosen, alreadyRead, negotiated, frame.privateData(), parameters.timeout());
        if (ownName == null) {
            next.accept(moved, new byte[0]);
        } else {
            new ShmResponder(queuePair, moved, ownName, parameters.timeout(), next)
                    .start(worker.soft.now() + parameters.timeout().toNanos());
        }
    }

    @Override
    public void reject(byte[] privateData) {
        device.firstWorker().locked(() -> {
            if (over == null) {
                sendRejection("rejected", privateData);
            }
        });
    }
}
