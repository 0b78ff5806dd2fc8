package dev.verbena.roce.rc;

/**
 * How many PSNs a requester may have unacknowledged, those of its Read responses included. The window grows and shrinks as
 * TCP's does (RFC 5681, 3.1).
 */
final class CongestionWindow {
    static final int MAX_PACKETS = 1024;

    private static final int MAX_BYTES = 1 << 20;
    private static final int INITIAL_WINDOW = 32;
    private static final int LOSS_WINDOW = 2;

    /** While the peer still sends NAKs, the window keeps room for two GSO batches. Real overload ends in timeouts. */
    private static final int MIN_SSTHRESH = 30;

    /** What the kernel charges a socket for the smallest datagram. */
    private static final int MIN_PACKET_BYTES = 1024;

    private final int bufferBytes;
    private int cwnd = INITIAL_WINDOW;
    private int ssthresh = MAX_PACKETS;
    private long ackedPackets;

    /** {@code receiveRoom} is the size of this side's socket buffer, which is the best guess at the peer's too. */
    CongestionWindow(int receiveRoom) {
        bufferBytes = Math.min(receiveRoom, MAX_BYTES);
    }

    /** Returns how many packets with such a payload fit. */
    int limit(int payload) {
        return Math.clamp(bufferBytes / Math.max(payload, MIN_PACKET_BYTES), 1, cwnd);
    }

    /** Returns how many packets of that size the socket holds. */
    int roomFor(int mtu) {
        return bufferBytes / Math.max(mtu, MIN_PACKET_BYTES);
    }

    void onAcknowledged(long packets) {
        if (cwnd < ssthresh) {
            cwnd = (int) Math.min(cwnd + packets, ssthresh);
        } else if ((ackedPackets += packets) >= cwnd) {
            ackedPackets = 0;
            cwnd = Math.min(cwnd + 1, MAX_PACKETS);
        }
    }

    void onLoss(long inFlight) {
        ssthresh = (int) Math.max(Math.min(cwnd, inFlight) / 2, MIN_SSTHRESH);
        cwnd = Math.min(cwnd, ssthresh);
        ackedPackets = 0;
    }

    void onTimeout(long inFlight) {
        if (cwnd > LOSS_WINDOW) {
            onLoss(inFlight);
        }
        cwnd = LOSS_WINDOW;
    }

    /** After an RNR NAK the responder drops all later packets, so only one is sent. */
    void onRnrNak() {
        cwnd = 1;
    }
}
