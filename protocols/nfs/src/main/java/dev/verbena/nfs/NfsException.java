package dev.verbena.nfs;

import java.io.IOException;

/** An operation on a file failed, for a reason that NFS has a status for. */
public final class NfsException extends IOException {
    private static final long serialVersionUID = 1;

    private final NfsStatus status;

    public NfsException(NfsStatus status) {
        super(status.text);
        this.status = status;
    }

    /** Puts what it concerns, such as a path, before the status in the message. */
    public NfsException(NfsStatus status, String subject) {
        super(subject + ": " + status.text);
        this.status = status;
    }

    public NfsStatus status() {
        return status;
    }
}
