package dev.verbena.roce.cm;

import dev.verbena.roce.port.PortShard;
import dev.verbena.roce.wire.TimeCodes;
import dev.verbena.soft.Counter;
import dev.verbena.soft.Timer;
import dev.verbena.soft.net.UdpAddress;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** Retransmits a MAD at growing intervals, until it is answered or its deadline passes. */
final class MadRetransmitter {
    private static final long FIRST_INTERVAL_NANOS = 100_000_000;
    private static final long LONGEST_INTERVAL_NANOS = 400_000_000;

    /** Caps an MRA's service timeout: the promised reply may be lost too, and only a retransmission makes the peer repeat it. */
    private static final long LONGEST_PAUSE_NANOS = 1_000_000_000;

    private final PortShard shard;
    private final ConnectionManager manager;
    private final UdpAddress peer;
    private final Timer timer;
    private @Nullable Mad message;
    private Runnable onExpiry = () -> {};
    private long deadline;
    private long interval;

    MadRetransmitter(ConnectionManager manager, PortShard shard, UdpAddress peer) {
        this.manager = manager;
        this.shard = shard;
        this.peer = peer;
        timer = shard.worker.newTimer(this::onTimer);
    }

    /** Replaces any earlier MAD and deadline. With a null MAD, only the deadline runs. */
    void start(@Nullable Mad first, Duration limit, Runnable expired) {
        deadline = shard.worker.now() + limit.toNanos();
        onExpiry = expired;
        replace(first);
    }

    /** Continues with another MAD, and keeps the deadline. */
    void replace(@Nullable Mad next) {
        message = next;
        interval = next == null ? Long.MAX_VALUE : FIRST_INTERVAL_NANOS;
        sendNow();
        waitFor(interval);
    }

    void sendNow() {
        if (message != null) {
            manager.send(shard, peer, message);
        }
    }

    /** The peer has received the MAD, and its service timeout says how long the reply may take. */
    void onMra(Mad mra) {
        long promised = TimeCodes.timeoutNanos(mra.get(CmField.MRA_SERVICE_TIMEOUT));
        waitFor(Math.clamp(promised, FIRST_INTERVAL_NANOS, LONGEST_PAUSE_NANOS));
    }

    private void waitFor(long nanos) {
        long now = shard.worker.now();
        timer.startAt(now + Math.min(nanos, deadline - now));
    }

    private void onTimer() {
        if (shard.worker.now() - deadline >= 0) {
            onExpiry.run();
            return;
        }
        shard.worker.count(Counter.WIRE_RETRIES, 1);
        sendNow();
        interval = Math.min(2 * interval, LONGEST_INTERVAL_NANOS);
        waitFor(interval);
    }

    void stop() {
        timer.cancel();
        message = null;
    }
}
