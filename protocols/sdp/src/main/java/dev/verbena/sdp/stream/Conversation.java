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
 * The messages of an established connection. It never waits. Guarded by its {@link Stream}'s lock.
 *
 * <p>No kernel keeps a ring once its process has ended, so a side that is done writing must get its last bytes to a peer whose program
 * may not be reading. It sends a flush request: a ChRcvBuf for the size of a whole ring. The peer acknowledges that at once, as it does
 * a DisConn, and takes the rest of the ring into an overflow buffer if its receives are full.
 */
final class Conversation {
    private static final int SOURCE_BYTES = 16;
    private static final int MAX_CONTROLS = 16;
    private static final int FLUSH_REQUEST = Header.BYTES + Wiring.RING;

    final Wiring wiring;
    final Inbox inbox;
    final Outbox outbox;

    final Delivery delivery = new Delivery();

    /** Whether nobody will read any more, and how much came all the same. */
    boolean discards;

    long discardedBytes;
    boolean endedFirst;
    boolean isWired = true;

    private final Credits credits;
    private final Counters counters;

    /** Those that wait for a credit. */
    private final ArrayDeque<Control> controls = new ArrayDeque<>();

    private int peersReceiveSize;
    private boolean hasAskedToResize;
    private boolean owesResizeAck;
    private boolean hasAskedToFlush;
    private boolean owesUpdate;
    private boolean wasAskedToFlush;
    private boolean hasTriedOverflow;
    private int unreportedBytes;

    Conversation(Wiring wiring, Greeting peer, Counters counters) {
        this.wiring = wiring;
        this.counters = counters;
        credits = new Credits(Wiring.RECEIVES, peer.buffers());
        peersReceiveSize = Math.min(peer.receiveSize(), Wiring.LONG);
        inbox = new Inbox(slot -> release(slot, false));
        outbox = new Outbox(wiring.ring());
    }

    private void release(int slot, boolean heldOnlyAnUpdate) {
        if (isWired) {
            wiring.post(slot);
            credits.onPosted(heldOnlyAnUpdate);
        }
    }

    void discardInput() {
        discards = true;
        inbox.discard();
    }

    void takeArrivals() throws IOException {
        if (!wiring.isIwarp) {
            delivery.onArrived(wiring.ringDone, wiring.isIdle());
        }
        for (Wiring.Arrival arrival; (arrival = wiring.arrivals.poll()) != null; ) {
            Header header = Header.decode(arrival.bytes());
            Header.require(header.length() == arrival.bytes().byteSize(), "a message is not as long as it says");
            credits.take(header);
            delivery.onAcknowledged(header.acknowledged());
            MemorySegment data = take(header, arrival.bytes().asSlice(Header.BYTES));
            counters.add("bytes_received", data.byteSize());
            discardedBytes += discards ? data.byteSize() : 0;
            if (data.byteSize() > 0 && !discards) {
                inbox.add(arrival, (int) data.byteSize());
            } else {
                release(arrival.slot(), header.kind() == Header.DATA && data.byteSize() == 0);
            }
        }
    }

    /** Returns the bytes of the stream that a message holds. */
    private MemorySegment take(Header header, MemorySegment body) throws IOException {
        switch (header.kind()) {
            case Header.DATA -> {
                Header.require(
                        body.byteSize() == 0 || mayCarryData(), "data came behind the end, or behind an advertisement");
                return body;
            }
            case Header.SOURCE_AVAILABLE -> {
                return takeAdvertisement(body);
            }
            case Header.DISCONNECT -> {
                Header.require(
                        body.byteSize() == 0 && mayCarryData(), "the end came twice, or behind an advertisement");
                inbox.hasEnded = true;
                owesUpdate |= wiring.isIwarp;
            }
            case Header.ABORT -> throw new SocketException("the peer has aborted it");
            case Header.CANCEL_SOURCE -> inbox.isCancelled = inbox.advertised != null;
            case Header.SEND_SMALL, Header.READ_COMPLETE -> takeAnswer(header, body);
            case Header.RESIZE -> {
                if (numberIn(body) == FLUSH_REQUEST) {
                    wasAskedToFlush = true;
                    owesUpdate = true;
                } else if (numberIn(body) > Wiring.SHORT) {
                    wiring.grow();
                }
                owesResizeAck = true;
            }
            case Header.RESIZE_ACK -> {
                Header.require(
                        (hasAskedToResize || hasAskedToFlush) && numberIn(body) >= Greeting.LEAST_RECEIVE,
                        "a size of buffer is too small, or was not asked for");
                int size = Math.min(numberIn(body), Wiring.LONG);
                counters.add("resizes", size != peersReceiveSize ? 1 : 0);
                peersReceiveSize = size;
            }
            default -> throw new ProtocolException("a message is of the unknown kind " + header.kind());
        }
        return MemorySegment.NULL;
    }

    private boolean mayCarryData() {
        return !inbox.hasEnded && inbox.advertised == null;
    }

    private static int numberIn(MemorySegment body) throws ProtocolException {
        Header.require(body.byteSize() == Integer.BYTES, "a message has the wrong length for its kind");
        return body.get(Header.INT, 0);
    }

    /** Its length and its address count the bytes that come with it. */
    private MemorySegment takeAdvertisement(MemorySegment body) throws ProtocolException {
        Header.require(
                mayCarryData() && controls.size() < MAX_CONTROLS,
                "an advertisement came behind the end, or behind another");
        Header.require(
                body.byteSize() >= SOURCE_BYTES && body.get(Header.INT, 0) >= body.byteSize() - SOURCE_BYTES,
                "an advertisement has the wrong length");
        MemorySegment first = body.asSlice(SOURCE_BYTES);
        long rest = body.get(Header.INT, 0) - first.byteSize();
        inbox.advertised = rest == 0
                ? null
                : new RemoteRegion(body.get(Header.LONG, 8) + first.byteSize(), rest, body.get(Header.INT, 4));
        return first;
    }

    /** An answer that left before the advertisement arrived is to an earlier one. */
    private void takeAnswer(Header header, MemorySegment body) throws ProtocolException {
        Outbox.Offer offer = outbox.offer;
        if (offer == null || offer.taken == 0 || header.acknowledged() - offer.sequence < 0) {
            return;
        }
        if (header.kind() == Header.SEND_SMALL) {
            offer.isDeclined = true;
        } else {
            int count = numberIn(body);
            Header.require(count >= 0 && count <= offer.buffer.length() - offer.taken, "more was read than advertised");
            offer.taken += count;
            counters.add("bytes_sent", count);
            counters.add("bytes_sent_without_copy", count);
        }
    }

    /** Notes that the first bytes of the advertisement have been Read. */
    void onRead(int count) {
        RemoteRegion advertised = requireNonNull(inbox.advertised);
        inbox.advertised = count == advertised.length() ? null : advertised.slice(count, advertised.length() - count);
        inbox.isCancelled &= inbox.advertised != null;
        unreportedBytes += count;
        counters.add("bytes_received", count);
        counters.add("bytes_received_without_copy", count);
    }

    /** Asks for the rest of the advertisement in messages. */
    void decline() {
        if (inbox.advertised != null) {
            inbox.advertised = null;
            inbox.isCancelled = false;
            controls.add(new Control(Header.SEND_SMALL, -1));
            counters.increment("advertisements_declined");
        }
    }

    void cancelOffer() {
        Outbox.Offer offer = requireNonNull(outbox.offer);
        if (offer.taken == 0) {
            offer.isDeclined = true;
        } else if (!offer.isCancelled && !offer.isOver()) {
            offer.isCancelled = true;
            controls.add(new Control(Header.CANCEL_SOURCE, -1));
            counters.increment("advertisements_cancelled");
        }
    }

    /**
     * Sends all that there are credits for.
     *
     * @param isFetching whether a reader is in the middle of the advertisement
     */
    void advance(boolean isFetching) {
        if (!isFetching && (inbox.isCancelled || discards)) {
            decline();
        }
        sendControls();
        while (outbox.unposted() > 0 && may(Credits.FOR_DATA)) {
            int at = outbox.nextAt();
            int count = outbox.takeUpTo(peersReceiveSize - Header.BYTES);
            delivery.onDataSent(send(Header.DATA, 0, at, count), count);
            counters.add("bytes_sent", count);
        }
        if (outbox.unposted() == 0) {
            sendWhatFollowsTheRing();
        }
        sendFlushRequest();
        // The receive that is owed an update was posted again, so even the last credit gives the peer more than it had.
        if ((owesUpdate || credits.wantsUpdate()) && may(1)) {
            sendUpdate();
        }
        wiring.flush();
    }

    private void sendControls() {
        if (unreportedBytes > 0 && may(Credits.FOR_CONTROL)) {
            send(new Control(Header.READ_COMPLETE, unreportedBytes));
            unreportedBytes = 0;
        }
        while (!controls.isEmpty() && may(Credits.FOR_CONTROL)) {
            send(controls.removeFirst());
        }
        if (owesResizeAck && wiring.receiveSize() > 0 && may(Credits.FOR_CONTROL)) {
            send(new Control(Header.RESIZE_ACK, wiring.receiveSize()));
            owesResizeAck = false;
        }
        if (!hasAskedToResize
                && outbox.unposted() > 4 * peersReceiveSize
                && peersReceiveSize < Wiring.LONG
                && may(Credits.FOR_CONTROL)) {
            send(new Control(Header.RESIZE, Wiring.LONG));
            hasAskedToResize = true;
        }
    }

    private void sendWhatFollowsTheRing() {
        Outbox.Offer offer = outbox.offer;
        if (offer != null && offer.taken == 0 && !offer.isDeclined && may(Credits.FOR_DATA)) {
            MemorySegment body = wiring.head().asSlice(Header.BYTES);
            body.asByteBuffer()
                    .putInt((int) offer.buffer.length())
                    .putInt(offer.buffer.key())
                    .putLong(offer.buffer.address())
                    .put(offer.first);
            offer.sequence = send(Header.SOURCE_AVAILABLE, SOURCE_BYTES + 1, 0, 0);
            offer.taken = 1;
            counters.increment("bytes_sent");
        } else if (offer == null && owesEnd() && may(Credits.FOR_CONTROL)) {
            delivery.onEndSent(send(Header.DISCONNECT, 0, 0, 0));
            endedFirst = !inbox.hasEnded;
        }
    }

    private boolean owesEnd() {
        return outbox.ends && !delivery.hasSentEnd();
    }

    private void sendFlushRequest() {
        boolean needsRoom = !hasAskedToFlush && outbox.posted() < outbox.flushed;
        boolean needsAcknowledgement = wiring.isIwarp && !outbox.ends && delivery.needsRequest(outbox.flushed);
        if ((needsRoom || needsAcknowledgement) && may(Credits.FOR_CONTROL)) {
            send(new Control(Header.RESIZE, FLUSH_REQUEST));
            delivery.onRequestSent();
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
        boolean isNeeded = isPeerFlushing() || (!isFlushed() && credits.available() < Credits.FOR_CONTROL);
        if (!isNeeded || !credits.isFull() || hasTriedOverflow) {
            return false;
        }
        hasTriedOverflow = true;
        MemorySegment buffer = wiring.allocateOverflow();
        if (buffer != null) {
            inbox.overflowInto(buffer);
        }
        return buffer != null;
    }

    private boolean isPeerFlushing() {
        return wasAskedToFlush && !inbox.hasEnded;
    }

    /** Has the next {@link #advance} acknowledge what has arrived, if that does not take the last credit. */
    void acknowledge() {
        owesUpdate |= credits.owesAcknowledgement() && credits.available() >= Credits.FOR_CONTROL;
    }

    void sendUpdate() {
        send(Header.DATA, 0, 0, 0);
    }

    void sendAbort() {
        if (may(1)) {
            send(Header.ABORT, 0, 0, 0);
            wiring.flush();
        }
    }

    private boolean may(int needed) {
        return credits.available() >= needed && wiring.maySend();
    }

    private void send(Control control) {
        wiring.head().set(Header.INT, Header.BYTES, control.number);
        send(control.kind, control.number < 0 ? 0 : Integer.BYTES, 0, 0);
    }

    /** Returns its sequence number. */
    private int send(int kind, int bodyLength, int ringAt, int ringLength) {
        Header header = credits.next(kind, Header.BYTES + bodyLength + ringLength);
        header.encode(wiring.head());
        owesUpdate = false;
        wiring.send(Header.BYTES + bodyLength, ringAt, ringLength);
        return header.sequence();
    }

    /** Returns whether this side or the peer waits for a credit, or for room to send. */
    boolean isHeldUp() {
        return outbox.unposted() > 0 || !controls.isEmpty() || unreportedBytes > 0 || owesEnd() || isPeerFlushing();
    }

    /** Returns whether the peer has so many bytes of the ring, and the end if there is one. */
    boolean hasDelivered(long bytes) {
        return delivery.bytes() >= bytes && (!outbox.ends || delivery.hasDeliveredEnd());
    }

    boolean isFlushed() {
        return hasDelivered(outbox.flushed);
    }

    boolean hasUndeliveredData() {
        return delivery.bytes() < outbox.written();
    }

    /** Returns a number that grows as data leaves and arrives. */
    long progress() {
        return outbox.posted() + wiring.ringDone + delivery.bytes();
    }

    boolean haveBothEnded() {
        return inbox.hasEnded && delivery.hasSentEnd();
    }

    /** A message without data. A negative number stands for none. */
    private record Control(int kind, int number) {}
}
