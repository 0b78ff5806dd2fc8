package dev.verbena.system;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.verbena.Access;
import dev.verbena.BufferPool;
import dev.verbena.Connection;
import dev.verbena.Grant;
import dev.verbena.PooledBuffer;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.Transfer;
import dev.verbena.testkit.Pair;
import dev.verbena.testkit.Testbed;
import dev.verbena.testkit.WithVerbena;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

@WithVerbena(faults = "delay=1ms")
class BufferPoolTest {
    private BufferPool pool;

    @BeforeEach
    void createAPoolOfOne(Testbed testbed) throws RdmaException {
        pool = new BufferPool(testbed.client().defaultDomain(), 64, 1);
    }

    @AfterEach
    void closeIt() {
        pool.close();
    }

    @Test
    void waitersAreServedInOrderAndOneThatGivesUpLosesItsPlace(Testbed testbed) throws RdmaException {
        PooledBuffer only = pool.take();
        List<Integer> served = new ArrayList<>();
        for (int number : List.of(0, 1, 2, 3)) {
            var _ = testbed.start("taker", () -> {
                try (var _ = pool.take(Duration.ofSeconds(number == 1 ? 1 : 60))) {
                    return served.add(number);
                } catch (RdmaException e) {
                    assertThat(e.reason()).isEqualTo(Reason.TIMED_OUT);
                    return false;
                }
            });
            testbed.simulation().runFor(Duration.ofSeconds(1));
        }

        only.close();

        assertThat(pool.poll()).isNull();
        testbed.until(() -> pool.inUse() == 0);
        assertThat(served).containsExactly(0, 2, 3);
    }

    @Test
    void aSecondCloseDoesNotGiveAwayTheNextUsersBuffer() throws RdmaException {
        PooledBuffer first = pool.take();
        Region region = first.region();
        first.close();
        assertThat(pool.take().region()).isSameAs(region);

        first.close();

        assertThat(pool.poll()).isNull();
        assertThatIllegalStateException().isThrownBy(first::segment).withMessageContaining("given back");
    }

    @Test
    void givingBackClosesTheGrants(Pair<Connection> pair) throws RdmaException {
        Grant grant;
        try (PooledBuffer buffer = pool.take()) {
            grant = pair.client().share(buffer.region(), Access.REMOTE_READ);
        }
        Region copy = pair.server().allocate(64);

        assertThat(assertThrows(RdmaException.class, () -> pair.server().read(grant.remote(), 0, copy, 0, 64))
                        .reason())
                .isEqualTo(Reason.ACCESS_VIOLATION);
    }

    @Test
    void aBufferWithWorkPostedIsNotLentAgain(Pair<Connection> pair) throws RdmaException {
        RemoteRegion source = pair.server()
                .share(pair.server().allocate(64), Access.REMOTE_READ)
                .remote();
        PooledBuffer first = pool.take();
        Region busy = first.region();

        try (Transfer _ = pair.client().startRead(source, 0, busy, 0, 64)) {
            first.close();
            assertThat(pool.take().region()).isNotSameAs(busy);
        }
    }

    @Test
    void closeFreesABufferWithWorkPostedOnceThatIsDone(Testbed testbed, Pair<Connection> pair) throws RdmaException {
        RemoteRegion source = pair.server()
                .share(pair.server().allocate(64), Access.REMOTE_READ)
                .remote();
        Region busy = pool.take().region();
        Grant grant = pair.client().share(busy, Access.REMOTE_READ);

        try (Transfer _ = pair.client().startRead(source, 0, busy, 0, 64)) {
            pool.close();
            assertThat(grant.isClosed()).isTrue();
            assertThat(busy.isClosed()).isFalse();
        }

        testbed.until(busy::isClosed);
    }

    @Test
    void closeFailsTheWaiters(Testbed testbed) throws Exception {
        var _ = pool.take();
        Future<Reason> waiter = testbed.start(
                "taker", () -> assertThrows(RdmaException.class, pool::take).reason());
        testbed.until(pool::isWaitedFor);

        pool.close();

        assertThat(waiter.get()).isEqualTo(Reason.CLOSED);
        assertThat(pool.poll()).isNull();
    }
}
