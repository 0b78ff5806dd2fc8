package dev.verbena.nfs.rpc;

import dev.verbena.Addresses;
import dev.verbena.common.LocalUser;
import dev.verbena.common.Log;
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
    private final InetSocketAddress address;
    private final LongSupplier clock;
    private volatile @Nullable LocalUser localUser;
    private final AtomicBoolean claimedAnother = new AtomicBoolean();
    private final AtomicInteger pendingWaits = new AtomicInteger();
    private volatile long lastProgress;
    private long probedAt;
    private final AtomicBoolean dropped = new AtomicBoolean();

    protected RpcServerTransport(InetSocketAddress address, LongSupplier clock) {
        this.address = address;
        this.clock = clock;
        probedAt = clock.getAsLong();
        lastProgress = probedAt;
    }

    public final InetSocketAddress address() {
        return address;
    }

    /** Makes every call count as this user's, whatever it claims. */
    final void confineTo(LocalUser user) {
        localUser = user;
    }

    /** The calls of a confined peer need a name service and further checks on the disk. */
    final boolean isConfined() {
        return localUser != null;
    }

    /** Returns the longest READ that the transport's own thread answers. A longer one would hold up its other connections. */
    public int nonBlockingReadLimit() {
        return 64 * 1024;
    }

    /** Returns the effective credentials of a call. It can block on a name service. */
    final Credentials vouchFor(Credentials claimed) {
        LocalUser user = localUser;
        if (user == null) {
            return claimed;
        }
        if (claimed.uid() != user.uid() && claimed.uid() != Credentials.NOBODY && !claimedAnother.getAndSet(true)) {
            Log.info(this + " claims uid " + Integer.toUnsignedString(claimed.uid()) + ", but is " + user
                    + " of this machine, and is served as that" + RpcServer.TRUST_ALL);
        }
        return claimed.replacedBy(user);
    }

    /** Returns {@code rdma} or {@code tcp}. */
    public abstract String transport();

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
        return Addresses.format(address) + " (" + transport() + ")";
    }
}
