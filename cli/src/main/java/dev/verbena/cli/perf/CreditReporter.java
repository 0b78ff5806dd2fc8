package dev.verbena.cli.perf;

import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.verbena.cli.support.RdmaEndpoint;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteOrder;

/**
 * Tells a {@code perf} client what has arrived. A report is a Send of 16 bytes: the messages so far, which is also the
 * client's credit; the marks so far; and whether the next message was damaged. A mark is an empty Send, with which the
 * client asks for a report.
 */
final class CreditReporter {
    static final int BYTES = 16;
    static final int ARRIVED_AT = 0;
    static final int MARKS_AT = 8;
    static final int DAMAGED_AT = 12;
    static final ValueLayout.OfLong LONG = JAVA_LONG_UNALIGNED.withOrder(ByteOrder.BIG_ENDIAN);
    static final ValueLayout.OfInt INT = JAVA_INT_UNALIGNED.withOrder(ByteOrder.BIG_ENDIAN);

    /** The receives that a client keeps posted. A window draws at most 7 reports, and a mark or damage one more each. */
    static final int MAX_UNREAD = 16;

    private static final int REPORTS_PER_WINDOW = 4;

    private final RdmaEndpoint endpoint;
    private final long step;
    private final MemorySegment report = MemorySegment.ofArray(new byte[BYTES]);
    private long arrived;
    private long reported;
    private int marks;
    private boolean damaged;
    private boolean due;

    CreditReporter(RdmaEndpoint endpoint, Workload workload) {
        this.endpoint = endpoint;
        step = Math.max(1, workload.window() / REPORTS_PER_WINDOW);
    }

    long arrived() {
        return arrived;
    }

    boolean isDamaged() {
        return damaged;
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
            report.set(LONG, ARRIVED_AT, arrived);
            report.set(INT, MARKS_AT, marks);
            report.set(INT, DAMAGED_AT, damaged ? 1 : 0);
            endpoint.sends.sendInline(0, report, 0, BYTES);
            endpoint.sends.flush();
            reported = arrived;
            due = false;
        }
    }
}
