package dev.verbena.roce;

import java.time.Duration;

/** InfiniBand's two ways to put a time in five bits. */
final class TimeCodes {
    private static final int LARGEST = 31;
    private static final long TIMEOUT_UNIT_NANOS = 4096;
    private static final long NOT_READY_UNIT_NANOS = 10_000;

    private TimeCodes() {}

    static long timeoutNanos(int code) {
        return TIMEOUT_UNIT_NANOS << code;
    }

    /** Rounds up. Code 0 would mean "never". */
    static int ofTimeout(Duration time) {
        int code = 1;
        while (code < LARGEST && Duration.ofNanos(timeoutNanos(code)).compareTo(time) < 0) {
            code++;
        }
        return code;
    }

    /** The units run 1, 2, 3, 4, 6, 8, 12, 16 and so on from code 1, and code 0 comes after 31. */
    static long notReadyNanos(int code) {
        int step = code == 0 ? LARGEST + 1 : code;
        return NOT_READY_UNIT_NANOS * (step == 1 ? 1 : (2L + step % 2) << (step / 2 - 1));
    }

    /** Rounds up. */
    static int ofNotReady(Duration time) {
        for (int code = 1; code <= LARGEST; code++) {
            if (Duration.ofNanos(notReadyNanos(code)).compareTo(time) >= 0) {
                return code;
            }
        }
        return 0;
    }
}
