package dev.verbena.nfs.state;

/** Locked bytes. Both ends are unsigned, and belong to it. */
public record LockRange(long first, long last, boolean exclusive) {
    private static final long TO_THE_END = -1;

    /** Checks an offset and a length (18.10.3). */
    public static LockRange of(long offset, long length, boolean exclusive) {
        Nfs4Status.INVAL.when(length == 0 || (length != TO_THE_END && Long.compareUnsigned(length, ~offset) > 0));
        return new LockRange(offset, length == TO_THE_END ? TO_THE_END : offset + length - 1, exclusive);
    }

    public long length() {
        return last == TO_THE_END ? TO_THE_END : last - first + 1;
    }
}
