package dev.verbena.rdmacore.ffi;

import dev.verbena.RdmaException;
import dev.verbena.Reason;
import java.io.Serial;

/** A C function failed. */
public final class CallFailed extends Exception {
    @Serial
    private static final long serialVersionUID = 1;

    public final int errno;

    public CallFailed(String function, int errno) {
        super(function + ": " + describe(errno));
        this.errno = errno;
    }

    public static String describe(int errno) {
        return Downcalls.text(Downcalls.libc("strerror", errno).value());
    }

    public static boolean isOutOfResources(int errno) {
        return errno == Constants.ENOMEM
                || errno == Constants.EAGAIN
                || errno == Constants.EMFILE
                || errno == Constants.ENFILE;
    }

    /** Converts this to a generic failure of an action, for callers that have no more specific message. */
    public RdmaException during(String action) {
        Reason reason = isOutOfResources(errno) ? Reason.OUT_OF_RESOURCES : Reason.DEVICE_ERROR;
        // An adapter's queues are pinned too, so any call that creates something may meet the limit.
        String advice = errno == Constants.ENOMEM ? LockedMemory.advice() : "";
        return new RdmaException(reason, "cannot " + action + " (" + getMessage() + ")" + advice, this);
    }
}
