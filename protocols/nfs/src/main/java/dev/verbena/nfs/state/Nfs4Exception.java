package dev.verbena.nfs.state;

/** Fails an operation with an NFSv4 status. Nearly any step of one may throw it, and the compound catches it. */
public final class Nfs4Exception extends RuntimeException {
    private static final long serialVersionUID = 1;

    public final Nfs4Status status;

    public Nfs4Exception(Nfs4Status status) {
        super(status.name(), null, false, false);
        this.status = status;
    }
}
