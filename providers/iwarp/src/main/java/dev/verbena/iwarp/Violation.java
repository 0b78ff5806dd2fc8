package dev.verbena.iwarp;

import dev.verbena.Failure;
import java.io.Serial;

/** The peer broke a rule. It gets a Terminate, and the connection ends. */
final class Violation extends Exception {
    @Serial
    private static final long serialVersionUID = 1;

    final Fault fault;

    /** The offending segment's length and DDP header and, for a Read Request, its body. May be empty. */
    final byte[] quoted;

    Violation(Fault fault, String detail) {
        this(fault, detail, new byte[0]);
    }

    Violation(Fault fault, String detail, byte[] quoted) {
        super(detail, null, false, false);
        this.fault = fault;
        this.quoted = quoted;
    }

    Failure failure() {
        return new Failure(Terminate.of(this).reason(), getMessage() + " (sent " + Fault.format(fault.number) + ')');
    }
}
