package dev.verbena.iser.wire;

import org.jspecify.annotations.Nullable;

/** What each side proves at a login, if anything. */
public record ChapSecrets(
        @Nullable Chap initiator, @Nullable Chap target) {
    public static final ChapSecrets NONE = new ChapSecrets(null, null);

    public ChapSecrets {
        if (initiator != null && target != null && initiator.sharesSecretWith(target)) {
            throw new IllegalArgumentException(
                    "the target's CHAP secret must differ from the initiator's, or either could pose as the other");
        }
    }
}
