package dev.verbena.nfs.state;

/** An operation fails with a status of the protocol's. */
public final class Refusal extends Exception {
    private static final long serialVersionUID = 1;

    public final Status status;

    public Refusal(Status status) {
        super(status.name(), null, false, false);
        this.status = status;
    }
}
