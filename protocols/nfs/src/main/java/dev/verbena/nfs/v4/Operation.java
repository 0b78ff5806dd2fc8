package dev.verbena.nfs.v4;

import java.util.Arrays;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;

/** The operations of NFSv4.1 (section 17). */
enum Operation {
    ACCESS(3),
    CLOSE(4, 16),
    COMMIT(5),
    CREATE(6, 32),
    DELEGPURGE(7),
    DELEGRETURN(8),
    GETATTR(9),
    GETFH(10),
    LINK(11, 20),
    LOCK(12, 16),
    LOCKT(13),
    LOCKU(14, 16),
    LOOKUP(15),
    LOOKUPP(16),
    NVERIFY(17),
    OPEN(18, 60),
    OPENATTR(19),
    OPEN_CONFIRM(20, Kind.OBSOLETE, 0),
    OPEN_DOWNGRADE(21, 16),
    PUTFH(22),
    PUTPUBFH(23),
    PUTROOTFH(24),
    READ(25),
    READDIR(26),
    READLINK(27),
    REMOVE(28, 20),
    RENAME(29, 40),
    RENEW(30, Kind.OBSOLETE, 0),
    RESTOREFH(31),
    SAVEFH(32),
    SECINFO(33),
    SETATTR(34, 12),
    SETCLIENTID(35, Kind.OBSOLETE, 0),
    SETCLIENTID_CONFIRM(36, Kind.OBSOLETE, 0),
    VERIFY(37),
    WRITE(38, 16),
    RELEASE_LOCKOWNER(39, Kind.OBSOLETE, 0),
    BACKCHANNEL_CTL(40),
    BIND_CONN_TO_SESSION(41, Kind.SETS_UP, 24),
    EXCHANGE_ID(42, Kind.SETS_UP, 112),
    CREATE_SESSION(43, Kind.SETS_UP, 80),
    DESTROY_SESSION(44, Kind.SETS_UP, 0),
    FREE_STATEID(45),
    GET_DIR_DELEGATION(46),
    GETDEVICEINFO(47),
    GETDEVICELIST(48),
    LAYOUTCOMMIT(49),
    LAYOUTGET(50),
    LAYOUTRETURN(51),
    SECINFO_NO_NAME(52),
    SEQUENCE(53),
    SET_SSV(54),
    TEST_STATEID(55),
    WANT_DELEGATION(56),
    DESTROY_CLIENTID(57, Kind.SETS_UP, 0),
    RECLAIM_COMPLETE(58),
    ILLEGAL(10_044);

    private static final Map<Integer, Operation> BY_NUMBER =
            Arrays.stream(values()).collect(Collectors.toUnmodifiableMap(one -> one.number, one -> one));

    final int number;
    final Kind kind;

    /** The most that it answers after it has changed something. */
    final int resultBytes;

    final String counter = "calls.v4_" + name().toLowerCase(Locale.ROOT);

    Operation(int number) {
        this(number, 0);
    }

    Operation(int number, int resultBytes) {
        this(number, Kind.ORDINARY, resultBytes);
    }

    Operation(int number, Kind kind, int resultBytes) {
        this.number = number;
        this.kind = kind;
        this.resultBytes = resultBytes;
    }

    static Operation of(int number) {
        return BY_NUMBER.getOrDefault(number, ILLEGAL);
    }

    enum Kind {
        ORDINARY,
        /** It needs no session, if it stands alone. */
        SETS_UP,
        /** It belongs to NFSv4.0. */
        OBSOLETE
    }
}
