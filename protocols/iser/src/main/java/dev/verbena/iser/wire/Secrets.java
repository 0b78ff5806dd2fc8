package dev.verbena.iser.wire;

import org.jspecify.annotations.Nullable;

/** What each side proves at a login, if anything. */
public record Secrets(@Nullable Chap initiator, @Nullable Chap target) {
    public static final Secrets NONE = new Secrets(null, null);

    public Secrets {
        if (initiator != null && target != null && initiator.sharesSecretWith(target)) {
            throw new IllegalArgumentException(
                    "the target's CHAP secret must differ from the initiator's, or either could pose as the other");
        }
    }
}
