package dev.verbena.roce.wire;

import java.time.Duration;

/** InfiniBand's two five-bit encodings of a time: that of the local ACK and CM timeouts, and that of the RNR NAK timer. */
public final class TimeCodes {
    private static final int LARGEST = 31;
    private static final long TIMEOUT_UNIT_NANOS = 4096;
    private static final long RNR_TIMER_UNIT_NANOS = 10_000;

    private TimeCodes() {}

    public static long timeoutNanos(int code) {
        return TIMEOUT_UNIT_NANOS << code;
    }

    /** Rounds up. Code 0 would mean "never". */
    public static int ofTimeout(Duration time) {
        int code = 1;
        while (code < LARGEST && Duration.ofNanos(timeoutNanos(code)).compareTo(time) < 0) {
            code++;
        }
        return code;
    }

    /** The units run 1, 2, 3, 4, 6, 8, 12, 16 and so on from code 1, and code 0 comes after 31. */
    public static long rnrTimerNanos(int code) {
        int step = code == 0 ? LARGEST + 1 : code;
        return RNR_TIMER_UNIT_NANOS * (step == 1 ? 1 : (2L + step % 2) << (step / 2 - 1));
    }

    /** Rounds up. */
    public static int ofRnrTimer(Duration time) {
        for (int code = 1; code <= LARGEST; code++) {
            if (Duration.ofNanos(rnrTimerNanos(code)).compareTo(time) >= 0) {
                return code;
            }
        }
        return 0;
    }
}
