package dev.verbena.examples;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Device;
import dev.verbena.Region;
import dev.verbena.Verbena;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.SplittableRandom;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@ExtendWith(UnderTheGuard.class)
class PostAndPollTest {
    @ParameterizedTest
    @ValueSource(ints = {1, 64 * PostAndPoll.BLOCK, 200 * PostAndPoll.BLOCK + 5})
    void everyByteHasLandedWhenTheLoopEnds(int size) throws IOException {
        byte[] data = new byte[size];
        new SplittableRandom(size).nextBytes(data);
        try (Device device = Verbena.open();
                Region source = device.defaultDomain().allocate(size);
                Region target = device.defaultDomain().allocate(size)) {
            source.segment().copyFrom(MemorySegment.ofArray(data));

            PostAndPoll.copy(source, target);

            assertThat(target.segment().toArray(JAVA_BYTE)).isEqualTo(data);
        }
    }
}
