package dev.verbena.soft.net;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;

/** One received datagram, as a range of a reused buffer. */
public final class Incoming {
    private final MemorySegment memory;
    private final ByteBuffer bytes;
    private UdpAddress from;
    private final UdpAddress to;
    private int offset;
    private int length;
    private int likelyId;

    /** {@code to} is the address of the port or group. */
    public Incoming(MemorySegment memory, UdpAddress to) {
        this.memory = memory;
        this.bytes = memory.asByteBuffer();
        this.from = to;
        this.to = to;
    }

    public Incoming set(UdpAddress sender, int start, int size, int id) {
        from = sender;
        offset = start;
        length = size;
        likelyId = id;
        return this;
    }

    public MemorySegment memory() {
        return memory;
    }

    /** Returns a view of {@link #memory}, whose position and limit are to be left cleared. */
    public ByteBuffer bytes() {
        return bytes;
    }

    public UdpAddress from() {
        return from;
    }

    public UdpAddress to() {
        return to;
    }

    public int offset() {
        return offset;
    }

    public int length() {
        return length;
    }

    /** Returns the IPv4 ID that it had if it came from a {@link DatagramPort}. A socket does not show the real one. */
    public int likelyId() {
        return likelyId;
    }
}
