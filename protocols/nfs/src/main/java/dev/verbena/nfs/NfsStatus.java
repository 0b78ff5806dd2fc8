package dev.verbena.nfs;

/** Why an operation on a file failed (RFC 1813, 2.6). */
public enum NfsStatus {
    /** Only the owner, or root, may do this. */
    NOT_OWNER(1, "operation not permitted"),
    NO_SUCH_FILE(2, "no such file or directory"),
    IO_ERROR(5, "input/output error"),
    NO_SUCH_DEVICE(6, "no such device or address"),
    ACCESS_DENIED(13, "permission denied"),
    EXISTS(17, "it exists already"),
    CROSS_DEVICE(18, "it is on another file system"),
    NOT_DIRECTORY(20, "not a directory"),
    IS_DIRECTORY(21, "it is a directory"),
    INVALID(22, "invalid argument"),
    FILE_TOO_LARGE(27, "the file is too large"),
    NO_SPACE(28, "no space is left on the server"),
    READ_ONLY(30, "the export is read-only"),
    TOO_MANY_LINKS(31, "too many links"),
    NAME_TOO_LONG(63, "the name is too long"),
    NOT_EMPTY(66, "the directory is not empty"),
    QUOTA_EXCEEDED(69, "the quota is exceeded"),
    /** The file that a handle named is gone. */
    STALE(70, "the file is gone"),
    BAD_HANDLE(10001, "the file handle is not this server's"),
    /** The file changed before a guarded change of its attributes. */
    CHANGED_MEANWHILE(10002, "the file has changed meanwhile"),
    BAD_COOKIE(10003, "the place in the directory is no longer valid"),
    NOT_SUPPORTED(10004, "the operation is not supported"),
    TOO_SMALL(10005, "the answer does not fit"),
    SERVER_FAULT(10006, "the server failed"),
    BAD_TYPE(10007, "the type of file is not supported"),
    /** The answer takes a while. Clients ask again. */
    TRY_LATER(10008, "the server is busy");

    final String text;
    private final int code;

    NfsStatus(int code, String text) {
        this.code = code;
        this.text = text;
    }

    /** Returns the number on the wire. */
    public int code() {
        return code;
    }
}
