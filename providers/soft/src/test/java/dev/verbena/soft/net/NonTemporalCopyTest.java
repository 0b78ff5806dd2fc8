package dev.verbena.soft.net;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatIndexOutOfBoundsException;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.SplittableRandom;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

@EnabledOnOs(OS.LINUX)
class NonTemporalCopyTest {
    private static final int BYTES = 1024;

    private final MemorySegment source = Arena.ofAuto().allocate(BYTES, 64);
    private final MemorySegment target = Arena.ofAuto().allocate(BYTES, 64);

    @BeforeEach
    void admitTheSource() {
        AnonymousMemory.add(source);
    }

    @AfterEach
    void forgetTheSource() {
        AnonymousMemory.remove(source);
    }

    @Test
    void itCopiesWhatTheJdkDoesAtEveryAlignment() {
        SplittableRandom random = new SplittableRandom(1);
        byte[] noise = new byte[BYTES];
        random.nextBytes(noise);
        source.copyFrom(MemorySegment.ofArray(noise));
        MemorySegment expected = MemorySegment.ofArray(new byte[BYTES]);
        for (int to = 0; to <= 64; to++) {
            for (int bytes = 0; bytes <= 300; bytes++) {
                int from = random.nextInt(128);
                MemorySegment.copy(source, from, expected.fill((byte) 0), to, bytes);

                NonTemporalCopy.copy(source, from, target.fill((byte) 0), to, bytes);

                assertThat(target.mismatch(expected)).isEqualTo(-1);
            }
        }
    }

    @Test
    void itKeepsTheJvmsChecks() {
        assertThatIndexOutOfBoundsException().isThrownBy(() -> NonTemporalCopy.copy(source, 64, target, 0, BYTES));
        assertThatIndexOutOfBoundsException().isThrownBy(() -> NonTemporalCopy.copy(source, 0, target, 64, BYTES));

        Arena arena = Arena.ofShared();
        MemorySegment freed = arena.allocate(BYTES);
        AnonymousMemory.add(freed);
        arena.close();
        assertThatIllegalStateException().isThrownBy(() -> NonTemporalCopy.copy(freed, 0, target, 0, BYTES));
        AnonymousMemory.remove(freed);
    }
}
