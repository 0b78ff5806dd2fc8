package dev.verbena.iwarp;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class MulpduTest {
    @ParameterizedTest
    @ValueSource(ints = {536, 1398, 1448, 1460, 8948, 65_483})
    void noFpduCrossesASegmentAndPaddingStaysInTheFirst(int segment) {
        Mulpdu mulpdu = new Mulpdu(segment);
        SplittableRandom random = new SplittableRandom(segment);
        int written = 0;
        for (int message = 0; message < 2000; message++) {
            int header = random.nextBoolean() ? Fpdu.TAGGED_HEADER : Fpdu.UNTAGGED_HEADER;
            for (long left = random.nextInt(1, 1 << random.nextInt(1, 18)); left > 0; ) {
                int payload = mulpdu.payload(written, header, left);
                if (payload < 0) {
                    assertThat(written).as("a new write takes any FPDU").isPositive();
                    written = 0;
                    continue;
                }
                int end = written + header + payload + Fpdu.trailerAfter(payload);
                assertThat(payload).isBetween(1, (int) left);
                assertThat((end - 1) / segment).isEqualTo(written / segment);
                assertThat(payload % 4 == 0 || end <= segment).isTrue();
                written = end;
                left -= payload;
            }
        }
    }

    @Test
    void aLongMessageFillsManySegmentsInOneWrite() {
        Mulpdu mulpdu = new Mulpdu(1448);
        for (int segments = 0; segments < 100; segments++) {
            assertThat(mulpdu.payload(segments * 1448, Fpdu.TAGGED_HEADER, 1 << 20))
                    .isEqualTo(1428);
        }
    }

    @Test
    void withoutALimitAnFpduIsAsLongAsMpaAllows() {
        assertThat(Mulpdu.UNLIMITED.payload(1 << 19, Fpdu.TAGGED_HEADER, 1 << 20))
                .isEqualTo(Fpdu.MAX_PAYLOAD);
    }
}
