package dev.verbena.soft;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIndexOutOfBoundsException;

import dev.verbena.spi.WorkRequest;
import java.lang.foreign.MemorySegment;
import java.lang.reflect.Proxy;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CursorTest {
    private static final MemorySegment LETTERS = MemorySegment.ofArray("abcdefgh".getBytes(US_ASCII));

    private final byte[] bytes = "............".getBytes(US_ASCII);
    private final MemorySegment memory = MemorySegment.ofArray(bytes);
    private final Cursor cursor = new Cursor();

    /** Six bytes, out of order, with empty segments at the start, in the middle and at the end. */
    private final WorkRequest scattered = request(new long[][] {{0, 0}, {8, 3}, {5, 0}, {1, 2}, {5, 1}, {7, 0}});

    @ParameterizedTest
    @CsvSource({"0, 8, 3", "2, 10, 1", "3, 1, 2", "4, 2, 1", "5, 5, 1"})
    void seekingStepsOverGapsAndEmptySegments(long position, long offset, long contiguous) {
        cursor.seek(scattered, position);
        assertThat(cursor.offset()).isEqualTo(offset);
        assertThat(cursor.contiguous()).isEqualTo(contiguous);
        assertThat(cursor.stepOf(2)).isEqualTo(Math.min(2, contiguous));
    }

    @Test
    void puttingFillsTheSegmentsInOrderAndNothingBetween() {
        cursor.seek(scattered, 0);
        cursor.put(LETTERS, 0, 2);
        cursor.put(LETTERS, 2, 4);
        assertThat(bytes).asString(US_ASCII).isEqualTo(".de..f..abc.");
        assertThat(cursor.contiguous()).isZero();
    }

    @Test
    void nothingLandsBeyondTheEnd() {
        cursor.seek(scattered, 5);
        assertThatIndexOutOfBoundsException().isThrownBy(() -> cursor.put(LETTERS, 0, 2));
        assertThat(bytes).asString(US_ASCII).isEqualTo(".....a......");
        assertThatIndexOutOfBoundsException().isThrownBy(() -> cursor.seek(scattered, 7));
    }

    @Test
    void aPlainRangeForgetsTheRequestBeforeIt() {
        cursor.seek(scattered, 0);
        cursor.seek(memory.asSlice(0, 4), 2);
        cursor.put(LETTERS, 0, 2);
        assertThat(bytes).asString(US_ASCII).isEqualTo("..ab........");
        assertThatIndexOutOfBoundsException().isThrownBy(() -> cursor.advance(1));
    }

    @Test
    void aRequestWithNoSegmentsIsAtItsEnd() {
        cursor.seek(request(new long[0][]), 0);
        cursor.put(LETTERS, 0, 0);
        assertThatIndexOutOfBoundsException().isThrownBy(() -> cursor.stepOf(1));
    }

    @Test
    void positionsBeyondFourGibibytesAreExact() {
        cursor.seek(request(new long[][] {{0, 3L << 30}, {1L << 40, 3L << 30}}), 5L << 30);
        assertThat(cursor.offset()).isEqualTo((1L << 40) + (2L << 30));
        assertThat(cursor.contiguous()).isEqualTo(1L << 30);
    }

    /** Returns a request that knows only its segments, each an offset and a length. */
    private WorkRequest request(long[][] segments) {
        return (WorkRequest) Proxy.newProxyInstance(
                getClass().getClassLoader(),
                new Class<?>[] {WorkRequest.class},
                (_, method, arguments) -> switch (method.getName()) {
                    case "segmentCount" -> segments.length;
                    case "memory" -> memory;
                    case "offset" -> segments[(int) arguments[0]][0];
                    case "length" -> segments[(int) arguments[0]][1];
                    case "isRevoked" -> false;
                    default -> throw new UnsupportedOperationException(method.getName());
                });
    }
}
