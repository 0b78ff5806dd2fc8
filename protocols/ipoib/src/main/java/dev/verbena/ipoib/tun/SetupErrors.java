package dev.verbena.ipoib.tun;

import dev.verbena.common.SystemCall;
import java.io.IOException;
import java.util.Objects;

/** Turns the error numbers of setting an interface up into advice. */
final class SetupErrors {
    static final int EPERM = 1;
    static final int ENOENT = 2;
    static final int EAGAIN = 11;
    static final int EACCES = 13;
    static final int EBUSY = 16;
    static final int ENODEV = 19;
    static final int EOPNOTSUPP = 95;

    private SetupErrors() {}

    static long check(long result, String action) throws IOException {
        if (result >= 0) {
            return result;
        }
        throw new IOException("cannot " + action + ": "
                + switch ((int) -result) {
                    case EPERM ->
                        "it needs CAP_NET_ADMIN; run as root, under 'unshare -rn', or in a container with --cap-add NET_ADMIN";
                    case EBUSY -> "the name is taken; choose another";
                    default ->
                        Objects.requireNonNullElse(
                                SystemCall.shortageOf((int) -result), "the system says errno " + -result);
                });
    }
}
