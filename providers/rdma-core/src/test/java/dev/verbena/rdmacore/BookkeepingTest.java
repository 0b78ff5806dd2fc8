package dev.verbena.rdmacore;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.rdmacore.ffi.IbEncodings;
import dev.verbena.rdmacore.ffi.NativeHandle;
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
        NativeHandle context = new NativeHandle(1, destroyed::add);
        NativeHandle domain = new NativeHandle(2, destroyed::add, context);
        NativeHandle queuePair = new NativeHandle(3, destroyed::add, domain, context).retain();

        List.of(context, domain, queuePair).forEach(NativeHandle::close);
        assertThat(destroyed).isEmpty();

        queuePair.close();
        assertThat(destroyed).containsExactly(3L, 2L, 1L);
    }

    @Test
    void idOfARemovedWorkQueueFindsNoneOfItsSuccessors() {
        WorkQueueTable workQueues = new WorkQueueTable();
        long removed = workQueues.add((_, _, _) -> {});
        workQueues.remove(removed);
        Map<Long, WorkQueueTable.CompletionSink> added = new HashMap<>();

        for (int count = 0; count < 1000; count++) {
            int own = count;
            WorkQueueTable.CompletionSink sink =
                    (_, index, _) -> assertThat(index).isEqualTo(own);
            added.put(workQueues.add(sink), sink);
        }

        assertThat(workQueues.find(removed)).isNull();
        assertThat(added)
                .hasSize(1000)
                .allSatisfy((tag, sink) ->
                        assertThat(workQueues.find(tag | 0xFFFF_FFFFL)).isSameAs(sink));
    }

    @ParameterizedTest
    @CsvSource({"1, 10", "2, 20", "3, 30", "12, 640", "13, 960", "31, 491520", "0, 655360"})
    void notReadyDelaysAreThoseOfTheStandard(int code, long micros) {
        Duration delay = Duration.ofNanos(1000 * micros);

        assertThat(IbEncodings.rnrTimer(code)).isEqualTo(delay);
        assertThat(IbEncodings.ofRnrTimer(delay.minusNanos(1))).isEqualTo(code);
    }

    @Test
    void aCompletionCacheKeepsTheOrderAndLeavesWhatDoesNotFit() {
        List<WorkRequest> all = Stream.generate(() -> (WorkRequest) Proxy.newProxyInstance(
                        getClass().getClassLoader(), new Class<?>[] {WorkRequest.class}, (_, _, _) -> null))
                .limit(100)
                .toList();
        Queue<WorkRequest> waiting = new ArrayDeque<>(all);
        CompletionCache cache = new CompletionCache();
        for (int index = 0; index < all.size(); index++) {
            if (index % 7 == 0) {
                cache.fillFrom(waiting);
                assertThat(cache.size()).isEqualTo(Math.min(32, all.size() - index));
            }
            assertThat(cache.take()).isSameAs(all.get(index));
        }
        assertThat(cache.take()).isNull();
    }
}
