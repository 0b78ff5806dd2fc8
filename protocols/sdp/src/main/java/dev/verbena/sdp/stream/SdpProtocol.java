package dev.verbena.sdp.stream;

import static java.util.Objects.requireNonNull;

import dev.verbena.RemoteRegion;
import dev.verbena.common.Counters;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.ProtocolException;
import java.net.SocketException;
import java.util.ArrayDeque;

/**
 * The SDP state machine of an established connection: handles received messages, and sends what the credits allow. It never blocks.
 * Guarded by its {@link SdpConnection}'s lock.
 *
 * <p>No kernel keeps a ring once its process has ended, so a side that is done writing must get its last bytes to a peer whose
 * program may not be reading. It sends a flush request: a ChRcvBuf for the size of a whole ring. The peer acknowledges that at once,
 * as it does a DisConn, and takes the rest of the ring into an overflow buffer if its receives are full.
 */
final class SdpProtocol {
    private static final int SRC_AVAIL_BYTES = 16;
    private static final int MAX_CONTROLS = 16;
    private static final int FLUSH_REQUEST = Bsdh.BYTES + SdpQueuePair.RING;

    final SdpQueuePair qp;
    final ReceiveBuffer receiveBuffer;
    final SendBuffer sendBuffer;

    /** Whether nobody will read any more, and how much came all the same. */
    boolean discards;

    long discardedBytes;
    boolean endedFirst;
    boolean isQpAlive = true;

    private final Credits credits;
    private final Counters counters;

    /** Control messages that wait for a credit. */
    private final ArrayDeque<ControlMessage> controls = new ArrayDeque<>();

    private int peersReceiveSize;
    private boolean hasSentChRcvBuf;
    private boolean owesChRcvBufAck;
    private boolean hasAskedToFlush;
    private boolean owesCreditUpdate;
    private boolean wasAskedToFlush;
    private boolean hasTriedOverflow;
    private int unreportedBytes;

    SdpProtocol(SdpQueuePair qp, HelloHeader peer, Counters counters) {
        this.qp = qp;
        this.counters = counters;
        credits = new Credits(SdpQueuePair.RECEIVES, peer.buffers());
        peersReceiveSize = Math.min(peer.receiveSize(), SdpQueuePair.LONG);
        receiveBuffer = new ReceiveBuffer(slot -> release(slot, false));
        sendBuffer = new SendBuffer(qp.ring());
    }

    private void release(int slot, boolean heldOnlyAnUpdate) {
        if (isQpAlive) {
            qp.postReceive(slot);
            credits.onPosted(heldOnlyAnUpdate);
        }
    }

    void discardInput() {
        discards = true;
        receiveBuffer.discard();
    }

    void processReceives() throws IOException {
        if (!qp.isIwarp) {
            sendBuffer.onArrived(qp.ringBytesCompleted, qp.isIdle());
        }
        for (ReceiveBuffer.Chunk message; (message = qp.received.poll()) != null; ) {
            Bsdh header = Bsdh.decode(message.bytes());
            Bsdh.require(header.length() == message.bytes().byteSize(), "a message is not as long as it says");
            credits.take(header);
            sendBuffer.onAcknowledged(header.mseqAck());
            MemorySegment data = take(header, message.bytes().asSlice(Bsdh.BYTES));
            counters.add("bytes_received", data.byteSize());
            discardedBytes += discards ? data.byteSize() : 0;
            if (data.byteSize() > 0 && !discards) {
                receiveBuffer.add(message, (int) data.byteSize());
            } else {
                release(message.slot, header.mid() == Bsdh.DATA && data.byteSize() == 0);
            }
        }
    }

    /** Returns the bytes of the stream that a message holds. */
    private MemorySegment take(Bsdh header, MemorySegment body) throws IOException {
        switch (header.mid()) {
            case Bsdh.DATA -> {
                Bsdh.require(
                        body.byteSize() == 0 || mayCarryData(), "data came behind the end, or behind an advertisement");
                return body;
            }
            case Bsdh.SRC_AVAIL -> {
                return onSrcAvail(body);
            }
            case Bsdh.DISCONN -> {
                Bsdh.require(body.byteSize() == 0 && mayCarryData(), "the end came twice, or behind an advertisement");
                receiveBuffer.hasReceivedDisConn = true;
                owesCreditUpdate |= qp.isIwarp;
            }
            case Bsdh.ABORT_CONN -> throw new SocketException("the peer has aborted it");
            case Bsdh.SRC_AVAIL_CANCEL -> receiveBuffer.isCancelled = receiveBuffer.srcAvail != null;
            case Bsdh.SEND_SM, Bsdh.RDMA_RD_COMPL -> onSrcAvailResponse(header, body);
            case Bsdh.CH_RCV_BUF -> {
                if (numberIn(body) == FLUSH_REQUEST) {
                    wasAskedToFlush = true;
                    owesCreditUpdate = true;
                } else if (numberIn(body) > SdpQueuePair.SHORT) {
                    qp.grow();
                }
                owesChRcvBufAck = true;
            }
            case Bsdh.CH_RCV_BUF_ACK -> {
                Bsdh.require(
                        (hasSentChRcvBuf || hasAskedToFlush) && numberIn(body) >= HelloHeader.MIN_RECEIVE_SIZE,
                        "a size of buffer is too small, or was not asked for");
                int size = Math.min(numberIn(body), SdpQueuePair.LONG);
                counters.add("resizes", size != peersReceiveSize ? 1 : 0);
                peersReceiveSize = size;
            }
            default -> throw new ProtocolException("a message is of the unknown kind " + header.mid());
        }
        return MemorySegment.NULL;
    }

    private boolean mayCarryData() {
        return !receiveBuffer.hasReceivedDisConn && receiveBuffer.srcAvail == null;
    }

    private static int numberIn(MemorySegment body) throws ProtocolException {
        Bsdh.require(body.byteSize() == Integer.BYTES, "a message has the wrong length for its kind");
        return body.get(Bsdh.INT, 0);
    }

    /** A SrcAvail's length and address include its inline payload. */
    private MemorySegment onSrcAvail(MemorySegment body) throws ProtocolException {
        Bsdh.require(
                mayCarryData() && controls.size() < MAX_CONTROLS,
                "an advertisement came behind the end, or behind another");
        Bsdh.require(
                body.byteSize() >= SRC_AVAIL_BYTES && body.get(Bsdh.INT, 0) >= body.byteSize() - SRC_AVAIL_BYTES,
                "an advertisement has the wrong length");
        MemorySegment first = body.asSlice(SRC_AVAIL_BYTES);
        long rest = body.get(Bsdh.INT, 0) - first.byteSize();
        receiveBuffer.srcAvail = rest == 0
                ? null
                : new RemoteRegion(body.get(Bsdh.LONG, 8) + first.byteSize(), rest, body.get(Bsdh.INT, 4));
        return first;
    }

    /** Handles a SendSm or an RdmaRdCompl. One that was sent before the current SrcAvail arrived answers an earlier SrcAvail. */
    private void onSrcAvailResponse(Bsdh header, MemorySegment body) throws ProtocolException {
        SendBuffer.SrcAvail srcAvail = sendBuffer.srcAvail;
        if (srcAvail == null || srcAvail.taken == 0 || header.mseqAck() - srcAvail.sequence < 0) {
            return;
        }
        if (header.mid() == Bsdh.SEND_SM) {
            srcAvail.isDeclined = true;
        } else {
            int count = numberIn(body);
            Bsdh.require(
                    count >= 0 && count <= srcAvail.buffer.length() - srcAvail.taken, "more was read than advertised");
            srcAvail.taken += count;
            counters.add("bytes_sent", count);
            counters.add("bytes_sent_without_copy", count);
        }
    }

    /** Notes that the first bytes of the SrcAvail's buffer have been Read. */
    void onRead(int count) {
        RemoteRegion advertised = requireNonNull(receiveBuffer.srcAvail);
        receiveBuffer.srcAvail =
                count == advertised.length() ? null : advertised.slice(count, advertised.length() - count);
        receiveBuffer.isCancelled &= receiveBuffer.srcAvail != null;
        unreportedBytes += count;
        counters.add("bytes_received", count);
        counters.add("bytes_received_without_copy", count);
    }

    /** Queues a SendSm, which asks for the rest of the SrcAvail's buffer in Data messages. */
    void declineSrcAvail() {
        if (receiveBuffer.srcAvail != null) {
            receiveBuffer.srcAvail = null;
            receiveBuffer.isCancelled = false;
            controls.add(new ControlMessage(Bsdh.SEND_SM, -1));
            counters.increment("advertisements_declined");
        }
    }

    void cancelSrcAvail() {
        SendBuffer.SrcAvail srcAvail = requireNonNull(sendBuffer.srcAvail);
        if (srcAvail.taken == 0) {
            srcAvail.isDeclined = true;
        } else if (!srcAvail.isCancelled && !srcAvail.isOver()) {
            srcAvail.isCancelled = true;
            controls.add(new ControlMessage(Bsdh.SRC_AVAIL_CANCEL, -1));
            counters.increment("advertisements_cancelled");
        }
    }

    /**
     * Sends all that there are credits for.
     *
     * @param isRdmaReading whether a reader is fetching the SrcAvail's buffer
     */
    void advance(boolean isRdmaReading) {
        if (!isRdmaReading && (receiveBuffer.isCancelled || discards)) {
            declineSrcAvail();
        }
        sendControls();
        while (sendBuffer.unposted() > 0 && canSend(Credits.FOR_DATA)) {
            int count = Math.min(sendBuffer.nextLength(), peersReceiveSize - Bsdh.BYTES);
            sendBuffer.onDataSent(send(Bsdh.DATA, 0, sendBuffer.nextAt(), count), count);
            counters.add("bytes_sent", count);
        }
        if (sendBuffer.unposted() == 0) {
            sendSrcAvailOrDisConn();
        }
        sendFlushRequest();
        // The receive that is owed an update was posted again, so even the last credit gives the peer more than it had.
        if ((owesCreditUpdate || credits.wantsUpdate()) && canSend(1)) {
            sendCreditUpdate();
        }
        qp.endpoint.flush();
    }

    private void sendControls() {
        if (unreportedBytes > 0 && canSend(Credits.FOR_CONTROL)) {
            send(new ControlMessage(Bsdh.RDMA_RD_COMPL, unreportedBytes));
            unreportedBytes = 0;
        }
        while (!controls.isEmpty() && canSend(Credits.FOR_CONTROL)) {
            send(controls.removeFirst());
        }
        if (owesChRcvBufAck && qp.receiveSize() > 0 && canSend(Credits.FOR_CONTROL)) {
            send(new ControlMessage(Bsdh.CH_RCV_BUF_ACK, qp.receiveSize()));
            owesChRcvBufAck = false;
        }
        if (!hasSentChRcvBuf
                && sendBuffer.unposted() > 4 * peersReceiveSize
                && peersReceiveSize < SdpQueuePair.LONG
                && canSend(Credits.FOR_CONTROL)) {
            send(new ControlMessage(Bsdh.CH_RCV_BUF, SdpQueuePair.LONG));
            hasSentChRcvBuf = true;
        }
    }

    private void sendSrcAvailOrDisConn() {
        SendBuffer.SrcAvail srcAvail = sendBuffer.srcAvail;
        if (srcAvail != null && srcAvail.taken == 0 && !srcAvail.isDeclined && canSend(Credits.FOR_DATA)) {
            MemorySegment body = qp.head().asSlice(Bsdh.BYTES);
            body.asByteBuffer()
                    .putInt((int) srcAvail.buffer.length())
                    .putInt(srcAvail.buffer.key())
                    .putLong(srcAvail.buffer.address())
                    .put(srcAvail.first);
            srcAvail.sequence = send(Bsdh.SRC_AVAIL, SRC_AVAIL_BYTES + 1, 0, 0);
            srcAvail.taken = 1;
            counters.increment("bytes_sent");
        } else if (srcAvail == null && sendBuffer.owesDisConn() && canSend(Credits.FOR_CONTROL)) {
            sendBuffer.onDisConnSent(send(Bsdh.DISCONN, 0, 0, 0));
            endedFirst = !receiveBuffer.hasReceivedDisConn;
        }
    }

    private void sendFlushRequest() {
        boolean needsRoom = !hasAskedToFlush && sendBuffer.posted < sendBuffer.flushed;
        if ((needsRoom || (qp.isIwarp && sendBuffer.needsRequest())) && canSend(Credits.FOR_CONTROL)) {
            send(new ControlMessage(Bsdh.CH_RCV_BUF, FLUSH_REQUEST));
            sendBuffer.onRequestSent();
            hasAskedToFlush = true;
        }
    }

    /**
     * Starts to use an overflow buffer if a flush is held up by full receives. That can be this side's own flush, for which the peer
     * then cannot send credits. It waits for a tick, so that a program which is reading needs none.
     *
     * @return whether it has freed receives
     */
    boolean overflowIfFull() {
        boolean isNeeded = isPeerFlushing() || (!sendBuffer.isFlushed() && credits.available() < Credits.FOR_CONTROL);
        if (!isNeeded || !credits.isFull() || hasTriedOverflow) {
            return false;
        }
        hasTriedOverflow = true;
        MemorySegment buffer = qp.allocateOverflow();
        if (buffer != null) {
            receiveBuffer.overflowInto(buffer);
        }
        return buffer != null;
    }

    private boolean isPeerFlushing() {
        return wasAskedToFlush && !receiveBuffer.hasReceivedDisConn;
    }

    /** Has the next {@link #advance} acknowledge what has arrived, if that does not take the last credit. */
    void acknowledge() {
        owesCreditUpdate |= credits.owesAcknowledgement() && credits.available() >= Credits.FOR_CONTROL;
    }

    void sendCreditUpdate() {
        send(Bsdh.DATA, 0, 0, 0);
    }

    void sendAbortConn() {
        if (canSend(1)) {
            send(Bsdh.ABORT_CONN, 0, 0, 0);
            qp.endpoint.flush();
        }
    }

    private boolean canSend(int needed) {
        return credits.available() >= needed && qp.maySend();
    }

    private void send(ControlMessage control) {
        qp.head().set(Bsdh.INT, Bsdh.BYTES, control.number);
        send(control.mid, control.number < 0 ? 0 : Integer.BYTES, 0, 0);
    }

    /** Returns the message's MSeq. */
    private int send(int kind, int bodyLength, int ringAt, int ringLength) {
        Bsdh header = credits.next(kind, Bsdh.BYTES + bodyLength + ringLength);
        header.encode(qp.head());
        owesCreditUpdate = false;
        qp.send(Bsdh.BYTES + bodyLength, ringAt, ringLength);
        return header.mseq();
    }

    /** Returns whether this side or the peer waits for a credit, or for room to send. */
    boolean isSendBlocked() {
        return sendBuffer.unposted() > 0
                || !controls.isEmpty()
                || unreportedBytes > 0
                || sendBuffer.owesDisConn()
                || isPeerFlushing();
    }

    /** Returns a number that grows as data leaves and arrives. */
    long progress() {
        return sendBuffer.posted + qp.ringBytesCompleted + sendBuffer.delivered;
    }

    boolean haveBothEnded() {
        return receiveBuffer.hasReceivedDisConn && sendBuffer.hasSentDisConn;
    }

    /** A message without data. A negative number stands for none. */
    private record ControlMessage(int mid, int number) {}
}
