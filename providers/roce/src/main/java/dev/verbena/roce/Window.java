package dev.verbena.roce;

/**
 * How many packets a requester may have unanswered, those of its Reads' responses included. It grows and shrinks as TCP's
 * congestion window does (RFC 5681, 3.1).
 */
final class Window {
    static final int MAX_PACKETS = 1024;

    private static final int MAX_BYTES = 1 << 20;
    private static final int FIRST = 32;
    private static final int AFTER_TIMEOUT = 2;

    /** While the peer still reports its gaps, the window keeps room for two trains. Real overload ends in timeouts. */
    private static final int LEAST_AFTER_LOSS = 30;

    /** What the kernel charges a socket for the smallest datagram. */
    private static final int LEAST_PACKET_BYTES = 1024;

    private final int room;
    private int size = FIRST;
    private int threshold = MAX_PACKETS;
    private long credit;

    /** {@code receiveRoom} is that of this side's socket, which is the best guess at the peer's too. */
    Window(int receiveRoom) {
        room = Math.min(receiveRoom, MAX_BYTES);
    }

    /** Returns how many packets with such a payload fit. */
    int limit(int payload) {
        return Math.clamp(room / Math.max(payload, LEAST_PACKET_BYTES), 1, size);
    }

    /** Returns how many packets of that size the socket holds. */
    int roomFor(int mtu) {
        return room / Math.max(mtu, LEAST_PACKET_BYTES);
    }

    void onAcknowledged(long packets) {
        if (size < threshold) {
            size = (int) Math.min(size + packets, threshold);
        } else if ((credit += packets) >= size) {
            credit = 0;
            size = Math.min(size + 1, MAX_PACKETS);
        }
    }

    void onLoss(long inFlight) {
        threshold = (int) Math.max(Math.min(size, inFlight) / 2, LEAST_AFTER_LOSS);
        size = Math.min(size, threshold);
        credit = 0;
    }

    void onTimeout(long inFlight) {
        if (size > AFTER_TIMEOUT) {
            onLoss(inFlight);
        }
        size = AFTER_TIMEOUT;
    }

    /** The peer has no receive posted, and would drop all that follows. */
    void onNotReady() {
        size = 1;
    }
}
