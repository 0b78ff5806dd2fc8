package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.EADDRNOTAVAIL;
import static dev.verbena.rdmacore.ffi.Constants.EINVAL;
import static dev.verbena.rdmacore.ffi.Constants.EIO;
import static dev.verbena.rdmacore.ffi.Constants.ENETUNREACH;
import static dev.verbena.rdmacore.ffi.Constants.ENODEV;
import static dev.verbena.rdmacore.ffi.Constants.ENOMEM;
import static dev.verbena.rdmacore.ffi.Constants.EOPNOTSUPP;

import dev.verbena.RdmaException;
import dev.verbena.run.guard.Mistake;
import java.io.Serial;
import org.jspecify.annotations.Nullable;

/** Why a verb fails, and the error number that it gives. */
final class Refusal extends Exception {
    @Serial
    private static final long serialVersionUID = 1;

    final int errno;

    /** Whether right programs meet it, as when they look for a feature. Any other is explained to the user. */
    final boolean isOrdinary;

    /** What the guard reports in place of that explanation. */
    final transient @Nullable Mistake mistake;

    Refusal(int errno, String reason) {
        this(errno, reason, false, null);
    }

    Refusal(int errno, Mistake mistake) {
        this(errno, mistake.what(), false, mistake);
    }

    private Refusal(int errno, String reason, boolean isOrdinary, @Nullable Mistake mistake) {
        super(reason, null, false, false);
        this.errno = errno;
        this.isOrdinary = isOrdinary;
        this.mistake = mistake;
    }

    static Refusal invalid(String reason) {
        return new Refusal(EINVAL, reason);
    }

    static Refusal ordinary(int errno, String reason) {
        return new Refusal(errno, reason, true, null);
    }

    static Refusal unsupported(String what) {
        return ordinary(EOPNOTSUPP, what + " is not supported");
    }

    static Refusal of(RdmaException failure) {
        int errno = switch (failure.reason()) {
            case OUT_OF_RESOURCES -> ENOMEM;
            case ADDRESS_UNAVAILABLE -> EADDRNOTAVAIL;
            case NO_ROUTE -> ENETUNREACH;
            case DEVICE_UNAVAILABLE -> ENODEV;
            default -> EIO;
        };
        return new Refusal(errno, failure.failure().message());
    }

    /** Returns a pointer that must not be null. */
    static long requirePointer(long pointer, String name) throws Refusal {
        if (pointer == 0) {
            throw invalid(name + " is NULL");
        }
        return pointer;
    }

    /** Returns an unsigned number of the program's that the device can serve. */
    static int requireAtMost(int value, int limit, String name) throws Refusal {
        if (Integer.compareUnsigned(value, limit) > 0) {
            throw invalid(name + " is " + Integer.toUnsignedString(value) + ", and the limit is " + limit);
        }
        return value;
    }
}
