package dev.verbena.soft.fault;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.soft.fault.PacketFaults.Fate;
import dev.verbena.soft.net.IoVector;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * What TCP makes of packet faults: the bytes that a stream has taken, and when each may go on. They stay in order, so a
 * lost or reordered segment holds up all behind it, and a duplicate has no effect.
 */
final class Segments {
    /** The payload of an Ethernet frame. */
    static final int SIZE = 1460;

    static final int WINDOW = 256 * 1024;

    private static final int MAX_SEGMENTS = 4096;

    /** With a round trip added, the pause for a first loss. It doubles each time that the segment is lost again. */
    private static final long RETRANSMIT_NANOS = 10_000_000;

    private static final long MAX_RETRANSMIT_NANOS = 120_000_000_000L;
    private static final int MAX_RETRANSMITS = 15;

    private final ArrayDeque<Segment> queue = new ArrayDeque<>(0);
    private final long stream;
    private Plan plan;
    private RandomGenerator random;
    int bytes;

    /** How much of the first segment has gone on. */
    private int sent;

    Segments(Plan plan, long stream) {
        this.stream = stream;
        this.plan = plan;
        random = plan.randomFor(stream);
    }

    /** Takes as much of a write as there is room for, and returns how much that is. */
    int add(IoVector from, Plan current, long now) {
        int taken = 0;
        while (taken < from.length() && hasRoom()) {
            byte[] content = new byte[Math.min(Math.min(SIZE, WINDOW - bytes), from.length() - taken)];
            from.copyTo(taken, content, 0, content.length);
            add(Kind.DATA, content, current, now);
            taken += content.length;
        }
        return taken;
    }

    void addFin(Plan current, long now) {
        add(Kind.FIN, new byte[0], current, now);
    }

    private void add(Kind kind, byte[] content, Plan current, long now) {
        if (!current.equals(plan)) {
            plan = current;
            random = plan.randomFor(stream);
        }
        Faults faults = plan.faults;
        long due = now;
        long pause = RETRANSMIT_NANOS + 2 * faults.mostDelay();
        Fate fate = PacketFaults.draw(faults, random, content.length);
        for (int tries = 0; fate.lost() && tries < MAX_RETRANSMITS; tries++) {
            pause = Math.min(pause, MAX_RETRANSMIT_NANOS);
            due += pause;
            pause *= 2;
            fate = PacketFaults.draw(faults, random, content.length);
        }
        due += fate.delay() + (fate.reordered() ? PacketFaults.REORDER_NANOS : 0);
        fate.damage(content);
        queue.add(new Segment(fate.lost() ? Kind.TIMEOUT : fate.resets() ? Kind.RESET : kind, content, due));
        bytes += content.length;
    }

    boolean hasRoom() {
        return bytes < WINDOW && queue.size() < MAX_SEGMENTS;
    }

    boolean isEmpty() {
        return queue.isEmpty();
    }

    long nanosToNext(long now) {
        return queue.isEmpty() ? Faults.NEVER : Math.max(0, queue.getFirst().due - now);
    }

    /** Returns what is next, or null if nothing is due. */
    @Nullable
    Kind due(long now) {
        return queue.isEmpty() || nanosToNext(now) > 0 ? null : queue.getFirst().kind;
    }

    /** Stages the run of data that is due. */
    void stage(IoVector out, long now) {
        out.clear();
        int skip = sent;
        for (Segment segment : queue) {
            if (segment.kind != Kind.DATA || segment.due - now > 0 || out.stagingLeft() < SIZE) {
                return;
            }
            int length = segment.content.length - skip;
            MemorySegment.copy(segment.content, skip, out.staging(), JAVA_BYTE, out.stage(length), length);
            skip = 0;
        }
    }

    /** Forgets bytes that were staged and have gone on. */
    void remove(int count) {
        bytes -= count;
        sent += count;
        while (sent > 0 && sent >= queue.getFirst().content.length) {
            sent -= queue.removeFirst().content.length;
        }
    }

    void removeFin() {
        queue.removeFirst();
    }

    void clear() {
        queue.clear();
        bytes = 0;
        sent = 0;
    }

    enum Kind {
        DATA,
        FIN,
        RESET,
        TIMEOUT
    }

    @SuppressWarnings("ArrayRecordComponent")
    private record Segment(Kind kind, byte[] content, long due) {}
}
