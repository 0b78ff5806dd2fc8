package dev.verbena.nfs.v4;

import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.state.Nfs4Exception;
import dev.verbena.nfs.state.Nfs4Status;
import dev.verbena.nfs.xdr.XdrException;
import java.util.Arrays;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Turns what an operation threw into a status that the table of 15.2 allows it. */
final class ErrorMapper {
    private static final Map<Integer, Nfs4Status> BY_CODE =
            Arrays.stream(Nfs4Status.values()).collect(Collectors.toUnmodifiableMap(one -> one.code, one -> one));

    private ErrorMapper() {}

    static Nfs4Status statusOf(Exception failure, Operation operation, CompoundContext context) {
        if (failure instanceof Nfs4Exception refusal) {
            return refusal.status;
        }
        if (failure instanceof XdrException) {
            context.export.counters.increment("malformed");
            return Nfs4Status.BADXDR;
        }
        Nfs4Status status = of(Export.statusOf(failure));
        if (status == Nfs4Status.DELAY || status == Nfs4Status.SERVERFAULT) {
            return status;
        }
        return Stream.of(moreExact(status, operation, context), status, nearest(status), Nfs4Status.IO)
                .filter(operation::mayAnswer)
                .findFirst()
                .orElse(Nfs4Status.SERVERFAULT);
    }

    /** Both versions number these alike. */
    static Nfs4Status of(NfsStatus status) {
        return BY_CODE.getOrDefault(status.code(), Nfs4Status.IO);
    }

    /** The file layer has one status for any file of the wrong type. */
    private static Nfs4Status moreExact(Nfs4Status status, Operation operation, CompoundContext context) {
        FileType type = status == Nfs4Status.NOTDIR || status == Nfs4Status.INVAL ? context.type() : null;
        if (type == null || status == Nfs4Status.NOTDIR) {
            return type == FileType.SYMBOLIC_LINK ? Nfs4Status.SYMLINK : status;
        }
        return switch (operation) {
            case READ, WRITE, COMMIT -> type == FileType.REGULAR ? status : forWrongType(type);
            case READLINK -> Nfs4Status.WRONG_TYPE;
            default -> status;
        };
    }

    static void requireRegular(FileAttributes file) {
        forWrongType(file.type()).when(file.type() != FileType.REGULAR);
    }

    private static Nfs4Status forWrongType(FileType type) {
        return switch (type) {
            case DIRECTORY -> Nfs4Status.ISDIR;
            case SYMBOLIC_LINK -> Nfs4Status.SYMLINK;
            default -> Nfs4Status.WRONG_TYPE;
        };
    }

    private static Nfs4Status nearest(Nfs4Status status) {
        return switch (status) {
            case PERM -> Nfs4Status.ACCESS;
            case DQUOT -> Nfs4Status.NOSPC;
            case NOENT -> Nfs4Status.STALE;
            case ISDIR, NOTSUPP -> Nfs4Status.INVAL;
            default -> status;
        };
    }
}
