package dev.verbena.nfs.v4;

import dev.verbena.nfs.state.Nfs4Status;
import java.io.IOException;
import java.util.Arrays;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;

/** The operations of NFSv4.1 (section 17). Those of delegations, pNFS and named attributes are refused. */
enum Operation {
    ACCESS(3, FileOperations::access),
    CLOSE(4, 16, StateOperations::close),
    COMMIT(5, FileOperations::commit),
    CREATE(6, 32, NameOperations::create),
    DELEGPURGE(7, refusing(Nfs4Status.NOTSUPP)),
    DELEGRETURN(8, refusing(Nfs4Status.NOTSUPP)),
    GETATTR(9, FileOperations::getAttributes),
    GETFH(10, context -> context.out.putOpaque(context.handle().toBytes())),
    LINK(11, 20, NameOperations::link),
    LOCK(12, 16, StateOperations::lock),
    LOCKT(13, StateOperations::testLock),
    LOCKU(14, 16, StateOperations::unlock),
    LOOKUP(15, NameOperations::lookUp),
    LOOKUPP(16, NameOperations::lookUpParent),
    NVERIFY(17, context -> Nfs4Status.SAME.when(FileOperations.hasAttributes(context))),
    OPEN(18, 60, context -> new OpenOperation(context).run()),
    OPENATTR(19, refusing(Nfs4Status.NOTSUPP)),
    OPEN_CONFIRM(20, refusing(Nfs4Status.NOTSUPP)),
    OPEN_DOWNGRADE(21, 16, StateOperations::downgrade),
    PUTFH(22, NameOperations::putHandle),
    PUTPUBFH(23, NameOperations::putRoot),
    PUTROOTFH(24, NameOperations::putRoot),
    READ(25, FileOperations::read),
    READDIR(26, context -> new Readdir(context).run()),
    READLINK(27, context -> context.out.putPlaceable(context.export.contents.readLink(context.file()))),
    REMOVE(28, 20, NameOperations::remove),
    RENAME(29, 40, NameOperations::rename),
    RENEW(30, refusing(Nfs4Status.NOTSUPP)),
    RESTOREFH(31, CompoundContext::restore),
    SAVEFH(32, CompoundContext::save),
    SECINFO(33, NameOperations::securityOfEntry),
    SETATTR(34, 12, FileOperations::setAttributes),
    SETCLIENTID(35, refusing(Nfs4Status.NOTSUPP)),
    SETCLIENTID_CONFIRM(36, refusing(Nfs4Status.NOTSUPP)),
    VERIFY(37, context -> Nfs4Status.NOT_SAME.when(!FileOperations.hasAttributes(context))),
    WRITE(38, 16, FileOperations::write),
    RELEASE_LOCKOWNER(39, refusing(Nfs4Status.NOTSUPP)),
    BACKCHANNEL_CTL(40, context -> SessionOperations.skipCallbackSettings(context.in)),
    BIND_CONN_TO_SESSION(41, 24, SessionOperations::bindConnection),
    EXCHANGE_ID(42, 112, SessionOperations::exchangeId),
    CREATE_SESSION(43, 80, SessionOperations::createSession),
    DESTROY_SESSION(44, SessionOperations::destroySession),
    FREE_STATEID(45, context -> context.states.free(context.client(), context.getStateId())),
    GET_DIR_DELEGATION(46, refusing(Nfs4Status.NOTSUPP)),
    GETDEVICEINFO(47, refusing(Nfs4Status.NOTSUPP)),
    GETDEVICELIST(48, refusing(Nfs4Status.NOTSUPP)),
    LAYOUTCOMMIT(49, refusing(Nfs4Status.NOTSUPP)),
    LAYOUTGET(50, refusing(Nfs4Status.NOTSUPP)),
    LAYOUTRETURN(51, refusing(Nfs4Status.NOTSUPP)),
    SECINFO_NO_NAME(52, NameOperations::security),
    SEQUENCE(53, SessionOperations::sequence),
    // No client can have chosen that kind of protection (18.47.3).
    SET_SSV(54, refusing(Nfs4Status.INVAL)),
    TEST_STATEID(55, StateOperations::testStateIds),
    WANT_DELEGATION(56, refusing(Nfs4Status.NOTSUPP)),
    DESTROY_CLIENTID(57, SessionOperations::destroyClient),
    RECLAIM_COMPLETE(58, SessionOperations::completeReclaim),
    ILLEGAL(10_044, refusing(Nfs4Status.OP_ILLEGAL));

    private static final Map<Integer, Operation> BY_NUMBER =
            Arrays.stream(values()).collect(Collectors.toUnmodifiableMap(one -> one.number, one -> one));

    final int number;

    /** The most that it answers after it has changed something. */
    final int resultBytes;

    final String counter = "calls.v4_" + name().toLowerCase(Locale.ROOT);

    @SuppressWarnings("ImmutableEnumChecker") // It has no state.
    final Body body;

    Operation(int number, Body body) {
        this(number, 0, body);
    }

    Operation(int number, int resultBytes, Body body) {
        this.number = number;
        this.resultBytes = resultBytes;
        this.body = body;
    }

    static Operation of(int number) {
        return BY_NUMBER.getOrDefault(number, ILLEGAL);
    }

    /** Returns whether it belongs to NFSv4.0. */
    boolean isObsolete() {
        return isOneOf(OPEN_CONFIRM, RENEW, SETCLIENTID, SETCLIENTID_CONFIRM, RELEASE_LOCKOWNER);
    }

    /** Returns whether it needs no session, if it stands alone. */
    boolean setsUp() {
        return isOneOf(BIND_CONN_TO_SESSION, EXCHANGE_ID, CREATE_SESSION, DESTROY_SESSION, DESTROY_CLIENTID);
    }

    /** Returns whether the table of 15.2 allows this operation a status that a volume can cause. */
    boolean mayAnswer(Nfs4Status status) {
        boolean makesName = isOneOf(CREATE, LINK, OPEN, RENAME);
        boolean usesName = makesName || isOneOf(LOOKUP, REMOVE);
        boolean usesData = isOneOf(READ, WRITE, COMMIT);
        boolean examines = isOneOf(ACCESS, GETATTR, VERIFY, NVERIFY, READLINK, READDIR);
        return switch (status) {
            case STALE -> !isOneOf(PUTROOTFH, PUTPUBFH);
            case ACCESS -> !isOneOf(PUTFH, PUTROOTFH, PUTPUBFH);
            case BADHANDLE -> this == PUTFH;
            case IO -> usesName || usesData || examines || isOneOf(SETATTR, LOOKUPP);
            case INVAL -> usesName || examines || isOneOf(READ, WRITE, SETATTR, SECINFO, SECINFO_NO_NAME);
            case WRONG_TYPE -> usesData || this == READLINK;
            case ISDIR -> usesData || isOneOf(LINK, OPEN);
            case SYMLINK -> usesData || isOneOf(LOOKUP, LOOKUPP, LINK, OPEN);
            case NOTDIR -> usesName || isOneOf(LOOKUPP, READDIR, SECINFO, SECINFO_NO_NAME);
            case NOENT -> isOneOf(LOOKUP, LOOKUPP, OPEN, REMOVE, RENAME, SECINFO, SECINFO_NO_NAME);
            case NAMETOOLONG -> usesName;
            case EXIST -> makesName;
            case DQUOT, NOSPC -> makesName || isOneOf(WRITE, SETATTR);
            case ROFS -> makesName || isOneOf(WRITE, SETATTR, REMOVE);
            case FBIG -> isOneOf(WRITE, SETATTR, OPEN);
            case PERM -> isOneOf(SETATTR, CREATE, OPEN);
            case MLINK -> isOneOf(CREATE, LINK, RENAME);
            case XDEV -> isOneOf(LINK, RENAME);
            case NOTEMPTY -> isOneOf(REMOVE, RENAME);
            case BAD_COOKIE, TOOSMALL -> this == READDIR;
            case BADTYPE -> this == CREATE;
            case NOTSUPP -> this == LINK;
            default -> false;
        };
    }

    private boolean isOneOf(Operation... operations) {
        return Arrays.asList(operations).contains(this);
    }

    private static Body refusing(Nfs4Status status) {
        return _ -> status.when(true);
    }

    interface Body {
        void run(CompoundContext context) throws IOException;
    }
}
