package dev.verbena.cli.perf;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.RemoteRegion;
import java.net.ProtocolException;
import java.util.Arrays;
import java.util.Random;
import org.junit.jupiter.api.Test;

class PerfHandshakeTest {
    private static final PerfHandshake OFFER =
            new PerfHandshake(new Workload(PerfOperation.WRITE, false, 4096, 8, true), new RemoteRegion(-1, 4096, -2));

    @Test
    void itFitsEveryFabricAndSurvivesPadding() throws ProtocolException {
        assertThat(OFFER.encode()).hasSizeLessThanOrEqualTo(56);
        assertThat(PerfHandshake.decode(Arrays.copyOf(OFFER.encode(), 56))).isEqualTo(OFFER);
    }

    @Test
    void oneThatIsCutShortIsRefused() {
        for (int length = 0; length < OFFER.encode().length; length++) {
            byte[] part = Arrays.copyOf(OFFER.encode(), length);
            assertThatThrownBy(() -> PerfHandshake.decode(part)).isInstanceOf(ProtocolException.class);
        }
    }

    @Test
    void tooLittleRemoteMemoryIsRefused() {
        assertThatThrownBy(() -> OFFER.memoryOf(4097)).isInstanceOf(ProtocolException.class);
    }

    @Test
    void whateverIsAcceptedNeedsBoundedMemory() {
        Random random = new Random(7);
        int refused = 0;
        for (int trial = 0; trial < 20_000; trial++) {
            byte[] bytes = OFFER.encode();
            for (int change = random.nextInt(4); change >= 0; change--) {
                bytes[random.nextInt(bytes.length)] = (byte) (random.nextInt(256) >> random.nextInt(8));
            }
            try {
                Workload workload = PerfHandshake.decode(bytes).workload();
                assertThat(workload.size() * workload.buffers()).isBetween(1L, 1L << 30);
                assertThat(workload.window()).isBetween(workload.batch(), 4096);
            } catch (ProtocolException e) {
                refused++;
            }
        }
        assertThat(refused).isBetween(1000, 19_000);
    }
}
