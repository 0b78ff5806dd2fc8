package dev.verbena.iser;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.verbena.common.Log;
import dev.verbena.iser.wire.Chap;

/** A name, and the secret that proves it. Immutable. */
public final class ChapSecret {
    /** Shorter ones can be guessed from a captured login (RFC 7143, 9.2.1). */
    private static final int LEAST_BYTES = 12;

    private static final int MOST_BYTES = 255;

    final Chap chap;

    private ChapSecret(Chap chap) {
        this.chap = chap;
    }

    /** Takes a name of 1 to 255 bytes, and a secret of 12 to 255. */
    public static ChapSecret of(String name, byte[] secret) {
        if (name.isEmpty()
                || name.getBytes(UTF_8).length > MOST_BYTES
                || !Log.printable(name).equals(name)) {
            throw new IllegalArgumentException(
                    "a CHAP name has 1 to " + MOST_BYTES + " bytes, and no control characters");
        }
        if (secret.length < LEAST_BYTES || secret.length > MOST_BYTES) {
            throw new IllegalArgumentException(
                    "a CHAP secret has " + LEAST_BYTES + " to " + MOST_BYTES + " bytes, not " + secret.length);
        }
        return new ChapSecret(new Chap(name, secret));
    }

    /** Leaves the secret out. */
    @Override
    public String toString() {
        return "the CHAP secret of " + chap.name;
    }
}
