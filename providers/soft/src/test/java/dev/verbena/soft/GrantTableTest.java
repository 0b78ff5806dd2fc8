package dev.verbena.soft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Access;
import dev.verbena.RemoteRegion;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.PrimitiveIterator;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class GrantTableTest {
    private static final MemorySegment REGION = Arena.ofAuto().allocate(8192, 4096);
    private static final MemorySegment RANGE = REGION.asSlice(24, 100);

    private final GrantTable table = new GrantTable(new SplittableRandom(1));

    @Test
    void keysThatAreReservedOrTakenAreDrawnAgain() {
        GrantTable scripted = new GrantTable(drawing(0, 1, 255, 256, 256, -1));
        RemoteRegion first = scripted.nameFor(REGION, 24, 100);
        scripted.add(grant(first.key()));
        assertThat(first.key()).isEqualTo(256);
        assertThat(scripted.nameFor(REGION, 24, 100).key()).isEqualTo(-1);
    }

    @Test
    void anAddressKeepsOnlyTheAlignmentOfTheMemory() {
        List<RemoteRegion> names = IntStream.range(0, 100)
                .mapToObj(_ -> table.nameFor(REGION, 24, 100))
                .toList();
        assertThat(names).extracting(RemoteRegion::address).doesNotHaveDuplicates();
        assertThat(names).allSatisfy(name -> {
            assertThat(name.address() % 64).isEqualTo(24);
            assertThat(name.length()).isEqualTo(100);
        });
    }

    @Test
    void theHighestAddressLeavesRoomForTheLargestRegion() {
        long address = new GrantTable(drawing(256)).nameFor(REGION, 24, 100).address();
        assertThat(address).isBetween(0L, Long.MAX_VALUE - (1L << 40));
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, 2})
    void removingOneOfSeveralKeysInABucketLeavesTheOthers(int removed) {
        List<SoftGrant> grants = new ArrayList<>(IntStream.iterate(0, key -> key + 1)
                .filter(key -> GrantTable.bucketOf(key, 64) == 5)
                .limit(3)
                .mapToObj(GrantTableTest::grant)
                .toList());
        grants.forEach(table::add);
        SoftGrant gone = grants.remove(removed);
        table.remove(gone);
        assertThat(table.find(gone.key)).isNull();
        grants.forEach(grant -> assertThat(table.find(grant.key)).isSameAs(grant));
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 8, 16, 24})
    void keysThatDifferInOneByteSpreadOverTheBuckets(int shift) {
        assertThat(IntStream.range(0, 256)
                        .map(i -> GrantTable.bucketOf(0x1234_5678 ^ (i << shift), 256))
                        .distinct())
                .hasSizeGreaterThan(100);
    }

    @Test
    void grantsAreFoundWhileTheTableGrowsAndNotAfterRemoval() {
        SplittableRandom random = new SplittableRandom(2);
        List<SoftGrant> live = new ArrayList<>();
        for (int i = 0; i < 20_000; i++) {
            if (live.isEmpty() || random.nextInt(4) > 0) {
                live.add(grant(table.nameFor(REGION, 24, 100).key()));
                table.add(live.getLast());
            } else {
                SoftGrant gone = live.remove(random.nextInt(live.size()));
                table.remove(gone);
                assertThat(table.find(gone.key)).isNull();
            }
        }
        assertThat(live).allMatch(grant -> grant.equals(table.find(grant.key)));
    }

    /** The table never asks a grant for its device or domain. */
    private static SoftGrant grant(int key) {
        return new SoftGrant(null, null, null, RANGE, new RemoteRegion(0, 100, key), Set.of(Access.REMOTE_READ));
    }

    /** Returns a source of these keys, and of the highest address. */
    private static RandomGenerator drawing(int... keys) {
        PrimitiveIterator.OfInt next = IntStream.of(keys).iterator();
        return new RandomGenerator() {
            @Override
            public int nextInt() {
                return next.nextInt();
            }

            @Override
            public long nextLong() {
                return -1;
            }
        };
    }

    @Test
    void anAddressDoesNotDependOnWhereTheMemoryWasAllocated() {
        assertThat(new GrantTable(drawing(256)).nameFor(MemorySegment.ofAddress(0x1053), 0, 0))
                .isEqualTo(new GrantTable(drawing(256)).nameFor(MemorySegment.ofAddress(0x7fab), 0, 0));
    }

    @Test
    void anAddressIsAlignedForAtomicsExactlyWhereTheMemoryIs() {
        for (int start = 0; start < 64; start++) {
            for (int offset = 0; offset < 16; offset++) {
                assertThat(table.nameFor(REGION.asSlice(start), offset, 8).address() % 8)
                        .isEqualTo((start + offset) % 8);
            }
        }
    }
}
