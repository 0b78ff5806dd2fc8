package dev.verbena.nfs.rpc;

import dev.verbena.Addresses;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;

/** One connection to the server, over either transport. Thread-safe. */
public abstract class Peer {

    private final InetSocketAddress address;
    private final InetSocketAddress local;
    private final AtomicInteger debts = new AtomicInteger();
    private volatile long lastProgress = System.nanoTime();
    private final AtomicBoolean dropped = new AtomicBoolean();

    protected Peer(InetSocketAddress address, InetSocketAddress local) {
        this.address = address;
        this.local = local;
    }

    public final InetSocketAddress address() {
        return address;
    }

    final InetSocketAddress localAddress() {
        return local;
    }

    /** Returns {@code rdma} or {@code tcp}. */
    public abstract String transport();

    /** Has the transport close the connection, without waiting. */
    protected abstract void onDropped();

    public final void drop() {
        if (!dropped.getAndSet(true)) {
            onDropped();
        }
    }

    public final boolean isDropped() {
        return dropped.get();
    }

    /** Notes that the server has begun to wait for the peer to send or to take something. */
    protected final void beginWaiting() {
        if (debts.get() == 0) {
            noteProgress();
        }
        debts.incrementAndGet();
    }

    protected final void endWaiting() {
        debts.decrementAndGet();
        noteProgress();
    }

    protected final void noteProgress() {
        lastProgress = System.nanoTime();
    }

    final boolean isWaitedFor() {
        return debts.get() > 0;
    }

    final Duration silence(long now) {
        return Duration.ofNanos(now - lastProgress);
    }

    @Override
    public final String toString() {
        return Addresses.format(address) + " (" + transport() + ")";
    }
}
