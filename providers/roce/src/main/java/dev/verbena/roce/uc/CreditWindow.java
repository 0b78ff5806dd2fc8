package dev.verbena.roce.uc;

import dev.verbena.roce.wire.Packet;
import dev.verbena.soft.SoftWorker;
import dev.verbena.soft.Timer;
import java.time.Duration;

/**
 * Keeps a UC requester from overrunning the socket of a peer on this machine. UC counts on a link that pauses its sender, and loopback is none.
 * So some packets carry AckReq, and a Verbena responder answers each with an ACK. That is a credit and no more: nothing is sent again.
 */
final class CreditWindow {
    private static final int MAX_PACKETS = 128;
    private static final int REQUESTS_PER_WINDOW = 4;

    /** What the kernel charges a socket for the smallest datagram. */
    private static final int MIN_PACKET_BYTES = 1024;

    /** A send must complete even if nobody listens, so a peer that is silent this long is not waited for until it answers again. */
    private static final Duration PATIENCE = Duration.ofMillis(500);

    private final int packets;
    private final int requestInterval;
    private final Timer timer;

    /** The peer has taken the packets before this PSN from its socket. */
    private long creditedPsn;

    private boolean isPeerSilent;

    /** {@code receiveRoom} is the size of this side's socket buffer, and so of the peer's. {@code resume} is called when patience runs out. */
    CreditWindow(SoftWorker worker, int receiveRoom, int mtu, long firstPsn, Runnable resume) {
        packets = Math.clamp(receiveRoom / Math.max(mtu, MIN_PACKET_BYTES) / 2, REQUESTS_PER_WINDOW, MAX_PACKETS);
        requestInterval = packets / REQUESTS_PER_WINDOW;
        creditedPsn = firstPsn;
        timer = worker.newTimer(() -> {
            isPeerSilent = true;
            resume.run();
        });
    }

    /** Returns whether a packet may go now. */
    boolean admits(long psn) {
        if (psn - creditedPsn < packets || isPeerSilent) {
            return true;
        }
        if (!timer.isRunning()) {
            timer.start(PATIENCE);
        }
        return false;
    }

    boolean asksForCredit(long psn) {
        return (psn + 1) % requestInterval == 0;
    }

    void onCredit(Packet ack, long nextPsn) {
        long psn = ack.psnNear(nextPsn);
        if (psn >= creditedPsn && psn < nextPsn) {
            creditedPsn = psn + 1;
            isPeerSilent = false;
            timer.cancel();
        }
    }

    void stop() {
        timer.cancel();
    }
}
