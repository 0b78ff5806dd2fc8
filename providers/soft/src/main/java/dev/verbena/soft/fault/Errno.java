package dev.verbena.soft.fault;

import dev.verbena.Reason;

/** The errors with which a call can be made to fail: Linux's number for a C program, and the reason for a Java one. */
public enum Errno {
    EPERM(1, Reason.DEVICE_UNAVAILABLE),
    EINTR(4, Reason.DEVICE_ERROR),
    EIO(5, Reason.DEVICE_ERROR),
    EAGAIN(11, Reason.OUT_OF_RESOURCES),
    ENOMEM(12, Reason.OUT_OF_RESOURCES),
    EACCES(13, Reason.DEVICE_UNAVAILABLE),
    EFAULT(14, Reason.DEVICE_ERROR),
    EBUSY(16, Reason.OUT_OF_RESOURCES),
    ENODEV(19, Reason.DEVICE_UNAVAILABLE),
    EINVAL(22, Reason.DEVICE_ERROR),
    EMFILE(24, Reason.OUT_OF_RESOURCES),
    ENOSPC(28, Reason.OUT_OF_RESOURCES),
    ENOSYS(38, Reason.DEVICE_UNAVAILABLE),
    EOPNOTSUPP(95, Reason.DEVICE_UNAVAILABLE),
    EADDRINUSE(98, Reason.ADDRESS_UNAVAILABLE),
    EADDRNOTAVAIL(99, Reason.ADDRESS_UNAVAILABLE),
    ENETUNREACH(101, Reason.NO_ROUTE),
    ECONNRESET(104, Reason.CONNECTION_LOST),
    ETIMEDOUT(110, Reason.UNREACHABLE),
    ECONNREFUSED(111, Reason.REFUSED),
    EHOSTUNREACH(113, Reason.NO_ROUTE);

    public final int number;
    final Reason reason;

    Errno(int number, Reason reason) {
        this.number = number;
        this.reason = reason;
    }
}
