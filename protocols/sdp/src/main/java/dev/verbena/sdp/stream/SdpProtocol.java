package dev.verbena.sdp.stream;

import static java.util.Objects.requireNonNull;

import dev.verbena.RemoteRegion;
import dev.verbena.common.Counters;
import java.io.IOException;
import java.net.ProtocolException;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.concurrent.atomic.LongAdder;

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
    private static final int FLUSH_REQUEST = Bsdh.BYTES + SendRing.BYTES;

    final SdpQueuePair qp;
    final ReceiveBuffer receiveBuffer;
    final SendBuffer sendBuffer;
    final SendRing ring;

    /** Whether nobody will read any more, and how much came all the same. */
    boolean discards;

    long discardedBytes;
    boolean endedFirst;
    boolean isQpAlive = true;

    private final Credits credits;
    private final MessageSize messageSize;
    private final Counters counters;
    private final LongAdder bytesSent;
    private final LongAdder bytesReceived;

    /** Control messages that wait for a credit. */
    private final ArrayDeque<ControlMessage> controls = new ArrayDeque<>();

    private boolean owesChRcvBufAck;
    private boolean hasAskedToFlush;
    private boolean owesCreditUpdate;
    private boolean wasAskedToFlush;
    private boolean wasRefusedOverflow;
    private boolean isHoldOver;
    private long messagesTaken;
    private int unreportedBytes;

    SdpProtocol(SdpQueuePair qp, HelloHeader peer, Counters counters) {
        this.qp = qp;
        this.counters = counters;
        bytesSent = counters.named("bytes_sent");
        bytesReceived = counters.named("bytes_received");
        credits = new Credits(ReceiveSlots.COUNT, peer.buffers());
        messageSize = new MessageSize(peer);
        receiveBuffer = new ReceiveBuffer(qp.slots, qp.shared, chunk -> release(chunk, false));
        ring = qp.ring;
        sendBuffer = new SendBuffer(ring);
    }

    private void release(Chunk chunk, boolean heldOnlyAnUpdate) {
        if (isQpAlive) {
            qp.slots.post(chunk);
            credits.onPosted(heldOnlyAnUpdate);
        }
    }

    void discardInput() {
        discards = true;
        receiveBuffer.discard();
    }

    void processReceives() throws IOException {
        if (!qp.isIwarp) {
            sendBuffer.onArrived(ring.completed, qp.isIdle());
        }
        while (!qp.received.isEmpty() && !awaitsMoreData()) {
            Chunk message = qp.received.removeFirst();
            messagesTaken++;
            Bsdh header = Bsdh.decode(message.memory, message.start, message.length());
            Bsdh.require(header.length() == message.length(), "a message is not as long as it says");
            credits.take(header);
            sendBuffer.onAcknowledged(header.mseqAck());
            message.start += Bsdh.BYTES;
            if (header.mid() == Bsdh.DATA) {
                Bsdh.require(
                        message.length() == 0 || mayCarryData(),
                        "data came behind the end, or behind an advertisement");
                onData(message, message.length() == 0);
            } else if (header.mid() == Bsdh.SRC_AVAIL) {
                onSrcAvail(message);
                onData(message, false);
            } else {
                onControl(header, message.memory.slice(message.start, message.length()));
                release(message, false);
            }
        }
        isHoldOver = false;
    }

    /** Returns whether all received messages must wait for one that their sender has already posted, to be read with it. */
    private boolean awaitsMoreData() {
        return Bsdh.moreFollows(qp.received.getFirst())
                && !isHoldOver
                && qp.received.stream().allMatch(Bsdh::moreFollows);
    }

    /** Returns whether {@link #processReceives} has left messages that wait for the one behind them. */
    boolean holdsData() {
        return !qp.received.isEmpty();
    }

    /** Returns the number of the first message that is held, or -1. It tells a hold that goes on from a new one. */
    long firstHeld() {
        return holdsData() ? messagesTaken : -1;
    }

    /** Has the next {@link #processReceives} take all messages, since the one that they wait for may never come. */
    void endHold() {
        isHoldOver = true;
    }

    private void onData(Chunk data, boolean isUpdate) {
        int count = data.length();
        bytesReceived.add(count);
        if (count > 0 && !discards) {
            receiveBuffer.add(data);
        } else {
            discardedBytes += count;
            release(data, isUpdate);
        }
    }

    private void onControl(Bsdh header, ByteBuffer body) throws IOException {
        switch (header.mid()) {
            case Bsdh.DISCONN -> {
                Bsdh.require(!body.hasRemaining() && mayCarryData(), "the end came twice, or behind an advertisement");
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
                } else {
                    qp.slots.resize(numberIn(body));
                    receiveBuffer.onSlotsResized();
                }
                owesChRcvBufAck = true;
            }
            case Bsdh.CH_RCV_BUF_ACK -> {
                Bsdh.require(
                        (messageSize.hasAsked() || hasAskedToFlush) && numberIn(body) >= HelloHeader.MIN_RECEIVE_SIZE,
                        "a size of buffer is too small, or was not asked for");
                counters.add("resizes", messageSize.onAcknowledged(numberIn(body), header.mseqAck()) ? 1 : 0);
            }
            default -> throw new ProtocolException("a message is of the unknown kind " + header.mid());
        }
    }

    private boolean mayCarryData() {
        return !receiveBuffer.hasReceivedDisConn && receiveBuffer.srcAvail == null;
    }

    private static int numberIn(ByteBuffer body) throws ProtocolException {
        Bsdh.require(body.remaining() == Integer.BYTES, "a message has the wrong length for its kind");
        return body.getInt(0);
    }

    /** Leaves the inline payload in the chunk. A SrcAvail's length and address include that. */
    private void onSrcAvail(Chunk message) throws ProtocolException {
        Bsdh.require(
                mayCarryData() && controls.size() < MAX_CONTROLS,
                "an advertisement came behind the end, or behind another");
        ByteBuffer body = message.memory.slice(message.start, message.length());
        int inline = body.remaining() - SRC_AVAIL_BYTES;
        Bsdh.require(inline >= 0 && body.getInt(0) >= inline, "an advertisement has the wrong length");
        int rest = body.getInt(0) - inline;
        receiveBuffer.srcAvail = rest == 0 ? null : new RemoteRegion(body.getLong(8) + inline, rest, body.getInt(4));
        message.start += SRC_AVAIL_BYTES;
    }

    /** Handles a SendSm or an RdmaRdCompl. One that was sent before the current SrcAvail arrived answers an earlier SrcAvail. */
    private void onSrcAvailResponse(Bsdh header, ByteBuffer body) throws ProtocolException {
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
            bytesSent.add(count);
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
        bytesReceived.add(count);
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
        messageSize.onBacklog(ring.unposted());
        if (unreportedBytes > 0 || !controls.isEmpty() || owesChRcvBufAck || messageSize.request() > 0) {
            sendControls();
        }
        while (maySendData()) {
            sendData();
        }
        if (ring.unposted() == 0 && (sendBuffer.srcAvail != null || sendBuffer.ends)) {
            sendSrcAvailOrDisConn();
        }
        if (sendBuffer.delivered < sendBuffer.flushed) {
            sendFlushRequest();
        }
        while (messageSize.needsFiller() && canSend(Credits.FOR_DATA)) {
            sendCreditUpdate();
        }
        // The receive that is owed an update was posted again, so even the last credit gives the peer more than it had.
        if ((owesCreditUpdate || credits.wantsUpdate()) && canSend(1)) {
            sendCreditUpdate();
        }
        qp.flush();
    }

    private void sendData() {
        int count = Math.min(ring.nextLength(), messageSize.payload());
        int head = qp.headOffset();
        sendBuffer.onDataSent(send(Bsdh.DATA, 0, count));
        bytesSent.add(count);
        // A short write is cut by short receives, or by the end of the small ring. The message is only staged, so its
        // header can still change.
        if ((Bsdh.BYTES + count <= ReceiveSlots.SHORT || !ring.isBorrowed()) && maySendData()) {
            Bsdh.setMoreFollows(qp.memory, head);
        }
    }

    private boolean maySendData() {
        return ring.unposted() > 0 && canSend(Credits.FOR_DATA);
    }

    private void sendControls() {
        if (unreportedBytes > 0 && canSend(Credits.FOR_CONTROL)) {
            send(new ControlMessage(Bsdh.RDMA_RD_COMPL, unreportedBytes));
            unreportedBytes = 0;
        }
        while (!controls.isEmpty() && canSend(Credits.FOR_CONTROL)) {
            send(controls.removeFirst());
        }
        if (owesChRcvBufAck && qp.slots.size() > 0 && canSend(Credits.FOR_CONTROL)) {
            send(new ControlMessage(Bsdh.CH_RCV_BUF_ACK, qp.slots.size()));
            owesChRcvBufAck = false;
        }
        if (messageSize.request() > 0 && canSend(Credits.FOR_CONTROL)) {
            messageSize.onRequestSent(send(new ControlMessage(Bsdh.CH_RCV_BUF, messageSize.request())));
        }
    }

    private void sendSrcAvailOrDisConn() {
        SendBuffer.SrcAvail srcAvail = sendBuffer.srcAvail;
        if (srcAvail != null && srcAvail.taken == 0 && !srcAvail.isDeclined && canSend(Credits.FOR_DATA)) {
            qp.memory
                    .slice(qp.headOffset() + Bsdh.BYTES, SRC_AVAIL_BYTES + 1)
                    .putInt((int) srcAvail.buffer.length())
                    .putInt(srcAvail.buffer.key())
                    .putLong(srcAvail.buffer.address())
                    .put(srcAvail.first);
            srcAvail.sequence = send(Bsdh.SRC_AVAIL, SRC_AVAIL_BYTES + 1, 0);
            srcAvail.taken = 1;
            bytesSent.increment();
        } else if (srcAvail == null && sendBuffer.owesDisConn() && canSend(Credits.FOR_CONTROL)) {
            sendBuffer.onDisConnSent(send(Bsdh.DISCONN, 0, 0));
            endedFirst = !receiveBuffer.hasReceivedDisConn;
        }
    }

    private void sendFlushRequest() {
        boolean needsRoom = !hasAskedToFlush && ring.posted < sendBuffer.flushed;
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
        if (!isNeeded || !credits.isFull() || receiveBuffer.hasOverflow() || wasRefusedOverflow) {
            return false;
        }
        wasRefusedOverflow = !receiveBuffer.startOverflow();
        return !wasRefusedOverflow;
    }

    /** Returns whether the peer holds long receives for this side, or this side was refused a buffer. */
    boolean needsReview() {
        return messageSize.needsReview() || ring.wasRefused || wasRefusedOverflow;
    }

    /** Has the peer give back receives that are no longer needed, and lets this side ask again for what was refused. */
    void reviewBuffers() {
        messageSize.review(ring.unposted());
        ring.wasRefused = false;
        wasRefusedOverflow = false;
    }

    /** Lets go of the borrowed receives of a disconnected queue pair, once nothing is left to read in them. */
    void freeSlotsIfRead() {
        if (!isQpAlive && receiveBuffer.available() == 0) {
            qp.slots.free();
        }
    }

    private boolean isPeerFlushing() {
        return wasAskedToFlush && !receiveBuffer.hasReceivedDisConn;
    }

    /** Has the next {@link #advance} acknowledge what has arrived, if that does not take the last credit. */
    void acknowledge() {
        owesCreditUpdate |= credits.owesAcknowledgement() && credits.available() >= Credits.FOR_CONTROL;
    }

    void sendCreditUpdate() {
        send(Bsdh.DATA, 0, 0);
    }

    void sendAbortConn() {
        if (canSend(1)) {
            send(Bsdh.ABORT_CONN, 0, 0);
            qp.flush();
        }
    }

    private boolean canSend(int needed) {
        return credits.available() >= needed && qp.maySend();
    }

    private int send(ControlMessage control) {
        qp.memory.putInt(qp.headOffset() + Bsdh.BYTES, control.number);
        return send(control.mid, control.number < 0 ? 0 : Integer.BYTES, 0);
    }

    /** Returns the message's MSeq. */
    private int send(int kind, int bodyLength, int ringLength) {
        Bsdh header = credits.next(kind, Bsdh.BYTES + bodyLength + ringLength);
        header.encode(qp.memory, qp.headOffset());
        owesCreditUpdate = false;
        messageSize.onMessageSent();
        qp.send(Bsdh.BYTES + bodyLength, ringLength);
        return header.mseq();
    }

    /** Returns whether this side or the peer waits for a credit, or for room to send. */
    boolean isSendBlocked() {
        return ring.unposted() > 0
                || !controls.isEmpty()
                || unreportedBytes > 0
                || sendBuffer.owesDisConn()
                || isPeerFlushing();
    }

    /** Returns a number that grows as data leaves and arrives. */
    long progress() {
        return ring.posted + ring.completed + sendBuffer.delivered;
    }

    boolean haveBothEnded() {
        return receiveBuffer.hasReceivedDisConn && sendBuffer.hasSentDisConn;
    }

    /** A message without data. A negative number stands for none. */
    private record ControlMessage(int mid, int number) {}
}
