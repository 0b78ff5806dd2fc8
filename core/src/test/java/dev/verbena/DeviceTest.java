package dev.verbena;

import static dev.verbena.Access.REMOTE_READ;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIndexOutOfBoundsException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class DeviceTest extends OnFakeDevice {
    @Test
    void closingReleasesEachDriverOnceAndAfterThoseThatUseIt() throws RdmaException {
        QueuePair queuePair = connected();
        Region younger = domain.allocate(8);
        younger.share(REMOTE_READ);
        queuePair.sendQueue().send(1, younger, 0, 8);
        queuePair.sendQueue().flush();

        device.close();
        device.close();

        assertThat(provider.closed)
                .containsExactly("queue pair", "grant", "region", "region", "completion queue", "domain", "device");
    }

    @Test
    void queuePairsAndGrantsAreCountedAgainstTheirLimits() throws RdmaException {
        List<Resource> open =
                List.of(reliable(), reliable(), reliable(), region.share(REMOTE_READ), region.share(REMOTE_READ));

        assertThatThrownBy(this::reliable).hasMessageStartingWith("QUEUE_PAIRS of device fake0 is 3, but 4 is needed");
        assertThatThrownBy(() -> region.share(REMOTE_READ))
                .hasMessageStartingWith("GRANTS of device fake0 is 2, but 3 is needed");

        open.forEach(Resource::close);
        assertThat(reliable().share(region, 0, 8, REMOTE_READ).isValid()).isTrue();
    }

    @Test
    void objectThatTheProviderRefusesKeepsNothingOpen() {
        assertThatThrownBy(() -> domain.createSharedReceiveQueue(1, 1)).hasMessage("no shared queue is left");

        region.close();
        domain.close();

        assertThat(provider.closed).containsExactly("region", "domain");
    }

    @Test
    void onlyLiveSharedNativeMemoryIsRegistered() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> domain.registerUnchecked(MemorySegment.ofArray(new byte[8])))
                .withMessageContaining("heap");
        MemorySegment confined;
        try (Arena arena = Arena.ofConfined()) {
            confined = arena.allocate(8);
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> domain.registerUnchecked(confined))
                    .withMessageContaining("Arena.ofShared()");
        }
        assertThatIllegalArgumentException()
                .isThrownBy(() -> domain.registerUnchecked(confined))
                .withMessageContaining("closed");
    }

    @Test
    void regionStartsOnAPageUnlessAnotherAlignmentIsGiven() throws RdmaException {
        assertThat(domain.allocate(4096).segment().address() % 4096).isZero();
        assertThat(domain.allocate(8, 2048).segment().address() % 2048).isZero();
        for (int alignment : List.of(0, 48, 8192)) {
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> domain.allocate(8, alignment))
                    .withMessageContaining("alignment");
        }
    }

    @Test
    void regionFreesOnlyTheMemoryThatItAllocated() throws RdmaException {
        try (Arena arena = Arena.ofShared()) {
            domain.registerUnchecked(arena.allocate(8)).close();
            region.close();

            assertThat(arena.scope().isAlive()).isTrue();
            assertThat(region.segment().scope().isAlive()).isFalse();
        }
    }

    @Test
    void grantNeedsARangeInsideItsRegionAndSomeAccess() {
        assertThatIndexOutOfBoundsException()
                .isThrownBy(() -> region.share(4090, 7, REMOTE_READ))
                .withMessage("7 bytes at offset 4090 do not fit a region of 4096 bytes");
        assertThatIllegalArgumentException().isThrownBy(region::share).withMessageContaining("access");
    }

    @Test
    void flappingPortLeavesFewEventsAndTheLastIsTheTruth() {
        for (int flap = 0; flap <= 1000; flap++) {
            provider.events.onPortChanged(flap % 2 == 1);
        }
        Failure removed = new Failure(Reason.DEVICE_ERROR, "removed");
        provider.events.onFailed(removed);

        List<Event> events = new ArrayList<>();
        device.events().poll(events::add, 2000);

        assertThat(events)
                .containsExactly(
                        new Event.PortChanged(true), new Event.PortChanged(false), new Event.DeviceFailed(removed));
    }
}
