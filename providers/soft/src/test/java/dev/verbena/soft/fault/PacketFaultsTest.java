package dev.verbena.soft.fault;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.soft.fault.PacketFaults.Packet;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class PacketFaultsTest {
    private static final int PACKETS = 10_000;
    private static final long MILLISECOND = 1_000_000;
    private static final long GAP = MILLISECOND / 10;

    /** The clock overflows in mid-run. */
    private static final long START = Long.MAX_VALUE - 500 * MILLISECOND;

    @Test
    void withoutFaultsEveryPacketPassesAtOnce() {
        assertThat(run("", 1))
                .hasSize(PACKETS)
                .allMatch(arrival -> arrival.lateness == 0 && arrival.content == arrival.number);
    }

    @Test
    void lossTakesItsShare() {
        assertThat(numbers(run("loss=20%", 1))).isSorted().hasSizeBetween(7_800, 8_200);
    }

    @Test
    void aDuplicateFollowsItsOriginal() {
        List<Integer> numbers = numbers(run("duplicate=10%", 1));
        assertThat(numbers).isSorted().hasSizeBetween(10_850, 11_150);
        assertThat(numbers.stream().distinct().count()).isEqualTo(PACKETS);
    }

    @Test
    void aReorderedPacketIsOvertakenButArrives() {
        List<Integer> numbers = numbers(run("reorder=5%", 1));
        assertThat(numbers.stream().sorted().toList())
                .isEqualTo(IntStream.range(0, PACKETS).boxed().toList());
        assertThat(IntStream.range(1, PACKETS)
                        .filter(i -> numbers.get(i) < numbers.get(i - 1))
                        .count())
                .isBetween(400L, 600L);
    }

    @Test
    void corruptionFlipsOneBitAnywhere() {
        List<Integer> flips = run("corrupt=10%", 1).stream()
                .map(arrival -> arrival.content ^ arrival.number)
                .filter(flip -> flip != 0)
                .toList();
        assertThat(flips).hasSizeBetween(850, 1_150).allMatch(flip -> Integer.bitCount(flip) == 1);
        assertThat(flips.stream().distinct().count()).isEqualTo(Integer.SIZE);
    }

    @Test
    void aVaryingDelayKeepsItsRangeAndTheOrder() {
        List<Arrival> arrivals = run("delay=2ms..5ms", 1);
        assertThat(numbers(arrivals)).hasSize(PACKETS).isSorted();
        assertThat(arrivals)
                .allMatch(arrival -> arrival.lateness >= 2 * MILLISECOND && arrival.lateness <= 5 * MILLISECOND);
        assertThat(arrivals.stream().map(Arrival::lateness).distinct().count()).isGreaterThan(10);
    }

    @Test
    void aPartitionLosesWhatIsSentInItAndWhatIsUnderWay() {
        assertThat(numbers(run("delay=10ms,partition=100ms+200ms", 1)))
                .isEqualTo(IntStream.range(0, PACKETS)
                        .filter(number -> number < 900 || number >= 3_000)
                        .boxed()
                        .toList());
    }

    @Test
    void theSeedAloneDecides() {
        String all = "delay=0..1ms,loss=5%,duplicate=5%,reorder=5%,corrupt=5%";
        assertThat(run(all, 1)).isEqualTo(run(all, 1)).isNotEqualTo(run(all, 2));
    }

    @Test
    void addingAFaultDoesNotMoveTheOthers() {
        assertThat(numbers(run("loss=5%,corrupt=5%", 1))).isEqualTo(numbers(run("loss=5%", 1)));
    }

    @Test
    void aFullLinkDropsUntilItHasDrained() {
        for (int size : new int[] {0, 64 * 1024}) {
            PacketFaults<Integer> link = link("delay=1s,corrupt=100%", 1);
            int room = size == 0 ? PacketFaults.MAX_PACKETS : PacketFaults.MAX_BYTES / size;
            ByteBuffer packet = ByteBuffer.allocate(size);
            assertThat(IntStream.range(0, room + 10)
                            .filter(number -> link.offer(number, packet, link.next(size), START))
                            .count())
                    .isEqualTo(room);
            assertThat(packet).as("the caller's bytes").isEqualTo(ByteBuffer.allocate(size));
            assertThat(link.nanosToNext(START)).isEqualTo(1000 * MILLISECOND);
            long due = START + link.nanosToNext(START);
            assertThat(link.poll(due).address()).isZero();
            assertThat(link.offer(-1, packet, link.next(size), due)).isTrue();
        }
    }

    private static PacketFaults<Integer> link(String faults, long seed) {
        return new PacketFaults<>(Faults.parse(faults), new SplittableRandom(seed), START);
    }

    private static List<Arrival> run(String faults, long seed) {
        PacketFaults<Integer> link = link(faults, seed);
        List<Arrival> arrivals = new ArrayList<>();
        for (int tick = 0; tick < PACKETS + 200; tick++) {
            long now = START + tick * GAP;
            if (tick < PACKETS) {
                link.offer(tick, ByteBuffer.allocate(Integer.BYTES).putInt(0, tick), link.next(Integer.BYTES), now);
            }
            for (Packet<Integer> packet; (packet = link.poll(now)) != null; ) {
                arrivals.add(new Arrival(packet.address(), packet.bytes().getInt(), (tick - packet.address()) * GAP));
            }
        }
        return arrivals;
    }

    private static List<Integer> numbers(List<Arrival> arrivals) {
        return arrivals.stream().map(Arrival::number).toList();
    }

    private record Arrival(int number, int content, long lateness) {}
}
