package dev.verbena.cli.perf;

import dev.verbena.cli.support.RdmaEndpoint;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;

/**
 * Tells a {@code perf} client what has arrived. A report is a Send of 16 bytes: the messages so far, which is also the
 * client's credit; the marks so far; and whether the next message was damaged. A mark is an empty Send, with which the
 * client asks for a report.
 */
final class CreditReporter {
    static final int BYTES = 16;

    /** The receives that a client keeps posted. A window draws at most 7 reports, and a mark or damage one more each. */
    static final int MAX_UNREAD = 16;

    private static final int REPORTS_PER_WINDOW = 4;

    long arrived;
    boolean damaged;

    private final RdmaEndpoint endpoint;
    private final long step;
    private final ByteBuffer fields = ByteBuffer.allocate(BYTES);
    private final MemorySegment report = MemorySegment.ofBuffer(fields);
    private long reported;
    private int marks;
    private boolean due;

    CreditReporter(RdmaEndpoint endpoint, Workload workload) {
        this.endpoint = endpoint;
        step = Math.max(1, workload.window() / REPORTS_PER_WINDOW);
    }

    /** Counts a message. The count stops at the first that is damaged. */
    void onMessage(boolean intact) {
        if (damaged) {
            return;
        }
        if (intact) {
            due |= ++arrived - reported >= step;
        } else {
            damaged = true;
            due = true;
        }
    }

    void onMark() {
        marks++;
        due = true;
    }

    /** Sends a report if one is due. Repost receives first, because it gives credit for them. */
    void flush() {
        if (due && endpoint.sends.available() > 0) {
            fields.clear().putLong(arrived).putInt(marks).putInt(damaged ? 1 : 0);
            endpoint.sends.sendInline(0, report, 0, BYTES);
            endpoint.sends.flush();
            reported = arrived;
            due = false;
        }
    }
}
