package dev.verbena.iwarp;

import dev.verbena.Failure;
import java.io.Serial;

/** The peer broke a rule. It gets a Terminate, and the connection ends. */
final class ProtocolViolation extends Exception {
    @Serial
    private static final long serialVersionUID = 1;

    final TerminateCode fault;

    /** The offending segment's length and DDP header and, for a Read Request, its body. May be empty. */
    final byte[] quoted;

    ProtocolViolation(TerminateCode fault, String detail) {
        this(fault, detail, new byte[0]);
    }

    ProtocolViolation(TerminateCode fault, String detail, byte[] quoted) {
        super(detail, null, false, false);
        this.fault = fault;
        this.quoted = quoted;
    }

    Failure failure() {
        return new Failure(
                Terminate.of(this).reason(), getMessage() + " (sent " + TerminateCode.format(fault.number) + ')');
    }
}
