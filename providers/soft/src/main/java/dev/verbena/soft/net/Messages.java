package dev.verbena.soft.net;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;

/** An array of {@code struct mmsghdr}, each with one buffer, one address, and room for one control message. */
final class Messages {
    static final int SOL_UDP = 17;
    static final int UDP_SEGMENT = 103;
    static final int UDP_GRO = 104;

    private static final long HEADER_BYTES = 64;
    private static final long NAME = 0;
    private static final long NAME_LENGTH = 8;
    private static final long IOV = 16;
    private static final long IOV_LENGTH = 24;
    private static final long CONTROL = 32;
    private static final long CONTROL_LENGTH = 40;
    private static final long TRANSFERRED = 56;

    // What a header points to: an iovec, a cmsghdr with its value, and an address.
    private static final long PARTS_BYTES = 72;
    private static final long BUFFER = 0;
    private static final long BUFFER_LENGTH = 8;
    private static final long CMSG = 16;
    private static final long CMSG_LEVEL = 24;
    private static final long CMSG_TYPE = 28;
    private static final long CMSG_DATA = 32;
    private static final long CMSG_SPACE = 24;
    private static final long ADDRESS = 40;

    private final MemorySegment headers;
    private final MemorySegment parts;

    Messages(Arena arena, int count) {
        headers = arena.allocate(count * HEADER_BYTES, 8);
        parts = arena.allocate(count * PARTS_BYTES, 8);
        for (int index = 0; index < count; index++) {
            long header = index * HEADER_BYTES;
            long own = parts.address() + index * PARTS_BYTES;
            headers.set(JAVA_LONG, header + NAME, own + ADDRESS);
            headers.set(JAVA_LONG, header + IOV, own + BUFFER);
            headers.set(JAVA_LONG, header + IOV_LENGTH, 1);
            headers.set(JAVA_LONG, header + CONTROL, own + CMSG);
        }
    }

    long address(int index) {
        return headers.address() + index * HEADER_BYTES;
    }

    void setBuffer(int index, long address, int length) {
        parts.set(JAVA_LONG, index * PARTS_BYTES + BUFFER, address);
        parts.set(JAVA_LONG, index * PARTS_BYTES + BUFFER_LENGTH, length);
    }

    /** A {@code segmentSize} other than 0 has the kernel cut the buffer into datagrams. */
    void prepareSend(int index, UdpAddress to, int segmentSize) {
        long own = index * PARTS_BYTES;
        headers.set(JAVA_INT, index * HEADER_BYTES + NAME_LENGTH, SocketAddresses.write(to, parts, own + ADDRESS));
        headers.set(JAVA_LONG, index * HEADER_BYTES + CONTROL_LENGTH, segmentSize == 0 ? 0 : CMSG_SPACE);
        parts.set(JAVA_LONG, own + CMSG, CMSG_DATA - CMSG + Short.BYTES);
        parts.set(JAVA_INT, own + CMSG_LEVEL, SOL_UDP);
        parts.set(JAVA_INT, own + CMSG_TYPE, UDP_SEGMENT);
        parts.set(JAVA_SHORT, own + CMSG_DATA, (short) segmentSize);
    }

    void prepareReceive(int index) {
        headers.set(JAVA_INT, index * HEADER_BYTES + NAME_LENGTH, SocketAddresses.MAX_BYTES);
        headers.set(JAVA_LONG, index * HEADER_BYTES + CONTROL_LENGTH, CMSG_SPACE);
    }

    int received(int index) {
        return headers.get(JAVA_INT, index * HEADER_BYTES + TRANSFERRED);
    }

    /** Returns the size of each datagram in a buffer that may hold several. */
    int receivedSegmentSize(int index) {
        long own = index * PARTS_BYTES;
        boolean isGroBatch = headers.get(JAVA_LONG, index * HEADER_BYTES + CONTROL_LENGTH) > 0
                && parts.get(JAVA_INT, own + CMSG_TYPE) == UDP_GRO;
        return isGroBatch ? parts.get(JAVA_INT, own + CMSG_DATA) : received(index);
    }

    /** Returns the {@code errno} of a message from the error queue. It starts {@code sock_extended_err}, whose rest is cut off. */
    int receivedError(int index) {
        return parts.get(JAVA_INT, index * PARTS_BYTES + CMSG_DATA);
    }

    InetSocketAddress sender(int index) throws UnknownHostException {
        return SocketAddresses.read(parts.asSlice(index * PARTS_BYTES + ADDRESS));
    }

    UdpAddress sender(int index, Senders senders) {
        return SocketAddresses.read(parts, index * PARTS_BYTES + ADDRESS, senders);
    }
}
