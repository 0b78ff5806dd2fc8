package dev.verbena.testkit.suite;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.verbena.Connection;
import dev.verbena.Event;
import dev.verbena.EventQueue;
import dev.verbena.Feature;
import dev.verbena.Limit;
import dev.verbena.LimitExceededException;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.UnsupportedFeatureException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Arrays;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import org.assertj.core.api.AbstractThrowableAssert;

/** What the suite's tests assert of memory, failures and waits, and how long they wait. */
abstract class SuiteAssertions {
    /** For what must happen. Only a failing test waits this long. */
    static final Duration PATIENCE = Duration.ofSeconds(20);

    /** For a wait that something else must end. */
    static final Duration TOO_LONG = PATIENCE.multipliedBy(2);

    /** For a deadline that is meant to pass. */
    static final Duration MOMENT = Duration.ofMillis(50);

    private static final long PAUSE_NANOS = 200_000;
    private static final MemorySegment CANARIES = Bytes.blank(1 << 16);

    /** Waits for a condition that nothing announces. */
    static void until(String what, BooleanSupplier condition) {
        eventually(() -> assertThat(condition.getAsBoolean()).as(what).isTrue());
    }

    /** Repeats assertions until they hold. When patience runs out, their last failure is the test's. */
    static void eventually(Runnable assertions) {
        long start = System.nanoTime();
        while (true) {
            try {
                assertions.run();
                return;
            } catch (AssertionError notYet) {
                if (System.nanoTime() - start > PATIENCE.toNanos()) {
                    throw notYet;
                }
                LockSupport.parkNanos(PAUSE_NANOS);
            }
        }
    }

    static void assertSameBytes(MemorySegment actual, MemorySegment expected) {
        assertThat(actual.mismatch(expected))
                .as("the first difference in %d bytes", expected.byteSize())
                .isEqualTo(-1);
    }

    static void assertSameBytes(Region actual, long at, Region expected, long from, long length) {
        assertSameBytes(actual.segment().asSlice(at, length), expected.segment().asSlice(from, length));
    }

    static void assertUntouched(MemorySegment memory) {
        for (long at = 0; at < memory.byteSize(); at += CANARIES.byteSize()) {
            long length = Math.min(CANARIES.byteSize(), memory.byteSize() - at);
            assertThat(memory.asSlice(at, length).mismatch(CANARIES.asSlice(0, length)))
                    .as("the first overwritten canary from offset %d", at)
                    .isEqualTo(-1);
        }
    }

    /** Asserts that a painted region holds {@code expected} at {@code offset}, and that nothing else changed. */
    static void assertHoldsOnly(Region region, long offset, MemorySegment expected) {
        MemorySegment memory = region.segment();
        assertSameBytes(memory.asSlice(offset, expected.byteSize()), expected);
        assertUntouched(memory.asSlice(0, offset));
        assertUntouched(memory.asSlice(offset + expected.byteSize()));
    }

    /** Asserts that private data is what was sent, but for the zeros that a fabric may add. */
    static void assertPadded(byte[] actual, byte[] sent) {
        assertThat(actual).isEqualTo(Arrays.copyOf(sent, Math.max(sent.length, actual.length)));
    }

    static void assertReceives(Connection connection, MemorySegment message) throws RdmaException {
        MemorySegment received = Bytes.blank((int) message.byteSize());
        assertThat(connection.receive(received)).isEqualTo(message.byteSize());
        assertSameBytes(received, message);
    }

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

    static void assertOneTooMany(Limit limit, long allowed, Call.Action call) {
        assertExceeds(limit, allowed + 1, allowed, call);
    }

    static void assertLacks(Feature feature, Call.Action call) {
        UnsupportedFeatureException refusal = assertThrows(UnsupportedFeatureException.class, call::run);
        assertThat(refusal.feature()).isEqualTo(feature);
        assertThat(refusal).hasMessageContaining(feature.name());
    }

    static void assertIllegalState(String text, Call.Action call) {
        assertThat(assertThrows(IllegalStateException.class, call::run)).hasMessageContaining(text);
    }

    static void assertIllegalArgument(String text, Call.Action call) {
        assertThat(assertThrows(IllegalArgumentException.class, call::run)).hasMessageContaining(text);
    }

    static void assertNoCompletion(String what, TestQueuePair side) throws RdmaException {
        assertThat(side.completions.await(MOMENT)).as(what).isFalse();
    }

    static void assertNoEvent(String what, EventQueue events) throws RdmaException {
        assertThat(events.await(Duration.ZERO)).as(what).isFalse();
    }

    static <E extends Event> E next(EventQueue events, Class<E> kind) throws RdmaException {
        Event event = events.next(PATIENCE).orElseThrow(() -> new AssertionError("no " + kind.getSimpleName()));
        assertThat(event).isInstanceOf(kind);
        return kind.cast(event);
    }
}
