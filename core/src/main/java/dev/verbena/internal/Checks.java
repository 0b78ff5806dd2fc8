package dev.verbena.internal;

import dev.verbena.RdmaException;
import dev.verbena.Reason;
import java.net.InetSocketAddress;
import java.time.Duration;

/** Argument checks whose messages name the argument. */
public final class Checks {
    private Checks() {}

    public static int atLeast(String name, int value, int least) {
        if (value < least) {
            throw new IllegalArgumentException(name + " must be at least " + least + ", not " + value);
        }
        return value;
    }

    public static int between(String name, int value, int least, int most) {
        if (value < least || value > most) {
            throw new IllegalArgumentException(name + " must be from " + least + " to " + most + ", not " + value);
        }
        return value;
    }

    public static Duration positive(String name, Duration value) {
        if (!value.isPositive()) {
            throw new IllegalArgumentException(name + " must be positive, not " + value);
        }
        return value;
    }

    public static void range(String of, long offset, long length, long size) {
        if ((offset | length) < 0 || length > size - offset) {
            throw new IndexOutOfBoundsException(
                    length + " bytes at offset " + offset + " do not fit a " + of + " of " + size + " bytes");
        }
    }

    public static InetSocketAddress resolved(InetSocketAddress address) throws RdmaException {
        if (address.isUnresolved()) {
            throw new RdmaException(
                    Reason.NO_ROUTE, "cannot resolve '" + address.getHostString() + "'; check the host name");
        }
        return address;
    }
}
