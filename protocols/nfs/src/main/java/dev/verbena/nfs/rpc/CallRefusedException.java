package dev.verbena.nfs.rpc;

import java.net.ProtocolException;

/** The server has answered that it does not take a call in this form. Another form may succeed. */
public final class CallRefusedException extends ProtocolException {
    private static final long serialVersionUID = 1;

    public final Kind kind;

    public CallRefusedException(Kind kind, String message) {
        super(message);
        this.kind = kind;
    }

    /** What the server objects to. */
    public enum Kind {
        /** It lacks the program, the version or the procedure (RFC 5531, 9). */
        UNAVAILABLE,
        /** ERR_CHUNK (RFC 8166, 4.5). */
        CHUNKS
    }
}
