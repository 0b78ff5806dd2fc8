package dev.verbena.nfs.directory;

import dev.verbena.common.Linux;
import dev.verbena.common.Log;
import dev.verbena.common.SystemCall;
import dev.verbena.nfs.NfsException;
import dev.verbena.nfs.NfsStatus;

/** Linux's error numbers, and the statuses that they become. */
final class Errno {
    static final int ENOTDIR = 20;
    static final int EINVAL = 22;
    static final int ELOOP = 40;

    private Errno() {}

    /** Returns a system call's result, unless it is an error. */
    static long check(long result) throws NfsException {
        if (result < 0) {
            throw failure((int) -result);
        }
        return result;
    }

    static NfsException failure(int error) {
        String shortage = SystemCall.shortageOf(error);
        if (shortage != null) {
            // Clients can only be told to ask again.
            Log.warn("a file operation failed: " + shortage);
        }
        return new NfsException(statusOf(error), shortage != null ? shortage : "error " + error);
    }

    static NfsStatus statusOf(int error) {
        return switch (error) {
            case Linux.EPERM -> NfsStatus.NOT_OWNER;
            case Linux.ENOENT -> NfsStatus.NO_SUCH_FILE;
            case 6, 19 -> NfsStatus.NO_SUCH_DEVICE; // ENXIO, ENODEV
            case 11, 12, 23, 24 -> NfsStatus.TRY_LATER; // EAGAIN, ENOMEM, ENFILE, EMFILE
            case Linux.EACCES, 16, 26 -> NfsStatus.ACCESS_DENIED; // EBUSY, ETXTBSY
            case 17 -> NfsStatus.EXISTS;
            case 18 -> NfsStatus.CROSS_DEVICE;
            case ENOTDIR -> NfsStatus.NOT_DIRECTORY;
            case 21 -> NfsStatus.IS_DIRECTORY;
            case EINVAL, ELOOP -> NfsStatus.INVALID;
            case 27 -> NfsStatus.FILE_TOO_LARGE;
            case 7, 28 -> NfsStatus.NO_SPACE; // E2BIG, ENOSPC
            case 30 -> NfsStatus.READ_ONLY;
            case 31 -> NfsStatus.TOO_MANY_LINKS;
            case 36 -> NfsStatus.NAME_TOO_LONG;
            case 39 -> NfsStatus.NOT_EMPTY;
            case Linux.EOPNOTSUPP -> NfsStatus.NOT_SUPPORTED;
            case 116 -> NfsStatus.STALE;
            case 122 -> NfsStatus.QUOTA_EXCEEDED;
            default -> NfsStatus.IO_ERROR;
        };
    }
}
