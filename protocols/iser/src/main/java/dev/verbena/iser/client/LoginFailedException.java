package dev.verbena.iser.client;

import dev.verbena.iser.wire.LoginStatus;
import java.io.IOException;
import java.io.Serial;

/** A login response whose status is neither success nor a redirect (RFC 7143, 11.13.5). */
final class LoginFailedException extends IOException {
    @Serial
    private static final long serialVersionUID = 1;

    private static final int TARGET_ERROR = 3;

    private final int status;

    LoginFailedException(int status) {
        super(LoginStatus.describe(status));
        this.status = status;
    }

    /** Returns whether the same login may succeed later. */
    boolean isTemporary() {
        return status >> Byte.SIZE == TARGET_ERROR;
    }

    boolean isNotFound() {
        return status == LoginStatus.NOT_FOUND.code;
    }
}
