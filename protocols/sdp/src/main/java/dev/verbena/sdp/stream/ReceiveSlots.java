package dev.verbena.sdp.stream;

import dev.verbena.ReceiveQueue;
import dev.verbena.Region;
import dev.verbena.common.Endpoint;
import dev.verbena.sdp.stream.SharedBuffers.Buffer;
import dev.verbena.sdp.stream.SharedBuffers.Kind;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * The receives of a connection, in the size that its peer has asked for. Guarded by its {@link SdpConnection}'s lock.
 *
 * <p>The short ones are the connection's own, and a block of longer ones is borrowed. A posted receive cannot be taken back, so each slot
 * changes its size when it is next posted. A block is given back once the last slot has left it.
 */
final class ReceiveSlots {
    static final int COUNT = 16;

    // The sizes, with the header.
    static final int SHORT = Bsdh.BYTES + 512;
    static final int MEDIUM = Bsdh.BYTES + 8 * 1024;
    static final int LONG = Bsdh.BYTES + 64 * 1024;

    private final ReceiveQueue queue;
    private final SharedBuffers shared;
    private final Chunk[] chunks = new Chunk[COUNT];

    /** Where each slot lies, whether it is posted or holds a message. */
    private final Block[] blocks = new Block[COUNT];

    private final Block own;
    private @Nullable Block medium;
    private @Nullable Block large;

    /** Where slots are posted from now on. */
    private Block current;

    /** The endpoint has posted its receives, which are the short ones. {@code memory} views its region. */
    ReceiveSlots(Endpoint endpoint, ByteBuffer memory, SharedBuffers shared) {
        this.shared = shared;
        queue = endpoint.queuePair.receiveQueue();
        own = new Block(SHORT, endpoint.region, memory, null);
        own.slots = COUNT;
        own.posted = COUNT;
        current = own;
        Arrays.fill(blocks, own);
        Arrays.setAll(chunks, slot -> new Chunk(slot, memory));
    }

    /** Returns the message that has completed a receive. The chunk is valid until it is posted again. */
    Chunk onReceived(int slot, int length) {
        blocks[slot].posted--;
        return place(chunks[slot], length);
    }

    private Chunk place(Chunk chunk, int length) {
        int size = blocks[chunk.slot].size;
        chunk.start = chunk.slot * size;
        chunk.end = chunk.start + length;
        chunk.limit = chunk.start + size;
        return chunk;
    }

    /** Stages the receive of a slot. */
    void post(Chunk chunk) {
        if (!blocks[chunk.slot].equals(current)) {
            moveToCurrent(chunk);
        }
        queue.receive(chunk.slot, current.region, (long) chunk.slot * current.size, current.size);
        current.posted++;
    }

    /** Returns whether a chunk lies in a shorter slot than those that are posted now. */
    boolean isOutgrown(Chunk chunk) {
        return blocks[chunk.slot].size < current.size;
    }

    /** Moves the bytes of an outgrown chunk to its slot's longer buffer, where more can join them. */
    void enlarge(Chunk chunk) {
        int length = chunk.length();
        current.memory.put(chunk.slot * current.size, chunk.memory, chunk.start, length);
        moveToCurrent(chunk);
        place(chunk, length);
    }

    private void moveToCurrent(Chunk chunk) {
        Block left = blocks[chunk.slot];
        blocks[chunk.slot] = current;
        chunk.memory = current.memory;
        current.slots++;
        left.slots--;
        giveBackIfUnused(left);
    }

    private void giveBackIfUnused(Block block) {
        if (block.slots == 0 && block.borrowed != null && !block.equals(current)) {
            medium = block.equals(medium) ? null : medium;
            large = block.equals(large) ? null : large;
            shared.giveBack(block.borrowed);
        }
    }

    /** Changes to the least size that holds so much. Without the memory for that, it becomes no shorter than it is. */
    void resize(int wanted) {
        Block next = wanted <= SHORT ? own : wanted <= MEDIUM ? medium() : large();
        if (next == null && wanted > MEDIUM && current.size < MEDIUM) {
            next = medium();
        }
        if (next != null) {
            Block left = current;
            current = next;
            giveBackIfUnused(left);
        }
    }

    private @Nullable Block medium() {
        medium = medium != null ? medium : borrow(Kind.MEDIUM_RECEIVES, MEDIUM);
        return medium;
    }

    private @Nullable Block large() {
        large = large != null ? large : borrow(Kind.LONG_RECEIVES, LONG);
        return large;
    }

    private @Nullable Block borrow(Kind kind, int size) {
        Buffer buffer = shared.borrow(kind);
        return buffer == null ? null : new Block(size, buffer.region(), buffer.bytes(), buffer);
    }

    /** Returns the size that every receive has at least from now on, or 0 while shorter ones are still posted. */
    int size() {
        return hasPostedShorter(own) || hasPostedShorter(medium) ? 0 : current.size;
    }

    private boolean hasPostedShorter(@Nullable Block block) {
        return block != null && block.posted > 0 && block.size < current.size;
    }

    /** Lets go of what it has borrowed, once the queue pair is disconnected and no chunk will be read. */
    void free() {
        discard(medium);
        discard(large);
        medium = null;
        large = null;
    }

    private void discard(@Nullable Block block) {
        if (block != null && block.borrowed != null) {
            shared.discard(block.borrowed);
        }
    }

    /** A buffer of one size for each slot. */
    private static final class Block {
        final int size;
        final Region region;
        final ByteBuffer memory;
        final @Nullable Buffer borrowed;

        /** How many slots lie in it, and how many of those are posted. */
        int slots;

        int posted;

        Block(int size, Region region, ByteBuffer memory, @Nullable Buffer borrowed) {
            this.size = size;
            this.region = region;
            this.memory = memory;
            this.borrowed = borrowed;
        }
    }
}
