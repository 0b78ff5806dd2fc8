package dev.verbena.testkit.suite;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.verbena.Feature;
import dev.verbena.Limit;
import dev.verbena.LimitExceededException;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.UnsupportedFeatureException;
import org.assertj.core.api.AbstractThrowableAssert;

/** Assertions on the exceptions by which Verbena refuses a call. */
final class ErrorAssertions {
    private ErrorAssertions() {}

    static AbstractThrowableAssert<?, RdmaException> assertFails(Reason reason, Call.Action call) {
        RdmaException failure = assertThrows(RdmaException.class, call::run);
        assertThat(failure.reason())
                .as("the reason of '%s'", failure.getMessage())
                .isEqualTo(reason);
        assertThat(failure.getMessage()).isNotBlank().hasLineCount(1);
        return assertThat(failure);
    }

    /** Asserts a refusal that names the limit, both numbers and a remedy. */
    static void assertExceeds(Limit limit, long requested, long allowed, Call.Action call) {
        LimitExceededException refusal = assertThrows(LimitExceededException.class, call::run);
        assertThat(refusal.limit()).isEqualTo(limit);
        assertThat(refusal.requested()).isEqualTo(requested);
        assertThat(refusal.allowed()).isEqualTo(allowed);
        assertThat(refusal).hasMessageContainingAll(limit.name(), " " + requested, " " + allowed, "; ");
    }

    static void assertLacks(Feature feature, Call.Action call) {
        UnsupportedFeatureException refusal = assertThrows(UnsupportedFeatureException.class, call::run);
        assertThat(refusal.feature()).isEqualTo(feature);
        assertThat(refusal).hasMessageContaining(feature.name());
    }
}
