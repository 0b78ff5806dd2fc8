package dev.verbena.nfs.rpc;

/** The numbers of RFC 5531, section 9, and the sizes that Verbena works with. */
public final class Rpc {
    /** The most file data in one message. */
    public static final int MAX_DATA = 1 << 20;

    /** Leaves room for headers, and for the rest of a compound. */
    public static final int MAX_MESSAGE = MAX_DATA + 8192;

    /** A message up to this size is kept on the heap, and takes no buffer. */
    public static final int SMALL_MESSAGE = 4096;

    static final int VERSION = 2;
    static final int CALL = 0;
    static final int REPLY = 1;

    static final int ACCEPTED = 0;
    static final int DENIED = 1;

    static final int SUCCESS = 0;
    static final int PROG_UNAVAIL = 1;
    static final int PROG_MISMATCH = 2;
    static final int PROC_UNAVAIL = 3;
    static final int GARBAGE_ARGS = 4;
    static final int SYSTEM_ERR = 5;

    static final int RPC_MISMATCH = 0;
    static final int AUTH_ERROR = 1;
    static final int AUTH_BADCRED = 1;
    static final int AUTH_BADVERF = 3;
    static final int MAX_AUTH_BYTES = 400;

    public static final int AUTH_NONE = 0;
    public static final int AUTH_SYS = 1;

    private Rpc() {}
}
