package dev.verbena.system.faults;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;

import dev.verbena.Connection;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.testkit.Pair;
import java.lang.foreign.MemorySegment;
import java.util.SplittableRandom;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;

final class Messages {
    private Messages() {}

    static MemorySegment noise(int length) {
        byte[] bytes = new byte[length];
        new SplittableRandom(length).nextBytes(bytes);
        return MemorySegment.ofArray(bytes);
    }

    static void expect(Connection receiver, MemorySegment message) throws RdmaException {
        MemorySegment buffer = MemorySegment.ofArray(new byte[(int) message.byteSize()]);
        assertThat(receiver.receive(buffer)).isEqualTo(message.byteSize());
        assertThat(buffer.mismatch(message)).isEqualTo(-1);
    }

    static void roundTrip(Pair<Connection> pair) throws RdmaException {
        pair.client().send(noise(100));
        expect(pair.server(), noise(100));
        pair.server().send(noise(101));
        expect(pair.client(), noise(101));
    }

    static void assertFails(ThrowingCallable call, Reason reason, String text) {
        assertThatExceptionOfType(RdmaException.class)
                .isThrownBy(call)
                .withMessageContaining(text)
                .extracting(RdmaException::reason)
                .isEqualTo(reason);
    }
}
