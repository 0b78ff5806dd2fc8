package dev.verbena.nfs.rpc;

import dev.verbena.common.LocalUser;
import dev.verbena.common.Log;
import dev.verbena.common.PeerEvent;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * The server's end of one connection, over TCP or RDMA.
 *
 * <p>The state in this class is thread-safe: the transport's thread and the disk threads all use it. Each subclass states its own
 * contract.
 */
public abstract class RpcServerTransport {
    /** Either {@code rdma} or {@code tcp}. */
    public final String transport;

    /** The longest READ that the transport's own thread answers. A longer one would hold up its other connections. */
    public final int nonBlockingReadLimit;

    public final InetSocketAddress address;

    /** Unlike this object, it is small enough to keep once the connection has ended. */
    public final Log.Peer identity;

    private final LongSupplier clock;

    /** If it is set, every call counts as this user's, whatever it claims. */
    volatile @Nullable LocalUser localUser;

    private final AtomicBoolean claimedAnother = new AtomicBoolean();
    private final AtomicInteger pendingWaits = new AtomicInteger();
    private volatile long lastProgress;
    private long probedAt;
    private final AtomicBoolean dropped = new AtomicBoolean();

    protected RpcServerTransport(String transport, int readLimit, InetSocketAddress address, LongSupplier clock) {
        this.transport = transport;
        nonBlockingReadLimit = readLimit;
        this.address = address;
        identity = new Log.Peer(address, transport);
        this.clock = clock;
        probedAt = clock.getAsLong();
        lastProgress = probedAt;
    }

    /** Returns the effective credentials of a call. It can block on a name service. */
    final Credentials vouchFor(Credentials claimed) {
        LocalUser user = localUser;
        if (user == null) {
            return claimed;
        }
        if (claimed.uid() != user.uid() && claimed.uid() != Credentials.NOBODY && !claimedAnother.getAndSet(true)) {
            Log.event(
                    PeerEvent.RESTRICT,
                    identity,
                    this + " claims uid " + Integer.toUnsignedString(claimed.uid()) + ", but is " + user
                            + " of this machine, and is served as that" + RpcServer.TRUST_ALL);
        }
        return claimed.replacedBy(user, identity);
    }

    /** Has the transport's thread look at this connection soon, as when it is dropped or has been given a buffer. It must not wait. */
    protected abstract void wakeUp();

    /** Has the transport check that an idle peer is alive, without waiting. TCP has keep-alives of its own. */
    protected void probe() {}

    /** Returns whether an interval has passed since the last progress and the last probe, and then starts the next. */
    final synchronized boolean beginProbe(long now, Duration interval) {
        boolean isDue = now - lastProgress > interval.toNanos() && now - probedAt > interval.toNanos();
        probedAt = isDue ? now : probedAt;
        return isDue;
    }

    public final void drop() {
        if (!dropped.getAndSet(true)) {
            wakeUp();
        }
    }

    public final boolean isDropped() {
        return dropped.get();
    }

    /** Notes that the server has begun to wait for the peer to send or to take something. */
    protected final void beginWaiting() {
        if (pendingWaits.get() == 0) {
            noteProgress();
        }
        pendingWaits.incrementAndGet();
    }

    protected final void endWaiting() {
        pendingWaits.decrementAndGet();
        noteProgress();
    }

    protected final void noteProgress() {
        lastProgress = clock.getAsLong();
    }

    final boolean isWaitedFor() {
        return pendingWaits.get() > 0;
    }

    final Duration silence(long now) {
        return Duration.ofNanos(now - lastProgress);
    }

    @Override
    public final String toString() {
        return identity.toString();
    }
}
