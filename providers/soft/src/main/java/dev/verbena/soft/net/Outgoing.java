package dev.verbena.soft.net;

import static java.util.Objects.requireNonNull;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** Datagrams that lie side by side in one buffer, and leave together. */
public final class Outgoing {
    public static final int MAX_DATAGRAMS = 256;

    /** What Linux cuts out of one send, since 4.18. */
    private static final int MAX_GSO_SEGMENTS = 64;

    private static final int MAX_GSO_BYTES = 65_507;

    private final MemorySegment memory;
    private final ByteBuffer bytes;
    private final Sealer sealer;
    private final @Nullable UdpAddress[] destinations = new UdpAddress[MAX_DATAGRAMS];
    private final int[] offsets = new int[MAX_DATAGRAMS + 1];
    private final int[] ids = new int[MAX_DATAGRAMS];
    private final boolean[] withheld = new boolean[MAX_DATAGRAMS];
    private int count;
    private boolean mayFragment = true;

    public Outgoing(MemorySegment memory, Sealer sealer) {
        this.memory = memory;
        this.bytes = memory.asByteBuffer();
        this.sealer = sealer;
    }

    public boolean hasRoomFor(int length) {
        return count < MAX_DATAGRAMS && length <= bytes.capacity() - end();
    }

    /** Returns where the next datagram is to be written. */
    public int end() {
        return offsets[count];
    }

    /** Takes the bytes that were written at the {@link #end} as a datagram. */
    public void add(UdpAddress to, int length) {
        destinations[count] = to;
        withheld[count] = false;
        offsets[count + 1] = offsets[count] + length;
        count++;
    }

    public void clear() {
        count = 0;
        mayFragment = true;
    }

    /** Has the datagrams that are too long for their path dropped and not fragmented, until {@link #clear}. */
    public void forbidFragments() {
        mayFragment = false;
    }

    boolean mayFragment() {
        return mayFragment;
    }

    /** Finishes a datagram, once its IPv4 ID is known. */
    public void seal(int index, int id) {
        ids[index] = id;
        sealer.seal(bytes, offsets[index], length(index), to(index), id);
    }

    /** Keeps a datagram from being sent with the others, and finishes it as one that travels alone. */
    public void withhold(int index) {
        withheld[index] = true;
        seal(index, 0);
    }

    public boolean isWithheld(int index) {
        return withheld[index];
    }

    /**
     * Seals the GSO batch that starts at {@code first}, and returns where it ends. The kernel cuts the batch into datagrams of
     * one size, of which the last may be shorter, and gives them the IDs 0, 1, 2 and so on.
     */
    public int sealGsoBatch(int first) {
        int size = length(first);
        int end = first + 1;
        while (end < count
                && end - first < MAX_GSO_SEGMENTS
                && !withheld[end]
                && length(end - 1) == size
                && length(end) <= size
                && offsets[end + 1] - offsets[first] <= MAX_GSO_BYTES
                && to(end).equals(to(first))) {
            end++;
        }
        for (int index = first; index < end; index++) {
            seal(index, index - first);
        }
        return end;
    }

    public MemorySegment memory() {
        return memory;
    }

    /** Returns a view of {@link #memory}, whose position and limit are to be left cleared. */
    public ByteBuffer bytes() {
        return bytes;
    }

    public int count() {
        return count;
    }

    public UdpAddress to(int index) {
        return requireNonNull(destinations[index]);
    }

    public int offset(int index) {
        return offsets[index];
    }

    public int length(int index) {
        return offsets[index + 1] - offsets[index];
    }

    public int id(int index) {
        return ids[index];
    }

    public byte[] copyOf(int index) {
        byte[] copy = new byte[length(index)];
        bytes.get(offsets[index], copy);
        return copy;
    }

    /** Writes the part of a datagram that depends on its IP header. */
    public interface Sealer {
        void seal(ByteBuffer bytes, int offset, int length, UdpAddress to, int id);
    }
}
