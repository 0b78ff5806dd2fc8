package dev.verbena.nfs.v3;

import java.util.EnumSet;
import java.util.List;
import java.util.Locale;

/** The procedures of NFSv3, in the order of their numbers, with what follows the status when one fails, and how the server runs it. */
public enum Procedure {
    NULL(Failure.NOTHING, _ -> {}),
    GETATTR(Failure.NOTHING, FileProcedures::getAttributes),
    SETATTR(Failure.CHANGE, FileProcedures::setAttributes),
    LOOKUP(Failure.ATTRIBUTES, NameProcedures::lookUp),
    ACCESS(Failure.ATTRIBUTES, FileProcedures::access),
    READLINK(Failure.ATTRIBUTES, FileProcedures::readLink),
    READ(Failure.ATTRIBUTES, FileProcedures::read),
    WRITE(Failure.CHANGE, FileProcedures::write),
    CREATE(Failure.CHANGE, NameProcedures::create),
    MKDIR(Failure.CHANGE, NameProcedures::makeDirectory),
    SYMLINK(Failure.CHANGE, NameProcedures::makeSymbolicLink),
    MKNOD(Failure.CHANGE, NameProcedures::makeNode),
    REMOVE(Failure.CHANGE, call -> NameProcedures.remove(call, false)),
    RMDIR(Failure.CHANGE, call -> NameProcedures.remove(call, true)),
    RENAME(Failure.TWO_CHANGES, NameProcedures::rename),
    LINK(Failure.ATTRIBUTES_AND_CHANGE, NameProcedures::link),
    READDIR(Failure.ATTRIBUTES, call -> new Readdir(call, false).run()),
    READDIRPLUS(Failure.ATTRIBUTES, call -> new Readdir(call, true).run()),
    FSSTAT(Failure.ATTRIBUTES, FileProcedures::statistics),
    FSINFO(Failure.ATTRIBUTES, FileProcedures::information),
    PATHCONF(Failure.ATTRIBUTES, FileProcedures::pathLimits),
    COMMIT(Failure.CHANGE, FileProcedures::commit),
    // NFSACL is another program, and numbers these from 1.
    GETACL(Failure.ATTRIBUTES, AclProcedures::get),
    SETACL(Failure.ATTRIBUTES, AclProcedures::set);

    public static final int PROGRAM = 100_003;
    public static final int VERSION = 3;

    static final List<Procedure> OF_NFS = List.copyOf(EnumSet.range(NULL, COMMIT));
    static final List<Procedure> OF_ACLS = List.of(NULL, GETACL, SETACL);

    final Failure failure;
    final String counter = "calls.v3_" + name().toLowerCase(Locale.ROOT);

    @SuppressWarnings("ImmutableEnumChecker") // It has no state.
    final CallContext.Body body;

    Procedure(Failure failure, CallContext.Body body) {
        this.failure = failure;
        this.body = body;
    }

    @SuppressWarnings("EnumOrdinal") // The order is the protocol's.
    public int number() {
        return ordinal() - (compareTo(COMMIT) > 0 ? COMMIT.ordinal() : 0);
    }

    boolean isIdempotent() {
        return this == COMMIT || failure == Failure.NOTHING || (failure == Failure.ATTRIBUTES && this != SETACL);
    }

    enum Failure {
        NOTHING,
        ATTRIBUTES,
        CHANGE,
        TWO_CHANGES,
        ATTRIBUTES_AND_CHANGE
    }
}
