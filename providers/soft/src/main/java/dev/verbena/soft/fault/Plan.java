package dev.verbena.soft.fault;

import dev.verbena.soft.fault.Faults.Partition;
import java.net.SocketException;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicLong;
import java.util.random.RandomGenerator;

/** Faults that have begun on one device: their clock, their chance, and their count of calls. Thread-safe. */
final class Plan {
    /** How long TCP's keep-alive, as the real sockets set it, lets a peer be silent. */
    private static final long KEEPALIVE_NANOS = 90_000_000_000L;

    final Faults faults;
    final VerbFaults verbs;

    private final long began;
    private final long base;
    private final AtomicLong calls = new AtomicLong();

    Plan(Faults faults, long now) {
        this.faults = faults;
        this.verbs = new VerbFaults(faults.verbs());
        this.began = now;
        this.base = new SplittableRandom(faults.seed().orElseThrow()).nextLong();
    }

    /** Each stream has a source of its own, so that its faults do not depend on how the streams interleave. */
    RandomGenerator randomFor(long stream) {
        return new SplittableRandom(base + stream);
    }

    <A> PacketFaults<A> newLink(long number) {
        return new PacketFaults<>(faults, randomFor(number), began);
    }

    /** Counts a call, and returns whether it is the one that fails. */
    boolean failsCall() {
        return calls.incrementAndGet() == faults.failingCall();
    }

    void countCall() throws SocketException {
        if (failsCall()) {
            throw new SocketException("Input/output error (the fault fail=" + faults.failingCall() + ")");
        }
    }

    boolean isCut(long now) {
        return faults.partitionAt(now - began) != null;
    }

    /** Returns whether a partition has lasted so long that TCP gives up a stream that was opened before it. */
    boolean hasTimedOut(long openedAt, long now) {
        Partition partition = faults.partitionAt(now - began);
        return partition != null
                && openedAt - began <= partition.start()
                && now - began - partition.start() >= KEEPALIVE_NANOS;
    }

    /** Returns how often the port has gone down or come back, so an odd number means that it is down. */
    int portChanges(long now) {
        int changes = 0;
        for (int index = 0; index < faults.outages().size(); index++) {
            Partition outage = faults.outages().get(index);
            changes += (outage.start() <= now - began ? 1 : 0) + (outage.end() <= now - began ? 1 : 0);
        }
        return changes;
    }

    /** Returns how long until a partition or an outage starts, times streams out, or ends. */
    long nanosToChange(long now) {
        return Math.min(nanosToChange(faults.partitions(), now - began), nanosToChange(faults.outages(), now - began));
    }

    private static long nanosToChange(List<Partition> partitions, long elapsed) {
        for (Partition partition : partitions) {
            if (elapsed < partition.start()) {
                return partition.start() - elapsed;
            }
            if (elapsed < partition.end()) {
                long timeout = partition.start() + KEEPALIVE_NANOS;
                return (elapsed < timeout ? Math.min(timeout, partition.end()) : partition.end()) - elapsed;
            }
        }
        return Faults.NEVER;
    }
}
