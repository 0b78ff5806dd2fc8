package dev.verbena.nfs.v3;

import java.util.List;
import java.util.Locale;

/** The procedures of NFSv3, in the order of their numbers, and what follows the status when one fails. */
public enum Procedure {
    NULL(Failure.NOTHING),
    GETATTR(Failure.NOTHING),
    SETATTR(Failure.CHANGE),
    LOOKUP(Failure.ATTRIBUTES),
    ACCESS(Failure.ATTRIBUTES),
    READLINK(Failure.ATTRIBUTES),
    READ(Failure.ATTRIBUTES),
    WRITE(Failure.CHANGE),
    CREATE(Failure.CHANGE),
    MKDIR(Failure.CHANGE),
    SYMLINK(Failure.CHANGE),
    MKNOD(Failure.CHANGE),
    REMOVE(Failure.CHANGE),
    RMDIR(Failure.CHANGE),
    RENAME(Failure.TWO_CHANGES),
    LINK(Failure.ATTRIBUTES_AND_CHANGE),
    READDIR(Failure.ATTRIBUTES),
    READDIRPLUS(Failure.ATTRIBUTES),
    FSSTAT(Failure.ATTRIBUTES),
    FSINFO(Failure.ATTRIBUTES),
    PATHCONF(Failure.ATTRIBUTES),
    COMMIT(Failure.CHANGE);

    public static final int PROGRAM = 100_003;
    public static final int VERSION = 3;

    static final List<Procedure> ALL = List.of(values());

    final Failure failure;
    final String counter = "calls.v3_" + name().toLowerCase(Locale.ROOT);

    Procedure(Failure failure) {
        this.failure = failure;
    }

    @SuppressWarnings("EnumOrdinal") // The order is the protocol's.
    public int number() {
        return ordinal();
    }

    boolean isIdempotent() {
        return this == COMMIT || failure == Failure.NOTHING || failure == Failure.ATTRIBUTES;
    }

    enum Failure {
        NOTHING,
        ATTRIBUTES,
        CHANGE,
        TWO_CHANGES,
        ATTRIBUTES_AND_CHANGE
    }
}
