package dev.verbena.ipoib.tun;

import dev.verbena.common.Linux;
import dev.verbena.common.SystemCall;
import java.io.IOException;
import java.util.Objects;

/** Turns the error numbers of setting an interface up into advice. */
public final class SetupErrors {
    private SetupErrors() {}

    public static long check(long result, String action) throws IOException {
        if (result >= 0) {
            return result;
        }
        throw new IOException("cannot " + action + ": "
                + switch ((int) -result) {
                    case Linux.EPERM ->
                        "it needs CAP_NET_ADMIN; run as root, under 'unshare -rn', or in a container with --cap-add NET_ADMIN";
                    case Linux.EBUSY -> "the name is taken; choose another";
                    default ->
                        Objects.requireNonNullElse(
                                SystemCall.shortageOf((int) -result), "the system says errno " + -result);
                });
    }
}
