package dev.verbena.soft.net;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatIndexOutOfBoundsException;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.Arrays;
import org.junit.jupiter.api.Test;

class IoVectorTest {
    private static final byte[] DATA = {1, 2, 3, 4, 5, 6, 7, 8};

    private final IoVector vector = new IoVector(Arena.ofAuto(), 16);
    private final MemorySegment other = Arena.ofAuto().allocate(6);

    @Test
    void neighbouringStagedRangesAreOnePiece() {
        assertThat(vector.stage(3)).isZero();
        assertThat(vector.stage(4)).isEqualTo(3);
        assertThat(vector.pieces()).isOne();
        assertThat(vector.length(0)).isEqualTo(7);
        assertThat(vector.stagingLeft()).isEqualTo(9);
    }

    @Test
    void fillingRunsThroughThePiecesInOrderAndStopsAtTheCount() {
        mixPieces();
        vector.fillFrom(DATA, 1, 6);
        assertThat(vector.pieces()).isEqualTo(4);
        assertThat(vector.length()).isEqualTo(8);
        assertThat(other.toArray(JAVA_BYTE)).containsExactly(0, 4, 5, 6, 0, 0);
        assertThat(vector.stagingView(0, 4)).isEqualTo(ByteBuffer.wrap(new byte[] {2, 3, 7, 0}));
    }

    @Test
    void anyRangeCanBeCopiedOut() {
        mixPieces();
        vector.fillFrom(DATA, 0, 8);
        for (int from = 0; from <= 8; from++) {
            for (int to = from; to <= 8; to++) {
                byte[] copy = new byte[1 + to - from];
                vector.copyTo(from, copy, 1, to - from);
                assertThat(Arrays.copyOfRange(copy, 1, copy.length)).isEqualTo(Arrays.copyOfRange(DATA, from, to));
            }
        }
    }

    @Test
    void seekingGoesBothWaysAndSkipsEmptyPieces() {
        mixPieces();
        assertThat(vector.seek(5, 8)).isEqualTo(3);
        assertThat(vector.currentPiece()).isEqualTo(3);
        assertThat(vector.currentOffset()).isEqualTo(2);

        assertThat(vector.seek(3, 1)).isOne();
        assertThat(vector.currentPiece()).isOne();
        assertThat(vector.currentOffset()).isEqualTo(2);
        assertThatIndexOutOfBoundsException().isThrownBy(() -> vector.seek(8, 1));

        vector.clear();
        vector.stage(16);
        assertThat(vector.seek(3, 16)).isEqualTo(13);
    }

    @Test
    void clearingStartsAfresh() {
        mixPieces();
        vector.clear();
        assertThat(vector.stage(16)).isZero();
        assertThat(vector.pieces()).isOne();
        assertThat(vector.length()).isEqualTo(16);
    }

    @Test
    void aRangeOutsideItsMemoryIsRefusedAndAddsNothing() {
        assertThatIndexOutOfBoundsException().isThrownBy(() -> vector.stage(17));
        assertThatIndexOutOfBoundsException().isThrownBy(() -> vector.stage(-1));
        assertThatIndexOutOfBoundsException().isThrownBy(() -> vector.refer(other, 4, 3));
        assertThatIndexOutOfBoundsException().isThrownBy(() -> vector.refer(other, -1, 1));
        assertThat(vector.pieces()).isZero();
        assertThat(vector.length()).isZero();
    }

    @Test
    void freedMemoryNeverReachesTheKernel() {
        MemorySegment freed;
        try (Arena arena = Arena.ofConfined()) {
            freed = arena.allocate(8);
        }
        assertThatIllegalStateException().isThrownBy(() -> vector.refer(freed, 0, 8));
    }

    private void mixPieces() {
        vector.stage(2);
        vector.refer(other, 1, 3);
        vector.refer(other, 5, 0);
        vector.stage(3);
    }
}
