package dev.verbena.rdmacore;

import dev.verbena.RdmaException;
import dev.verbena.Reason;
import java.io.Serial;

/** A C function failed. */
final class CallFailed extends Exception {
    @Serial
    private static final long serialVersionUID = 1;

    final int errno;

    CallFailed(String function, int errno) {
        super(function + ": " + describe(errno));
        this.errno = errno;
    }

    static String describe(int errno) {
        return Calls.text(Calls.libc("strerror", errno).value());
    }

    static boolean isOutOfResources(int errno) {
        return errno == Constants.ENOMEM
                || errno == Constants.EAGAIN
                || errno == Constants.EMFILE
                || errno == Constants.ENFILE;
    }

    /** For a call that has no better explanation. */
    RdmaException during(String action) {
        Reason reason = isOutOfResources(errno) ? Reason.OUT_OF_RESOURCES : Reason.DEVICE_ERROR;
        // An adapter's queues are pinned too, so any call that creates something may meet the limit.
        String advice = errno == Constants.ENOMEM ? LockedMemory.advice() : "";
        return new RdmaException(reason, "cannot " + action + " (" + getMessage() + ")" + advice, this);
    }
}
