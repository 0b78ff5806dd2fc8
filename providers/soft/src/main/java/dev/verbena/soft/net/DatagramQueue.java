package dev.verbena.soft.net;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import org.jspecify.annotations.Nullable;

/**
 * Copies of datagrams for one port, on their way from one worker to another. Any thread may offer, and one at a time drains. Buffers are
 * reused, so it allocates only when it grows longer than it has been.
 */
public final class DatagramQueue {
    public static final int CAPACITY = 4096;

    private final int maxLength;
    private final ArrayDeque<Incoming> queued = new ArrayDeque<>();
    private final ArrayDeque<Incoming> spare = new ArrayDeque<>();

    public DatagramQueue(int maxLength) {
        this.maxLength = maxLength;
    }

    /** Returns false if the queue is full. */
    public synchronized boolean offer(Incoming datagram) {
        if (queued.size() == CAPACITY) {
            return false;
        }
        Incoming copy = spare.isEmpty() ? new Incoming(Arena.ofAuto().allocate(maxLength), datagram.to()) : spare.pop();
        MemorySegment.copy(datagram.memory(), datagram.offset(), copy.memory(), 0, datagram.length());
        return queued.add(copy.set(datagram.from(), 0, datagram.length(), datagram.likelyId()));
    }

    public synchronized int size() {
        return queued.size();
    }

    /** Delivers, in order, the datagrams that are queued now. */
    public void drainTo(DatagramPort.Receiver receiver) {
        Incoming datagram = null;
        for (int left = size(); left > 0; left--) {
            datagram = exchange(datagram);
            receiver.onDatagram(datagram);
        }
        recycle(datagram);
        receiver.onPause();
    }

    private synchronized Incoming exchange(@Nullable Incoming delivered) {
        recycle(delivered);
        return queued.remove();
    }

    private synchronized void recycle(@Nullable Incoming delivered) {
        if (delivered != null) {
            spare.push(delivered);
        }
    }
}
