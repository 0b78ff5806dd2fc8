package dev.verbena.sdp.stream;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.net.ProtocolException;
import java.util.ArrayDeque;
import java.util.List;
import java.util.SplittableRandom;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import org.junit.jupiter.api.Test;

class CreditsTest {
    /** One end, with the messages on their way to it. */
    private static final class End {
        final Credits credits;
        final ArrayDeque<Bsdh> wire = new ArrayDeque<>();
        int posted;
        int unread;
        int unsent;

        End(int own, int peers) {
            credits = new Credits(own, peers);
            posted = own;
        }

        boolean send(End to) {
            if (unsent > 0 && credits.available() >= Credits.FOR_DATA) {
                unsent--;
                return to.wire.add(credits.next(Bsdh.DATA, Bsdh.BYTES + 1));
            }
            return credits.wantsUpdate() && to.wire.add(credits.next(Bsdh.DATA, Bsdh.BYTES));
        }

        boolean receive() throws ProtocolException {
            Bsdh header = wire.poll();
            if (header == null) {
                return false;
            }
            assertThat(posted--).as("receives for a message").isPositive();
            credits.take(header);
            if (header.length() == Bsdh.BYTES) {
                post(true);
            } else {
                unread++;
            }
            return true;
        }

        boolean read() {
            if (unread == 0) {
                return false;
            }
            unread--;
            post(false);
            return true;
        }

        private void post(boolean heldAnUpdate) {
            posted++;
            credits.onPosted(heldAnUpdate);
        }
    }

    /** Returns once neither end has anything to do, which must come soon. */
    private static void settle(End one, boolean oneReads, End other, boolean otherReads) throws ProtocolException {
        int turns = 0;
        while (one.send(other)
                || other.send(one)
                || one.receive()
                || other.receive()
                || (oneReads && one.read())
                || (otherReads && other.read())) {
            assertThat(turns++).as("updates that answer each other").isLessThan(100_000);
        }
    }

    @Property(seed = "1", tries = 3000)
    void whoeverReadsGetsEverythingAndIdleEndsFallSilent(
            @ForAll long seed, @ForAll @IntRange(min = Credits.FOR_DATA, max = 64) int peersBuffers)
            throws ProtocolException {
        SplittableRandom random = new SplittableRandom(seed);
        End one = new End(ReceiveSlots.COUNT, peersBuffers);
        End other = new End(peersBuffers, ReceiveSlots.COUNT);
        one.unsent = random.nextInt(200);
        other.unsent = random.nextInt(200);
        int steps = random.nextInt(3, 6);
        for (int left = random.nextInt(1000); left > 0; left--) {
            End end = random.nextBoolean() ? one : other;
            var _ = switch (random.nextInt(steps)) {
                case 0, 1 -> end.send(end.equals(one) ? other : one);
                case 2, 3 -> end.receive();
                default -> end.read();
            };
        }
        settle(one, false, other, false);
        boolean oneFirst = random.nextBoolean();
        settle(one, oneFirst, other, !oneFirst);
        assertThat(oneFirst ? other.unsent : one.unsent)
                .as("unsent, towards an end that reads while the other does not")
                .isZero();
        settle(one, true, other, true);
        assertThat(List.of(one.unsent, other.unsent)).containsOnly(0);
    }

    @Test
    void aMessageBeyondItsCreditsIsRefused() throws ProtocolException {
        Credits credits = new Credits(3, 3);
        for (int sequence = 1; sequence <= 3; sequence++) {
            credits.take(new Bsdh(Bsdh.DATA, 3, 17, sequence, 0));
            credits.onPosted(false);
        }
        assertThatThrownBy(() -> credits.take(new Bsdh(Bsdh.DATA, 3, 17, 4, 0)))
                .hasMessageContaining("without a credit");
    }
}
