package dev.verbena.guard;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Allocates regions between red zones, and keeps freed ones poisoned for a while. The JVM checks every access through a
 * region's own segment, so what this catches comes by raw address: native code, an adapter, or {@code reinterpret}.
 */
public final class GuardedHeap {
    private static final int ZONE = 256;
    private static final int PAGE = 4096;
    private static final long QUARANTINE_BYTES = 16 << 20;
    private static final int QUARANTINE_BLOCKS = 256;
    private static final MemorySegment RED = pattern(0xCC);
    private static final MemorySegment POISON = pattern(0x6B);

    private final Consumer<Finding> findings;
    private final Set<Block> live = new LinkedHashSet<>();
    private final ArrayDeque<Block> quarantine = new ArrayDeque<>();
    private long quarantined;
    private volatile boolean closed;

    public GuardedHeap(Consumer<Finding> findings) {
        this.findings = findings;
    }

    private static MemorySegment pattern(int value) {
        return MemorySegment.ofArray(new byte[PAGE]).fill((byte) value);
    }

    /** Returns zeroed memory, to be given back by {@link Block#free}. */
    public Block allocate(long length, long alignment, History history) {
        Block block = new Block(length, alignment, history);
        synchronized (this) {
            live.add(block);
        }
        return block;
    }

    /** Looks for damage around every live block, and in every freed one. */
    public void check() {
        List<Finding> found = new ArrayList<>();
        synchronized (this) {
            live.forEach(block -> block.checkZones(found));
            quarantine.forEach(block -> block.checkPoison(found));
        }
        found.forEach(findings);
    }

    /** Gives the freed blocks back to the system. */
    public void close() {
        closed = true;
        trimQuarantine();
    }

    private void trimQuarantine() {
        List<Finding> found = new ArrayList<>();
        synchronized (this) {
            while (quarantine.size() > (closed ? 0 : QUARANTINE_BLOCKS) || quarantined > QUARANTINE_BYTES) {
                Block oldest = quarantine.removeFirst();
                quarantined -= oldest.body.byteSize();
                oldest.checkPoison(found);
                oldest.backing.close();
            }
        }
        found.forEach(findings);
    }

    /** The memory of one region. */
    public final class Block {
        private final History history;
        private final Arena backing = Arena.ofShared();
        private final MemorySegment whole;
        private final MemorySegment body;
        private final long front;

        /** The application's view, which ends before the memory does. Null without native access. */
        private final @Nullable Arena lease;

        private final MemorySegment segment;

        @SuppressWarnings("restricted")
        private Block(long length, long alignment, History history) {
            this.history = history;
            front = Math.max(ZONE, alignment);
            whole = backing.allocate(front + length + ZONE, alignment);
            body = whole.asSlice(front, length);
            whole.asSlice(front - ZONE, ZONE).copyFrom(RED.asSlice(0, ZONE));
            whole.asSlice(front + length).copyFrom(RED.asSlice(0, ZONE));
            lease = GuardedHeap.class.getModule().isNativeAccessEnabled() ? Arena.ofShared() : null;
            segment = lease == null ? body : body.reinterpret(lease, null);
        }

        public MemorySegment segment() {
            return segment;
        }

        public void free() {
            List<Finding> found = new ArrayList<>();
            synchronized (GuardedHeap.this) {
                live.remove(this);
                checkZones(found);
            }
            found.forEach(findings);
            if (lease != null) {
                lease.close();
            }
            if (lease == null || body.byteSize() > QUARANTINE_BYTES) {
                backing.close();
                return;
            }
            body.fill(POISON.get(JAVA_BYTE, 0));
            synchronized (GuardedHeap.this) {
                quarantine.add(this);
                quarantined += body.byteSize();
            }
            trimQuarantine();
        }

        private void checkZones(List<Finding> found) {
            check(-ZONE, ZONE, RED, "underrun", "before its start", found);
            check(body.byteSize(), ZONE, RED, "overrun", "beyond its end", found);
        }

        private void checkPoison(List<Finding> found) {
            check(0, body.byteSize(), POISON, "write after free", "after it was closed", found);
        }

        /** Finds the first damage to a pattern, and restores it so that it is reported once. */
        private void check(
                long offset, long length, MemorySegment pattern, String kind, String where, List<Finding> found) {
            for (long done = 0; done < length; done += PAGE) {
                long step = Math.min(PAGE, length - done);
                String damage = Damage.between(
                        pattern.asSlice(0, step), whole.asSlice(front + offset + done, step), offset + done);
                if (damage != null) {
                    whole.asSlice(front + offset, length).fill(pattern.get(JAVA_BYTE, 0));
                    String fix = pattern.equals(RED)
                            ? "keep writes by raw address within region.length(), or allocate more"
                            : "drop every raw address of a region before closing it";
                    found.add(history.damage(kind, "was written " + where + ", " + damage, null, fix));
                    return;
                }
            }
        }
    }
}
