package dev.verbena.sdp.stream;

import dev.verbena.Access;
import dev.verbena.Grant;
import dev.verbena.LimitExceededException;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Reference;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.util.concurrent.locks.ReentrantLock;

/** Writing to a {@link Stream}: into its ring or, from a large direct buffer, by letting the reader fetch it. */
final class Writer {
    private static final int LEAST_WITHOUT_COPY = 256 * 1024;
    private static final int MOST_ON_OFFER = 2 << 20;
    private static final int STEP = Wiring.LONG - Header.BYTES;

    /** A reader that is not there by then may itself be waiting for this write to return. */
    private static final Wait OFFER_PATIENCE = new Wait(true, 50, true);

    /** How long a write that is cut short waits for the peer to give its buffer back, before it resets the connection. */
    private static final Wait CANCEL_PATIENCE = new Wait(true, 500, false);

    /** After an offer that was not taken, so many bytes are copied before the next. */
    private static final int BACK_OFF = 64 << 20;

    private final Stream stream;
    private final ReentrantLock turn = new ReentrantLock();
    private long copyFirst;

    Writer(Stream stream) {
        this.stream = stream;
    }

    static boolean hasRoom(Conversation conversation) {
        return conversation.outbox.room(conversation.wiring.ringDone) >= STEP;
    }

    int write(ByteBuffer from, Wait wait) throws IOException {
        int start = from.position();
        // Whoever has it gives it up when the stream closes.
        turn.lock();
        stream.lock.lock();
        try {
            Conversation conversation = stream.conversation();
            Outbox outbox = conversation.outbox;
            requireWritable(outbox);
            stream.vigil.isWriting = true;
            while (from.hasRemaining()
                    && stream.await(
                            () -> outbox.room(conversation.wiring.ringDone)
                                            >= Math.min(STEP, wait.blocks() ? from.remaining() : 1)
                                    || outbox.isShut
                                    || !stream.isWired(),
                            wait)) {
                requireWritable(outbox);
                if (wait.blocks() && from.isDirect() && from.remaining() >= LEAST_WITHOUT_COPY && copyFirst <= 0) {
                    offer(conversation, from);
                } else {
                    int count = Math.min(from.remaining(), outbox.room(conversation.wiring.ringDone));
                    outbox.put(from, count);
                    copyFirst -= count;
                    stream.advance();
                }
                // What is held up may wait only for news that has come already.
                if (outbox.unposted() > 0) {
                    stream.pump();
                }
            }
            return from.position() - start;
        } finally {
            stream.lock.unlock();
            turn.unlock();
        }
    }

    private void requireWritable(Outbox outbox) throws SocketException {
        if (outbox.isShut) {
            throw new SocketException("Broken pipe");
        }
        if (!stream.isWired()) {
            throw stream.broken("Broken pipe");
        }
    }

    private void offer(Conversation conversation, ByteBuffer from) throws IOException {
        int length = Math.min(from.remaining(), MOST_ON_OFFER);
        copyFirst = BACK_OFF;
        MemorySegment memory = MemorySegment.ofBuffer(from).asSlice(0, length);
        try (Region source = stream.stack.canOffer(memory) ? stream.stack.register(memory) : null;
                Grant grant = source == null
                        ? null
                        : conversation.wiring.queuePair.share(source, 0, length, Access.REMOTE_READ)) {
            if (grant != null) {
                Outbox.Offer offer = new Outbox.Offer(grant.remote(), from.get(from.position()));
                try {
                    awaitReader(conversation, offer);
                } finally {
                    from.position(from.position() + offer.taken);
                }
                copyFirst = offer.taken > 1 ? 0 : BACK_OFF;
            }
        } catch (RdmaException | LimitExceededException | IllegalStateException cannotShare) {
            // It is copied.
        } finally {
            Reference.reachabilityFence(from);
        }
    }

    private void awaitReader(Conversation conversation, Outbox.Offer offer) throws IOException {
        conversation.outbox.offer = offer;
        try {
            stream.advance();
            while (!offer.isOver() && stream.isWired()) {
                int taken = offer.taken;
                if (!stream.await(
                        () -> offer.isOver() || offer.taken != taken || !stream.isWired(),
                        offer.isCancelled ? Wait.ON_A_CHANNEL : OFFER_PATIENCE)) {
                    conversation.cancelOffer();
                    stream.advance();
                }
            }
        } catch (IOException closedOrInterrupted) {
            conversation.cancelOffer();
            stream.advance();
            CANCEL_PATIENCE.until(() -> stream.pump() && (offer.isOver() || !stream.isWired()), stream.vigil::sleep);
            throw closedOrInterrupted;
        } finally {
            conversation.outbox.offer = null;
            // The caller's buffer cannot be left to the peer.
            if (!offer.isOver()) {
                stream.abort("a write was cut short");
            }
            stream.advance();
        }
    }
}
