package dev.verbena.system;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Device;
import dev.verbena.HeapReservation;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.WaitSet;
import dev.verbena.testkit.Pair;
import dev.verbena.testkit.Testbed;
import dev.verbena.testkit.WithVerbena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.Future;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.RepeatedTest;
import org.junit.jupiter.api.Test;

/** Sends and receives that give up at any point of a message. */
@WithVerbena(faults = "delay=100us..2ms")
class CancelledMessagesTest {
    @RepeatedTest(12)
    void exactlyTheSendsThatReturnedArrive(Testbed testbed) throws Exception {
        SplittableRandom sending = new SplittableRandom(testbed.seed());
        SplittableRandom receiving = sending.split();
        Pair<Connection> pair = testbed.connect(
                ConnectionOptions.defaults().withReceives(sending.nextInt(1, 9), 512 << sending.nextInt(4)));
        int count = 150;
        Future<List<ByteBuffer>> sender = testbed.start("sender", () -> {
            List<ByteBuffer> sent = new ArrayList<>();
            for (int round = 0; round < count; round++) {
                byte[] message = new byte[sending.nextInt(1 << sending.nextInt(8, 18))];
                sending.nextBytes(message);
                try {
                    pair.client().send(ByteBuffer.wrap(message), upTo(40, sending));
                    sent.add(ByteBuffer.wrap(message));
                } catch (RdmaException e) {
                    assertThat(e.reason()).isEqualTo(Reason.TIMED_OUT);
                }
            }
            pair.client().send(new byte[] {1});
            sent.add(ByteBuffer.wrap(new byte[] {1}));
            pair.client().close();
            return sent;
        });

        List<ByteBuffer> received = new ArrayList<>();
        int givenUp = 0;
        while (true) {
            // A long pause moves what has arrived to the backlog.
            pause(testbed.server(), upTo(receiving.nextInt(8) == 0 ? 150 : 1, receiving));
            try {
                byte[] message = receiving.nextBoolean()
                        ? pair.server().receive(upTo(10, receiving))
                        : receiveByBuffer(pair.server(), upTo(10, receiving));
                if (message == null) {
                    break;
                }
                received.add(ByteBuffer.wrap(message));
            } catch (RdmaException e) {
                assertThat(e.reason()).as("%s", e).isEqualTo(Reason.TIMED_OUT);
                givenUp++;
            }
        }

        assertThat(received).isEqualTo(sender.get()).hasSizeBetween(10, count);
        assertThat(givenUp).isPositive();
    }

    @Test
    void anAnnouncedLengthAllocatesNoMoreThanTheLimit(Pair<Connection> pair) {
        int length = (64 << 20) + 1;
        assertThrows(
                RdmaException.class,
                () -> pair.client().send(MemorySegment.ofArray(new byte[length]), 0, length, Duration.ofMillis(1)));

        RdmaException refusal =
                assertThrows(RdmaException.class, () -> pair.server().receive());

        assertThat(refusal.reason()).isEqualTo(Reason.MESSAGE_TOO_LONG);
        assertThat(refusal).hasMessageContaining("64 MiB");
        pair.client().abort();
    }

    @Test
    void aReceiveThatGivesUpAgainDoesNotCopyTheBeginningAgain(Testbed testbed, Pair<Connection> pair) throws Exception {
        byte[] message = startLongMessage(testbed, pair.client());
        ByteBuffer target = ByteBuffer.allocate(message.length);
        pair.server().peekLength(Duration.ofSeconds(1));
        assertThrows(RdmaException.class, () -> pair.server().receive(target, Duration.ZERO));
        target.put(0, (byte) 0);
        pair.server().peekLength(Duration.ofSeconds(1));

        assertThrows(RdmaException.class, () -> pair.server().receive(target, Duration.ZERO));

        assertThat(target.get(0)).isZero();
        assertThat(pair.server().receive()).isEqualTo(message);
    }

    @Test
    void aReceiveThatHadRoomForItsArrayNeedsNoMoreToGiveUp(Testbed testbed, Pair<Connection> pair) throws Exception {
        byte[] message = startLongMessage(testbed, pair.client());
        pair.server().peekLength(Duration.ofSeconds(1));
        List<HeapReservation> others = new ArrayList<>();
        try {
            try (var _ = testbed.server().reserveHeap(message.length)) {
                for (int bytes = 1 << 30; bytes > 0; ) {
                    try {
                        others.add(testbed.server().reserveHeap(bytes));
                    } catch (RdmaException full) {
                        bytes /= 2;
                    }
                }
            }

            assertThrows(RdmaException.class, () -> pair.server().receive(Duration.ZERO));

            assertThat(pair.server().receive()).isEqualTo(message);
        } finally {
            others.forEach(HeapReservation::close);
        }
    }

    private static byte[] startLongMessage(Testbed testbed, Connection sender) {
        byte[] message = new byte[1 << 19];
        new SplittableRandom(testbed.seed()).nextBytes(message);
        message[0] = 1;
        var _ = testbed.start("sender", () -> {
            sender.send(message);
            return true;
        });
        return message;
    }

    private static byte @Nullable [] receiveByBuffer(Connection connection, Duration limit) throws RdmaException {
        ByteBuffer target = ByteBuffer.allocate(1 << 17);
        int length = connection.receive(target, limit);
        return length < 0 ? null : Arrays.copyOf(target.array(), length);
    }

    private static Duration upTo(int millis, SplittableRandom random) {
        return Duration.ofNanos(random.nextLong(millis * 1_000_000L));
    }

    private static void pause(Device device, Duration time) throws RdmaException {
        new WaitSet(device).await(() -> false, device.deadlineAfter(time));
    }
}
