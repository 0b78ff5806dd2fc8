package dev.verbena.soft.fault;

import java.nio.ByteBuffer;
import java.util.PriorityQueue;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * One direction of a faulty packet link: packets and time go in, and packets come out. It does no I/O and reads no clock.
 *
 * @param <A> where a packet is going
 */
final class PacketFaults<A> {
    static final int MAX_PACKETS = 4096;
    static final int MAX_BYTES = 4 << 20;

    /** How far a reordered packet falls behind. */
    static final long REORDER_NANOS = 1_000_000;

    private final Faults faults;
    private final RandomGenerator random;
    private final long began;
    private final PriorityQueue<Flight<A>> flights = new PriorityQueue<>(
            (a, b) -> a.due != b.due ? Long.compare(a.due, b.due) : Long.compare(a.number, b.number));
    private long numbered;
    private long lastDue;
    private int bytes;

    /** {@code now} is when the faults begin. */
    PacketFaults(Faults faults, RandomGenerator random, long now) {
        this.faults = faults;
        this.random = random;
        this.began = now;
    }

    /** Decides what befalls one packet. It always draws the same, so that adding one fault does not move the others. */
    static Fate draw(Faults faults, RandomGenerator random, int length) {
        long jitter = (long) (random.nextDouble() * (double) (faults.mostDelay() - faults.leastDelay()));
        boolean lost = random.nextDouble() < faults.loss();
        boolean duplicated = random.nextDouble() < faults.duplicate();
        boolean reordered = random.nextDouble() < faults.reorder();
        boolean corrupted = random.nextDouble() < faults.corrupt() && length > 0;
        boolean resets = random.nextDouble() < faults.reset();
        int bit = (int) (random.nextDouble() * length * Byte.SIZE);
        return new Fate(faults.leastDelay() + jitter, lost, duplicated, reordered, corrupted ? bit : -1, resets);
    }

    Fate next(int length) {
        return draw(faults, random, length);
    }

    /** Returns whether a packet would leave at once and unchanged, so that it need not be offered. */
    boolean letsPass(Fate fate, long now) {
        return fate.delay == 0
                && !fate.lost
                && !fate.duplicated
                && !fate.reordered
                && fate.flippedBit < 0
                && lastDue <= now - began
                && nanosToNext(now) > 0
                && !isCut(now);
    }

    boolean isEmpty() {
        return flights.isEmpty();
    }

    /** Copies a packet in. Returns false if the link is full, and has dropped it as a router would. */
    boolean offer(A address, ByteBuffer packet, Fate fate, long now) {
        if (fate.lost || isCut(now)) {
            return true;
        }
        byte[] content = new byte[packet.remaining()];
        packet.get(packet.position(), content);
        fate.damage(content);
        // Only a reordered packet is overtaken, however the delay varies.
        lastDue = Math.max(lastDue, now - began + fate.delay);
        long due = lastDue + (fate.reordered ? REORDER_NANOS : 0);
        boolean taken = add(address, content, due);
        if (taken && fate.duplicated) {
            add(address, content, due);
        }
        return taken;
    }

    private boolean add(A address, byte[] content, long due) {
        if (flights.size() == MAX_PACKETS || content.length > MAX_BYTES - bytes) {
            return false;
        }
        bytes += content.length;
        flights.add(new Flight<>(new Packet<>(address, ByteBuffer.wrap(content).asReadOnlyBuffer()), due, numbered++));
        return true;
    }

    /** Takes the next packet that is due, or returns null. Those that fall due in a partition are lost. */
    @Nullable
    Packet<A> poll(long now) {
        while (nanosToNext(now) == 0) {
            Flight<A> flight = flights.remove();
            bytes -= flight.packet.bytes.remaining();
            if (faults.partitionAt(flight.due) == null) {
                return flight.packet;
            }
        }
        return null;
    }

    /** Returns how long until a packet is due, which is a year if there is none. */
    long nanosToNext(long now) {
        return flights.isEmpty() ? Faults.NEVER : Math.max(0, flights.element().due - (now - began));
    }

    /** Returns whether a partition is in force, in which the link must drop what it receives too. */
    boolean isCut(long now) {
        return faults.partitionAt(now - began) != null;
    }

    /** A packet as it leaves the link. */
    record Packet<A>(A address, ByteBuffer bytes) {}

    /** What befalls one packet. {@code flippedBit} is -1 unless it is corrupted. */
    record Fate(long delay, boolean lost, boolean duplicated, boolean reordered, int flippedBit, boolean resets) {
        void damage(byte[] content) {
            if (flippedBit >= 0) {
                content[flippedBit / Byte.SIZE] ^= (byte) (1 << (flippedBit % Byte.SIZE));
            }
        }
    }

    private record Flight<A>(Packet<A> packet, long due, long number) {}
}
