package dev.verbena.iwarp;

import dev.verbena.DataPath;
import dev.verbena.Failure;
import dev.verbena.PeerInfo;
import dev.verbena.Reason;
import dev.verbena.Status;
import dev.verbena.soft.Counter;
import dev.verbena.soft.LocalError;
import dev.verbena.soft.Timer;
import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.IoVector;
import dev.verbena.soft.shm.ShmStream;
import dev.verbena.spi.WorkRequest;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * An RDMAP Stream, after MPA start-up. Moves bytes between the socket and the {@link Framer} and {@link Deframer}, up to a budget in
 * each poll iteration.
 *
 * <p>Not thread-safe: this and the objects that it owns are used under the worker's lock.
 */
final class RdmapStream implements Transport, ByteStream.Handler {
    private static final int BYTES_PER_POLL = 1 << 20;
    private static final int CALLS_PER_POLL = 32;

    /**
     * A listening siw replies before it starts to watch its socket, and overlooks a quick first FPDU until more bytes
     * come. So an initiator that has heard nothing sends an empty Write after each of these pauses.
     */
    private static final List<Duration> FIRST_FPDU_PROBE_DELAYS =
            List.of(Duration.ofMillis(100), Duration.ofMillis(400), Duration.ofMillis(1500));

    private final IwarpWorker worker;
    private final IwarpQueuePair queuePair;
    private final BufferedSocket wire;
    private final MpaParameters negotiated;
    private final PeerInfo peer;
    private final OutboundReadQueue requests;
    private final Framer framer;
    private final DdpReceiver receiver;
    private final Deframer deframer;
    private final StallDetector stallDetector;

    /** Runs until the first FPDU arrives. */
    private @Nullable Timer firstFrame;

    private @Nullable IOException writeFailure;

    /** The unsent bytes of the MPA Reply, which are not counted as traffic. */
    private int replyBytesLeft;

    /** Whether each FPDU must fit a TCP segment. True until the peer says that it takes larger FPDUs. */
    private boolean fitsSegments = true;

    private Mulpdu mulpdu = Mulpdu.UNLIMITED;
    private boolean offeredLargeFpdus;
    private Duration lingerLimit;
    private @Nullable Consumer<Boolean> onDelivery;
    private boolean lingering;
    private boolean endedByPeer;
    private boolean established;
    private boolean mayTransmit;
    private boolean socketFull;
    private boolean moreToWrite;
    private boolean stopped;

    private RdmapStream(
            IwarpQueuePair queuePair,
            BufferedSocket wire,
            InetSocketAddress peerAddress,
            MpaParameters negotiated,
            byte[] privateData,
            boolean initiator) {
        worker = queuePair.worker;
        this.queuePair = queuePair;
        this.wire = wire;
        this.negotiated = negotiated;
        replyBytesLeft = wire.backlogBytes();
        lingerLimit = worker.settings.stallLimit();
        peer = new PeerInfo(
                wire.stream.localAddress(),
                peerAddress,
                privateData,
                negotiated.inboundReads(),
                negotiated.outboundReads());
        InboundReadQueue responses = new InboundReadQueue(negotiated.inboundReads());
        requests = new OutboundReadQueue(queuePair, initiator && negotiated.readyToReceive() == ReadyToReceive.READ);
        FpduBatch batch = new FpduBatch(worker.buffers, negotiated.crc());
        framer = new Framer(queuePair, requests, responses, batch, negotiated.outboundReads());
        receiver = new DdpReceiver(
                queuePair,
                requests,
                new StagValidator(queuePair, responses),
                worker.settings.extensions(),
                initiator ? null : negotiated.readyToReceive(),
                this::onFirstFrame);
        deframer = new Deframer(worker.buffers, receiver, negotiated.crc());
        stallDetector = new StallDetector(worker.soft, wire.stream, worker.settings.stallLimit(), this::lose);
        queuePair.attach(this);
        wire.stream.setHandler(this);
        wire.stream.alignWrites(true);
    }

    /** {@code listener} is the address that the program asked for, whichever port a mapper has moved it to. */
    static void asInitiator(
            IwarpQueuePair queuePair,
            BufferedSocket wire,
            InetSocketAddress listener,
            MpaParameters negotiated,
            byte[] privateData) {
        RdmapStream stream = new RdmapStream(queuePair, wire, listener, negotiated, privateData, true);
        ReadyToReceive first = negotiated.readyToReceive();
        if (first != null) {
            stream.framer.addEmpty(first);
            stream.offeredLargeFpdus = first == ReadyToReceive.WRITE;
        }
        stream.mayTransmit = true;
        stream.scheduleProbe(0);
        stream.establish();
        stream.transmit();
    }

    /** The MPA Reply is sent, or in the socket's backlog. {@code alreadyRead} is the start of the first FPDU, or empty. */
    static void asResponder(
            IwarpQueuePair queuePair,
            BufferedSocket wire,
            byte[] alreadyRead,
            MpaParameters negotiated,
            byte[] privateData,
            Duration timeout) {
        RdmapStream stream =
                new RdmapStream(queuePair, wire, wire.stream.remoteAddress(), negotiated, privateData, false);
        stream.deframer.startWith(alreadyRead);
        queuePair.count(Counter.WIRE_BYTES_IN, alreadyRead.length);
        if (negotiated.readyToReceive() != null) {
            stream.unlessHeardFrom(timeout, () -> stream.reset(noReadyToReceive(timeout)));
        } else {
            // RFC 5044, 7.1.2, rule 4 has the responder wait for an FPDU, which a client that listens first never
            // sends.
            stream.unlessHeardFrom(queuePair.worker.settings.firstFrameLimit(), () -> {
                stream.mayTransmit = true;
                stream.transmit();
            });
            stream.establish();
        }
        stream.transmit();
    }

    static Failure noReadyToReceive(Duration timeout) {
        return new Failure(
                Reason.UNREACHABLE, "the peer sent no ready-to-receive message within " + timeout.toMillis() + " ms");
    }

    private void scheduleProbe(int round) {
        if (round < FIRST_FPDU_PROBE_DELAYS.size()) {
            unlessHeardFrom(FIRST_FPDU_PROBE_DELAYS.get(round), () -> {
                scheduleProbe(round + 1);
                framer.addEmpty(ReadyToReceive.WRITE);
                transmit();
            });
        }
    }

    private void unlessHeardFrom(Duration delay, Runnable action) {
        firstFrame = worker.soft.newTimer(action);
        firstFrame.start(delay);
    }

    private void cancelFirstFrameTimer() {
        if (firstFrame != null) {
            firstFrame.cancel();
            firstFrame = null;
        }
    }

    private void onFirstFrame() {
        cancelFirstFrameTimer();
        mayTransmit = true;
        establish();
    }

    private void establish() {
        if (!established) {
            established = true;
            queuePair.onEstablished(peer, wire.stream instanceof ShmStream ? DataPath.SHARED_MEMORY : DataPath.TCP);
        }
    }

    @Override
    public void onWritable() {
        socketFull = false;
        transmit();
    }

    @Override
    public void transmit() {
        if (stopped) {
            return;
        }
        try {
            if (!socketFull && writeFailure == null) {
                write();
            }
        } catch (IOException e) {
            // The input may still hold a Terminate that says why, and reading finds the end of it in any case.
            writeFailure = e;
            socketFull = false;
            moreToWrite = false;
        } catch (ProtocolViolation violation) {
            terminate(violation);
        } catch (LocalError error) {
            terminate(error, new byte[0]);
        } catch (RuntimeException | InternalError e) {
            crash(e);
        }
        if (!stopped) {
            wire.stream.watchWritable(socketFull || moreToWrite);
            stallDetector.update(socketFull, requests.isWaiting() || isInMessage());
        }
    }

    private void write() throws IOException, ProtocolViolation {
        onWritten(wire.drain());
        socketFull = wire.hasBacklog();
        moreToWrite = false;
        for (int total = 0; mayTransmit && !socketFull && framer.mayHaveWork(); ) {
            if (total >= BYTES_PER_POLL) {
                moreToWrite = true;
                return;
            }
            int room = wire.stream.writableBytes();
            if (room == 0) {
                socketFull = true;
                return;
            }
            IoVector batch = framer.fill(currentMulpdu(), room);
            if (batch.length() == 0) {
                framer.finishLocalRequests();
                return;
            }
            int written = wire.stream.write(batch);
            socketFull = written < batch.length();
            int restOfFrame = framer.commit(written);
            if (restOfFrame > 0) {
                wire.enqueue(batch, written, restOfFrame);
            }
            framer.release();
            onWritten(written);
            if (socketFull) {
                queuePair.count(Counter.WIRE_RETRIES, 1);
            }
            total += written;
        }
    }

    /** TCP's segment size changes with the path and the peer's window, so it is read for each write. */
    private Mulpdu currentMulpdu() {
        int segmentBytes = fitsSegments ? wire.stream.segmentBytes() : 0;
        if (segmentBytes != mulpdu.segmentBytes()) {
            mulpdu = new Mulpdu(segmentBytes);
        }
        return mulpdu;
    }

    private void onLargeFpdusOffered() {
        fitsSegments = false;
        wire.stream.alignWrites(false);
        if (!offeredLargeFpdus) {
            offeredLargeFpdus = true;
            framer.addEmpty(ReadyToReceive.WRITE);
        }
    }

    private void onWritten(int bytes) {
        stallDetector.onWritten(bytes);
        int ofReply = Math.min(bytes, replyBytesLeft);
        replyBytesLeft -= ofReply;
        queuePair.count(Counter.WIRE_BYTES_OUT, bytes - ofReply);
    }

    @Override
    public void onReadable() {
        try {
            read();
        } catch (IOException e) {
            lose("the connection broke: " + e.getMessage());
        } catch (ProtocolViolation violation) {
            terminate(violation);
        } catch (LocalError error) {
            terminate(error, deframer.quote());
        } catch (RuntimeException | InternalError e) {
            crash(e);
        }
        transmit();
    }

    private void read() throws IOException, ProtocolViolation {
        for (int total = 0, calls = 0; total < BYTES_PER_POLL && calls < CALLS_PER_POLL; calls++) {
            IoVector into = deframer.prepare();
            int count = wire.stream.read(into);
            if (count < 0) {
                onEndOfStream();
                return;
            }
            stallDetector.onRead(count);
            queuePair.count(Counter.WIRE_BYTES_IN, count);
            total += count;
            deframer.onRead(count);
            if (fitsSegments && receiver.takesLargeFpdus()) {
                onLargeFpdusOffered();
            }
            Terminate terminate = receiver.terminate();
            if (terminate != null) {
                onTerminate(terminate);
                return;
            }
            if (count < into.length()) {
                return;
            }
        }
    }

    private boolean isInMessage() {
        return !deframer.isBetweenFrames() || receiver.isInMessage();
    }

    private void onEndOfStream() throws IOException {
        if (writeFailure != null) {
            throw writeFailure;
        }
        if (isInMessage() || !established) {
            lose("the peer closed the connection " + (established ? "in mid-message" : "before it was up"));
        } else {
            endedByPeer = !wire.hasBacklog();
            halt();
            wire.close(false);
            queuePair.end(new Failure(Reason.DISCONNECTED, "the peer disconnected"));
        }
    }

    private void onTerminate(Terminate received) {
        Terminate terminate = queuePair.sends().published() > 0 ? received.afterOurRequests() : received;
        queuePair.count(Counter.ERRORS_RECEIVED, 1);
        halt();
        wire.close(false);
        queuePair.end(terminate.failure(), failedRequest(terminate), terminate.status());
    }

    /** Returns the work request that caused a Terminate, unless it has completed, as a Send or Write does once TCP has taken it. */
    private @Nullable WorkRequest failedRequest(Terminate terminate) {
        DdpSegment segment = terminate.segment();
        if (segment == null) {
            return null;
        }
        if (!segment.isTagged() && segment.queue() == Rdmap.REQUEST_QUEUE) {
            return requests.withMsn(terminate.msnOf(segment, requests.oldestMsn()));
        }
        return framer.unfinishedSource(segment);
    }

    private void terminate(ProtocolViolation violation) {
        Terminate terminate = Terminate.of(violation);
        send(terminate);
        Failure failure = violation.failure();
        if (failure.reason() == Reason.MESSAGE_TOO_LONG) {
            queuePair.end(failure, queuePair.currentReceive(), Status.LOCAL_LENGTH_ERROR);
        } else {
            queuePair.noteRefusal(terminate.status());
            queuePair.end(failure);
        }
    }

    private void terminate(LocalError error, byte[] quoted) {
        Throwable memoryGone = error.getCause();
        if (memoryGone != null) {
            crash(memoryGone);
        } else {
            send(new Terminate(TerminateCode.RDMAP_LOCAL.number, quoted));
            queuePair.end(error.failure, error.request, error.status);
        }
    }

    private void send(Terminate terminate) {
        queuePair.count(Counter.ERRORS_SENT, 1);
        halt();
        wire.enqueue(terminate.toFpdu(negotiated.crc()));
        worker.lingering.add(wire);
    }

    /** Handles an unexpected exception, from memory that its owner freed or truncated, or from a bug. Only this connection fails. */
    private void crash(Throwable cause) {
        System.getLogger("dev.verbena")
                .log(System.Logger.Level.WARNING, "the connection to " + peer + " failed", cause);
        reset(new Failure(Reason.DEVICE_ERROR, "the device could not go on: " + cause));
    }

    private void lose(String why) {
        reset(new Failure(Reason.CONNECTION_LOST, why));
    }

    private void reset(Failure failure) {
        stop(false);
        queuePair.end(failure);
    }

    /** Sets what an orderly {@link #stop} gives to {@link LingeringSockets#add}. */
    void lingerOnStop(Duration stallLimit, Consumer<Boolean> listener) {
        lingerLimit = stallLimit;
        onDelivery = listener;
    }

    /** Returns whether the peer has disconnected in order, while this side had nothing left to write. */
    boolean isEndedByPeer() {
        return endedByPeer;
    }

    /** Returns whether the stream was stopped by an orderly disconnect. */
    boolean isLingering() {
        return lingering;
    }

    @Override
    public void stop(boolean orderly) {
        if (stopped) {
            return;
        }
        halt();
        if (orderly) {
            lingering = true;
            worker.lingering.add(wire, lingerLimit, onDelivery);
        } else {
            wire.close(true);
        }
    }

    private void halt() {
        stopped = true;
        cancelFirstFrameTimer();
        stallDetector.stop();
        deframer.release();
    }
}
