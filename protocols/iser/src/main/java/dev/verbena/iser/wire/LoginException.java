package dev.verbena.iser.wire;

import java.io.IOException;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/** A login ends with another status than success (RFC 7143, 11.13.5). */
public final class LoginException extends IOException {
    private static final long serialVersionUID = 1;
    private static final int TARGET_ERROR = 3;

    public final int status;

    /** The portal to try in place of this one, if the status is a redirection. */
    public final @Nullable InetSocketAddress redirect;

    public LoginException(int status, String why, @Nullable InetSocketAddress redirect) {
        super(why);
        this.status = status;
        this.redirect = redirect;
    }

    /** Returns whether the same login may succeed later. */
    public boolean isTemporary() {
        return status >> Byte.SIZE == TARGET_ERROR;
    }
}
