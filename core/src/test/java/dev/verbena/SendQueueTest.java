package dev.verbena;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.tuple;

import dev.verbena.spi.WorkRequest;
import java.util.List;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class SendQueueTest extends OnFakeDevice {
    private SendQueue sends;
    private FakeQueuePair driver;

    @BeforeEach
    void connect() throws RdmaException {
        QueuePair queuePair = connected();
        sends = queuePair.sendQueue();
        driver = driverOf(queuePair);
    }

    @Test
    void batchIsPublishedByOneDoorbell() {
        sends.write(1, region, 0, 8, REMOTE, 16).unsignalled();
        sends.send(2, region, 0, 8).fenced().solicited();
        assertThat(driver.setup.sends().published()).isZero();

        assertThat(sends.flush()).isEqualTo(2);
        assertThat(sends.flush()).isZero();

        assertThat(driver.doorbells).isOne();
        assertThat(driver.setup.sends().published()).isEqualTo(2);
        assertThat(driver.send(0).remoteAddress()).isEqualTo(0x1010);
        assertThat(List.of(driver.send(0), driver.send(1)))
                .extracting(WorkRequest::isSignalled, WorkRequest::isFenced, WorkRequest::isSolicited)
                .containsExactly(tuple(false, false, false), tuple(true, true, true));
    }

    @Test
    void refusedRequestIsWithdrawnWholeAndEarlierOnesStay() throws RdmaException {
        Region other = domain.allocate(64);
        List<ThrowingCallable> mistakes = List.of(
                () -> sends.send(9, other, 60, 5),
                () -> sends.send(9, other, -1, 1),
                () -> sends.send(9, other, 1, Long.MAX_VALUE),
                () -> sends.send(9, other, 0, 8).and(region, 0, 4096),
                () -> sends.sendInline(9, other.segment(), 0, 8).and(other, 0, 8),
                () -> sends.write(9, other, 0, 8, REMOTE, 57),
                () -> sends.write(9, other, 0, 60, REMOTE, 0).and(other, 0, 5),
                () -> sends.write(9, other, 0, 8, REMOTE, 0).solicited(),
                () -> sends.read(9, other, 0, 8, REMOTE, 0).withImmediate(1),
                () -> sends.send(9, other, 0, 8).withImmediate(1).invalidating(REMOTE),
                () -> sends.fetchAndAdd(9, other, 0, REMOTE, 0, 1).and(other, 8, 8));
        sends.send(1, region, 0, 8);

        for (ThrowingCallable mistake : mistakes) {
            assertThatThrownBy(mistake)
                    .isInstanceOfAny(
                            IndexOutOfBoundsException.class, IllegalStateException.class, LimitExceededException.class);
            assertThat(sends.available()).isEqualTo(3);
        }

        other.close();
        assertThat(sends.flush()).isOne();
        driver.completeSend(0);
        assertThat(poll()).containsExactly(1L);
    }

    @Test
    void requestCannotBeChangedAfterTheFlush() {
        StagedSend staged = sends.send(1, region, 0, 8);
        sends.flush();

        assertThatIllegalStateException().isThrownBy(staged::unsignalled).withMessageContaining("after flush()");
        assertThat(driver.send(0).isSignalled()).isTrue();
    }

    @Test
    void queueCannotBeFilledWithRequestsOfWhichNoneCompletes() {
        for (int id = 0; id < 3; id++) {
            sends.send(id, region, 0, 8).unsignalled();
        }

        assertThatIllegalStateException()
                .isThrownBy(() -> sends.send(3, region, 0, 8).unsignalled())
                .withMessageContaining("leave at least one signalled");

        sends.send(3, region, 0, 8);
        sends.flush();
        driver.completeSend(3);
        assertThat(poll()).containsExactly(3L);
        assertThat(sends.available()).isEqualTo(4);
    }

    @Test
    void completionCountsAsTakenIfItsHandlerThrows() {
        sends.send(1, region, 0, 8);
        sends.send(2, region, 0, 8);
        sends.flush();
        driver.completeSend(0);
        driver.completeSend(1);

        assertThatThrownBy(() -> completions.poll(
                        (_, _, _, _, _, _) -> {
                            throw new ArithmeticException();
                        },
                        8))
                .isInstanceOf(ArithmeticException.class);

        assertThat(poll()).containsExactly(2L);
        assertThat(sends.available()).isEqualTo(4);
    }
}
