package dev.verbena;

import java.io.Serial;

/** A call asked for more than a {@link Limit} allows. Nothing was done, and nothing was shortened. */
public final class LimitExceededException extends RuntimeException {
    @Serial
    private static final long serialVersionUID = 1;

    private final Limit limit;
    private final long requested;
    private final long allowed;

    /**
     * For providers.
     *
     * @param holder what has the limit, such as "device iwarp0"
     */
    public LimitExceededException(Limit limit, long requested, long allowed, String holder, String remedy) {
        super(limit + " of " + holder + " is " + allowed + ", but " + requested + " is needed; " + remedy);
        this.limit = limit;
        this.requested = requested;
        this.allowed = allowed;
    }

    public Limit limit() {
        return limit;
    }

    public long requested() {
        return requested;
    }

    public long allowed() {
        return allowed;
    }
}
