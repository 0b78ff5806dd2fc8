package dev.verbena.rdmacore;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.spi.WorkRequest;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class BookkeepingTest {
    @Test
    void objectIsDestroyedOnceAndAfterAllThatWasMadeFromIt() {
        List<Long> destroyed = new ArrayList<>();
        Handle context = new Handle(1, destroyed::add);
        Handle domain = new Handle(2, destroyed::add, context);
        Handle queuePair = new Handle(3, destroyed::add, domain, context).hold();

        List.of(context, domain, queuePair).forEach(Handle::release);
        assertThat(destroyed).isEmpty();

        queuePair.release();
        assertThat(destroyed).containsExactly(3L, 2L, 1L);
    }

    @Test
    void idOfARemovedLaneFindsNoneOfItsSuccessors() {
        Lanes lanes = new Lanes();
        long removed = lanes.add((_, _, _) -> {});
        lanes.remove(removed);
        Map<Long, Lanes.Lane> added = new HashMap<>();

        for (int count = 0; count < 1000; count++) {
            int own = count;
            Lanes.Lane lane = (_, index, _) -> assertThat(index).isEqualTo(own);
            added.put(lanes.add(lane), lane);
        }

        assertThat(lanes.find(removed)).isNull();
        assertThat(added)
                .hasSize(1000)
                .allSatisfy((tag, lane) ->
                        assertThat(lanes.find(tag | 0xFFFF_FFFFL)).isSameAs(lane));
    }

    @ParameterizedTest
    @CsvSource({"1, 10", "2, 20", "3, 30", "12, 640", "13, 960", "31, 491520", "0, 655360"})
    void notReadyDelaysAreThoseOfTheStandard(int code, long micros) {
        Duration delay = Duration.ofNanos(1000 * micros);

        assertThat(Codes.notReadyDelay(code)).isEqualTo(delay);
        assertThat(Codes.ofNotReadyDelay(delay.minusNanos(1))).isEqualTo(code);
    }

    @Test
    void aHandfulKeepsTheOrderAndLeavesWhatDoesNotFit() {
        List<WorkRequest> all = Stream.generate(() -> (WorkRequest) Proxy.newProxyInstance(
                        getClass().getClassLoader(), new Class<?>[] {WorkRequest.class}, (_, _, _) -> null))
                .limit(100)
                .toList();
        Queue<WorkRequest> waiting = new ArrayDeque<>(all);
        Handful handful = new Handful();
        for (int index = 0; index < all.size(); index++) {
            if (index % 7 == 0) {
                handful.fillFrom(waiting);
                assertThat(handful.size()).isEqualTo(Math.min(32, all.size() - index));
            }
            assertThat(handful.take()).isSameAs(all.get(index));
        }
        assertThat(handful.take()).isNull();
    }
}
