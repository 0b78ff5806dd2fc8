package dev.verbena.nfs.v4;

import static dev.verbena.nfs.state.Nfs4Status.ACCESS;
import static dev.verbena.nfs.state.Nfs4Status.BADHANDLE;
import static dev.verbena.nfs.state.Nfs4Status.BADTYPE;
import static dev.verbena.nfs.state.Nfs4Status.BADXDR;
import static dev.verbena.nfs.state.Nfs4Status.BAD_COOKIE;
import static dev.verbena.nfs.state.Nfs4Status.DELAY;
import static dev.verbena.nfs.state.Nfs4Status.DQUOT;
import static dev.verbena.nfs.state.Nfs4Status.EXIST;
import static dev.verbena.nfs.state.Nfs4Status.FBIG;
import static dev.verbena.nfs.state.Nfs4Status.INVAL;
import static dev.verbena.nfs.state.Nfs4Status.IO;
import static dev.verbena.nfs.state.Nfs4Status.ISDIR;
import static dev.verbena.nfs.state.Nfs4Status.MLINK;
import static dev.verbena.nfs.state.Nfs4Status.NAMETOOLONG;
import static dev.verbena.nfs.state.Nfs4Status.NOENT;
import static dev.verbena.nfs.state.Nfs4Status.NOSPC;
import static dev.verbena.nfs.state.Nfs4Status.NOTDIR;
import static dev.verbena.nfs.state.Nfs4Status.NOTEMPTY;
import static dev.verbena.nfs.state.Nfs4Status.NOTSUPP;
import static dev.verbena.nfs.state.Nfs4Status.PERM;
import static dev.verbena.nfs.state.Nfs4Status.ROFS;
import static dev.verbena.nfs.state.Nfs4Status.SERVERFAULT;
import static dev.verbena.nfs.state.Nfs4Status.STALE;
import static dev.verbena.nfs.state.Nfs4Status.SYMLINK;
import static dev.verbena.nfs.state.Nfs4Status.TOOSMALL;
import static dev.verbena.nfs.state.Nfs4Status.WRONG_TYPE;
import static dev.verbena.nfs.state.Nfs4Status.XDEV;

import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.state.Nfs4Exception;
import dev.verbena.nfs.state.Nfs4Status;
import dev.verbena.nfs.xdr.XdrException;
import java.util.Arrays;
import java.util.Collections;
import java.util.EnumSet;
import java.util.Map;
import java.util.Set;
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
            return BADXDR;
        }
        Nfs4Status status = of(Export.statusOf(failure));
        if (status == DELAY || status == SERVERFAULT) {
            return status;
        }
        Set<Nfs4Status> allowed = allowedFor(operation);
        return Stream.of(moreExact(status, operation, context), status, nearest(status), IO)
                .filter(allowed::contains)
                .findFirst()
                .orElse(SERVERFAULT);
    }

    /** Both versions number these alike. */
    static Nfs4Status of(NfsStatus status) {
        return BY_CODE.getOrDefault(status.code(), IO);
    }

    /** The file layer has one status for any file of the wrong type. */
    private static Nfs4Status moreExact(Nfs4Status status, Operation operation, CompoundContext context) {
        FileType type = status == NOTDIR || status == INVAL ? context.type() : null;
        if (type == null || status == NOTDIR) {
            return type == FileType.SYMBOLIC_LINK ? SYMLINK : status;
        }
        return switch (operation) {
            case READ, WRITE, COMMIT -> type == FileType.REGULAR ? status : forWrongType(type);
            case READLINK -> WRONG_TYPE;
            default -> status;
        };
    }

    static void requireRegular(FileAttributes file) throws Nfs4Exception {
        forWrongType(file.type()).when(file.type() != FileType.REGULAR);
    }

    private static Nfs4Status forWrongType(FileType type) {
        return type == FileType.DIRECTORY ? ISDIR : type == FileType.SYMBOLIC_LINK ? SYMLINK : WRONG_TYPE;
    }

    private static Nfs4Status nearest(Nfs4Status status) {
        return switch (status) {
            case PERM -> ACCESS;
            case DQUOT -> NOSPC;
            case NOENT -> STALE;
            case ISDIR, NOTSUPP -> INVAL;
            default -> status;
        };
    }

    /** Returns the part of an operation's row that a volume can cause. */
    private static Set<Nfs4Status> allowedFor(Operation operation) {
        return switch (operation) {
            case PUTFH -> EnumSet.of(BADHANDLE, STALE);
            case PUTROOTFH, PUTPUBFH -> EnumSet.noneOf(Nfs4Status.class);
            case ACCESS, GETATTR, VERIFY, NVERIFY -> usualAnd(INVAL);
            case READLINK -> usualAnd(INVAL, WRONG_TYPE);
            case COMMIT -> usualAnd(ISDIR, SYMLINK, WRONG_TYPE);
            case READ -> usualAnd(INVAL, ISDIR, SYMLINK, WRONG_TYPE);
            case WRITE -> usualAnd(DQUOT, FBIG, INVAL, ISDIR, NOSPC, ROFS, SYMLINK, WRONG_TYPE);
            case SETATTR -> usualAnd(DQUOT, FBIG, INVAL, NOSPC, PERM, ROFS);
            case LOOKUP -> usualAnd(INVAL, NAMETOOLONG, NOENT, NOTDIR, SYMLINK);
            case LOOKUPP -> usualAnd(NOENT, NOTDIR, SYMLINK);
            case SECINFO, SECINFO_NO_NAME -> EnumSet.of(ACCESS, INVAL, NOENT, NOTDIR, STALE);
            case READDIR -> usualAnd(BAD_COOKIE, INVAL, NOTDIR, TOOSMALL);
            case CREATE -> makingAnd(BADTYPE, MLINK, PERM);
            case LINK -> makingAnd(ISDIR, MLINK, NOTSUPP, SYMLINK, XDEV);
            case RENAME -> makingAnd(MLINK, NOENT, NOTEMPTY, XDEV);
            case OPEN -> makingAnd(FBIG, ISDIR, NOENT, PERM, SYMLINK);
            case REMOVE -> usualAnd(INVAL, NAMETOOLONG, NOENT, NOTDIR, NOTEMPTY, ROFS);
            default -> EnumSet.of(ACCESS, STALE);
        };
    }

    private static Set<Nfs4Status> usualAnd(Nfs4Status... more) {
        Set<Nfs4Status> all = EnumSet.of(ACCESS, IO, STALE);
        Collections.addAll(all, more);
        return all;
    }

    private static Set<Nfs4Status> makingAnd(Nfs4Status... more) {
        Set<Nfs4Status> all = usualAnd(more);
        Collections.addAll(all, DQUOT, EXIST, INVAL, NAMETOOLONG, NOSPC, NOTDIR, ROFS);
        return all;
    }
}
