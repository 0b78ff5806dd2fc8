package dev.verbena.rdmacore.ffi;

import static dev.verbena.rdmacore.ffi.Constants.IBV_ACCESS_REMOTE_ATOMIC;
import static dev.verbena.rdmacore.ffi.Constants.IBV_ACCESS_REMOTE_READ;
import static dev.verbena.rdmacore.ffi.Constants.IBV_ACCESS_REMOTE_WRITE;

import dev.verbena.Access;
import dev.verbena.Verbena;
import java.time.Duration;
import java.util.Set;
import java.util.stream.IntStream;

/**
 * InfiniBand's encodings of access flags, MTUs, the local ACK timeout and the RNR timer. Each conversion from a time
 * rounds up.
 */
public final class IbEncodings {
    private static final int LARGEST = 31;

    private IbEncodings() {}

    public static int accessFlagsOf(Set<Access> access) {
        return (access.contains(Access.REMOTE_READ) ? IBV_ACCESS_REMOTE_READ : 0)
                | (access.contains(Access.REMOTE_WRITE) ? IBV_ACCESS_REMOTE_WRITE : 0)
                | (access.contains(Access.REMOTE_ATOMIC) ? IBV_ACCESS_REMOTE_ATOMIC : 0);
    }

    public static int mtuOf(int code) {
        return 128 << code;
    }

    public static int ofMtu(int mtu) {
        return Integer.numberOfTrailingZeros(mtu / 128);
    }

    /** Code 0 means "never", and is shown as the longest. */
    public static Duration timeout(int code) {
        return code == 0 ? Verbena.FOREVER : Duration.ofNanos(4096L << code);
    }

    public static int ofTimeout(Duration time) {
        if (time.compareTo(Verbena.FOREVER) >= 0) {
            return 0;
        }
        return IntStream.range(1, LARGEST)
                .filter(code -> timeout(code).compareTo(time) >= 0)
                .findFirst()
                .orElse(LARGEST);
    }

    /** In units of 10 µs, codes from 1 are 1, 2, 3, 4, 6, 8, 12 and so on, and code 0 comes after 31. */
    public static Duration rnrTimer(int code) {
        int step = code == 0 ? LARGEST + 1 : code;
        return Duration.ofNanos(10_000 * (step == 1 ? 1 : (2L + step % 2) << (step / 2 - 1)));
    }

    public static int ofRnrTimer(Duration time) {
        return IntStream.rangeClosed(1, LARGEST)
                .filter(code -> rnrTimer(code).compareTo(time) >= 0)
                .findFirst()
                .orElse(0);
    }
}
