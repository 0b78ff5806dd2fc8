package dev.verbena.iser.server;

import dev.verbena.iser.wire.LoginStatus;

/** A login ends with a status, for a reason that is logged. */
final class LoginRefusedException extends Exception {
    private static final long serialVersionUID = 1;

    final LoginStatus status;

    LoginRefusedException(LoginStatus status, String why) {
        super(why, null, false, false);
        this.status = status;
    }

    static void refuseIf(boolean condition, LoginStatus status, String why) throws LoginRefusedException {
        if (condition) {
            throw new LoginRefusedException(status, why);
        }
    }
}
