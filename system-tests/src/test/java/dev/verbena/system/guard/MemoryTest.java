package dev.verbena.system.guard;

import static dev.verbena.GuardReport.Check.MEMORY;
import static dev.verbena.testkit.internal.Waits.until;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.junit.jupiter.api.Named.named;

import dev.verbena.Access;
import dev.verbena.Connection;
import dev.verbena.GuardOptions;
import dev.verbena.GuardReport;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.StagedSend;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

class MemoryTest extends GuardedTest {
    private static final int MIB = 1 << 20;

    private Region allocate(long length) throws IOException {
        return rig.domain.allocate(length);
    }

    private void postWrite(Region source) throws IOException {
        rig.near.sends().write(0, source, 0, source.length(), rig.remote(source.length()), 0);
        flush();
    }

    private void flush() {
        rig.near.sends().flush();
    }

    private void postReceive(Region target) {
        rig.far.receives().receive(0, target, 0, target.length());
        rig.far.receives().flush();
    }

    private static void free(Region region) {
        region.close();
    }

    /** Writes as native code would. The guard's own memory lies there, so this test does no harm. */
    @SuppressWarnings("restricted")
    private static void poke(long address, int... bytes) {
        byte[] values = new byte[bytes.length];
        for (int i = 0; i < bytes.length; i++) {
            values[i] = (byte) bytes[i];
        }
        MemorySegment.ofAddress(address).reinterpret(bytes.length).copyFrom(MemorySegment.ofArray(values));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            100     | 100     | beyond its end, at offset 100
            100     | 355     | beyond its end, at offset 355
            100     | -1      | before its start, at offset -1
            100     | -256    | before its start, at offset -256
            0       | 0       | beyond its end, at offset 0
            1048577 | 1048577 | beyond its end, at offset 1048577
            1048577 | -1      | before its start, at offset -1
            """)
    void aWriteJustOutsideARegionIsFoundOnce(long length, long offset, String where) throws Exception {
        Region region = allocate(length);
        poke(region.segment().address() + offset, 0x41);

        rig.device.guard().checkMemory();
        region.close();

        GuardReport report = rig.onlyReport(MEMORY);
        assertThat(report.message())
                .isEqualTo("a region of " + length + " bytes was written " + where + ": found [41] in place of [cc]");
        assertThat(report.count()).isOne();
    }

    @Test
    void aRegionIsZeroedAlignedAndWritableToItsEdges() throws Exception {
        for (int length : new int[] {1, 4095, 4096}) {
            try (Region region = allocate(length)) {
                assertThat(region.segment().toArray(JAVA_BYTE)).hasSize(length).containsOnly(0);
                assertThat(region.segment().address() % (length < 4096 ? 64 : 4096))
                        .isZero();
                region.segment().fill((byte) 1);
            }
        }
        rig.device.guard().checkMemory();

        assertThat(rig.reports()).isEmpty();
    }

    @Test
    void theGuardLooksByItself() throws Exception {
        poke(allocate(8).segment().address() + 8, 1);

        until(() -> !rig.reports().isEmpty());

        assertThat(rig.onlyReport(MEMORY).stacks()).containsOnlyKeys("allocated");
    }

    @Test
    void longDamageIsCutShortAndNeverShownAsText() throws Exception {
        Region region = allocate(8);
        poke(region.segment().address() + 8, "\n\033[2J".repeat(20).chars().toArray());

        region.close();

        assertThat(rig.onlyReport(MEMORY).message())
                .contains("at offsets 8 to 107: found [0a 1b 5b 32 4a 0a", " ...] in place of [cc cc")
                .hasSizeLessThan(220);
    }

    @ParameterizedTest
    @CsvSource({"64, 0", "64, 62", "1048576, 1000000"})
    void aWriteAfterFreeShowsWhoAllocatedPostedAndFreed(long length, long offset) throws Exception {
        Region region = allocate(length);
        long address = region.segment().address();
        postWrite(region);
        rig.near.take(1);
        free(region);

        poke(address + offset, 1, 2);
        rig.device.guard().checkMemory();

        GuardReport report = rig.onlyReport(MEMORY);
        assertThat(report.message())
                .endsWith("was written after it was closed, at offsets " + offset + " to " + (offset + 1)
                        + ": found [01 02] in place of [6b 6b]");
        assertThat(Rig.caller(report, "allocated")).isEqualTo("allocate");
        assertThat(Rig.caller(report, "last posted")).isEqualTo("flush");
        assertThat(Rig.caller(report, "freed")).isEqualTo("free");
    }

    @ParameterizedTest
    @CsvSource({"256, 8", "2, 8388608"})
    void freedMemoryIsLookedAtBeforeItIsGivenBack(int count, long length) throws Exception {
        Region region = allocate(8);
        long address = region.segment().address();
        region.close();
        poke(address, 1);

        for (int i = 0; i < count; i++) {
            allocate(length).close();
        }

        assertThat(rig.onlyReport(MEMORY).message()).contains("after it was closed");
    }

    @Test
    void damageIsFoundWhenTheDeviceCloses() throws Exception {
        Region freed = allocate(8);
        long address = freed.segment().address();
        freed.close();
        poke(address, 1);
        poke(allocate(8).segment().address() - 1, 1);

        rig.device.close();

        assertThat(rig.reports()).filteredOn(report -> report.check() == MEMORY).hasSize(2);
    }

    static Stream<Named<Use>> uses() {
        return Stream.of(
                named("access", (_, region) -> region.segment().get(JAVA_BYTE, 0)),
                named("send", (rig, region) -> rig.near.sends().send(0, region, 0, 8)),
                named("receive", (rig, region) -> rig.near.receives().receive(0, region, 0, 8)),
                named("share", (_, region) -> region.share(Access.REMOTE_READ)),
                named("share with one", (rig, region) -> rig.near.queuePair().share(region, 0, 8, Access.REMOTE_READ)));
    }

    @ParameterizedTest
    @MethodSource("uses")
    void aUseAfterFreeIsRefusedAndExplained(Use use) throws Exception {
        Region region = allocate(8);
        free(region);

        assertThatIllegalStateException().isThrownBy(() -> use.of(rig, region));

        GuardReport report = rig.onlyReport(MEMORY);
        assertThat(report.message()).isEqualTo("a region of 8 bytes was used after it was closed");
        assertThat(report.stacks()).containsOnlyKeys("used", "allocated", "freed");
        assertThat(Rig.caller(report, "freed")).isEqualTo("free");
    }

    @Test
    void aDeferredCloseIsBlamedOnWhoeverAskedAndARefusedOneOnNobody() throws Exception {
        Region region = allocate(8);
        postWrite(region);
        assertThatIllegalStateException().isThrownBy(() -> free(region));
        region.closeLater();
        rig.near.take(1);
        until(region::isClosed);

        assertThatIllegalStateException().isThrownBy(() -> postReceive(region));

        assertThat(Rig.caller(rig.onlyReport(MEMORY), "freed")).startsWith("aDeferredClose");
    }

    @Test
    void theCallersOwnMemoryMayBeUsedAfterItsRegionCloses() throws Exception {
        try (Arena arena = Arena.ofShared()) {
            Region region = rig.domain.registerUnchecked(arena.allocate(8));
            region.close();
            region.segment().fill((byte) 1);
        }

        assertThat(rig.reports()).isEmpty();
    }

    @ParameterizedTest
    @CsvSource({
        "1, 0",
        "16384, 16383",
        "16385, 16384",
        "50000, 49999",
        "1048576, 7",
        "1048576, 500000",
        "1048579, 1048578"
    })
    void aSourceThatChangesWhilePostedIsFoundWithThePlace(int length, int offset) throws Exception {
        for (boolean send : new boolean[] {true, false}) {
            reopen(GuardOptions.defaults());
            Region source = allocate(length);
            if (send) {
                postReceive(allocate(length));
                rig.near.sends().send(0, source, 0, length);
                flush();
            } else {
                postWrite(source);
            }

            source.segment().set(JAVA_BYTE, offset, (byte) 0x5a);
            rig.near.take(1);

            GuardReport report = rig.onlyReport(MEMORY);
            assertThat(report.message()).startsWith("a region of " + length + " bytes was changed while it was posted");
            assertThat(Rig.caller(report, "last posted")).isEqualTo("flush");
            if (offset < 16384) {
                assertThat(report.message()).endsWith("at offset " + offset + ": found [5a] in place of [00]");
            } else {
                long[] ends = Pattern.compile("(?<=offset |offsets | to )\\d+")
                        .matcher(report.message())
                        .results()
                        .mapToLong(number -> Long.parseLong(number.group()))
                        .toArray();
                assertThat((long) offset).isBetween(ends[0], ends[ends.length - 1]);
                assertThat(ends[ends.length - 1] - ends[0]).isLessThanOrEqualTo(length / 64);
            }
        }
    }

    @Test
    void aLaterSegmentOfAnUnsignalledRequestIsWatchedToo() throws Exception {
        Region source = allocate(64);
        RemoteRegion remote = rig.remote(64);
        rig.near.sends().write(0, source, 0, 8, remote, 0).and(source, 32, 8).unsignalled();
        rig.complete();

        source.segment().set(JAVA_BYTE, 33, (byte) 1);
        rig.near.take(1);

        assertThat(rig.onlyReport(MEMORY).message()).contains("at offset 33:");
    }

    @ParameterizedTest
    @ValueSource(ints = {64, MIB})
    void aReceiveBufferThatChangesBehindItsMessageIsFound(int length) throws Exception {
        Region target = allocate(length);
        postReceive(target);

        target.segment().set(JAVA_BYTE, 8, (byte) 0x5a);
        rig.near.sends().sendInline(0, MemorySegment.ofArray(new long[] {-1}), 0, 8);
        flush();
        rig.far.take(1);

        GuardReport report = rig.onlyReport(MEMORY);
        assertThat(report.message()).endsWith("posted, at offset 8: found [5a] in place of [00]");
        assertThat(Rig.caller(report, "last posted")).isEqualTo("postReceive");
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 5, 10, 11, 2000, 4000})
    void aMessageThatLandsIsNoChange(int length) throws Exception {
        Region source = allocate(length);
        source.segment().fill((byte) 1);
        Region target = allocate(5000);
        rig.far.receives().receive(0, target, 4990, 10).and(target, 0, 4000);
        rig.far.receives().flush();

        rig.near.sends().send(0, source, 0, length);
        flush();
        rig.far.take(1);

        assertThat(rig.reports()).isEmpty();
    }

    @Test
    void aWriteWithImmediateDataMayLandInTheReceiveThatItUsesUp() throws Exception {
        Region source = allocate(64);
        source.segment().fill((byte) 1);
        Region target = allocate(64);
        postReceive(target);

        RemoteRegion remote = target.share(Access.REMOTE_WRITE).remote();
        rig.near.sends().write(0, source, 0, 64, remote, 0).withImmediate(5);
        flush();
        rig.far.take(1);

        assertThat(rig.reports()).isEmpty();
    }

    @Test
    void twoReceivesInOneRangeAreToldToPart() throws Exception {
        Region target = allocate(64);
        postReceive(target);
        postReceive(target);

        rig.near.sends().sendInline(0, MemorySegment.ofArray(new long[] {-1}), 0, 8);
        rig.near.sends().sendInline(0, MemorySegment.ofArray(new long[] {-1}), 0, 1);
        flush();
        rig.far.take(2);

        assertThat(rig.onlyReport(MEMORY).fix()).startsWith("give each posted receive a range of its own");
    }

    @Test
    void memoryIsFreeToChangeBeforeTheFlushBesideTheRangeInlineAndAfterThePoll() throws Exception {
        Region source = allocate(24);
        MemorySegment memory = source.segment();
        RemoteRegion remote = rig.remote(8);
        // More rounds than the queue has places, so that each place is used again, in the other way.
        for (byte round = 1; round < 100; round++) {
            rig.near.sends().write(0, source, 8, 8, remote, 0);
            rig.near.sends().writeInline(1, memory, 0, 8, remote, 0);
            rig.near.sends().writeInline(2, memory, 0, 8, remote, 0);
            memory.set(JAVA_BYTE, 8, round);
            flush();
            memory.set(JAVA_BYTE, 7, round);
            memory.set(JAVA_BYTE, 16, round);
            rig.near.take(3);
            memory.set(JAVA_BYTE, 15, round);
        }

        assertThat(rig.reports()).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aSendOfWhatAReadBringsNeedsAFence(boolean fenced) throws Exception {
        Region original = allocate(64);
        original.segment().fill((byte) 7);
        Region relay = allocate(64);
        postReceive(allocate(64));

        rig.near
                .sends()
                .read(0, relay, 0, 64, original.share(Access.REMOTE_READ).remote(), 0);
        StagedSend send = rig.near.sends().send(1, relay, 0, 64);
        if (fenced) {
            send.fenced();
        }
        flush();
        rig.near.take(2);

        assertThat(rig.reports()).hasSize(fenced ? 0 : 1);
    }

    @Test
    void aFenceWithNoReadBeforeItExcusesNothing() throws Exception {
        Region source = allocate(8);
        rig.near.sends().write(0, source, 0, 8, rig.remote(8), 0).fenced();
        flush();

        source.segment().fill((byte) 1);
        rig.near.take(1);

        assertThat(rig.onlyReport(MEMORY).message()).contains("changed while it was posted");
    }

    @Test
    void anArenaThatClosesUnderARequestIsFound() throws Exception {
        try (Arena arena = Arena.ofShared()) {
            postWrite(rig.domain.registerUnchecked(arena.allocate(8)));
            assertThat(rig.near.completions().await(Rig.PATIENCE)).isTrue();
        }

        rig.near.take(1);

        assertThat(rig.onlyReport(MEMORY).message()).contains("its arena was closed");
    }

    @Test
    void aTransferOfAConnectionCountsAsAPost() throws Exception {
        Connection connection = rig.connection(rig.device.listen(Rig.ANY_PORT)).near();
        Region region = connection.allocate(8);
        connection.write(region, 0, rig.remote(8), 0, 8);
        poke(region.segment().address() + 8, 1);

        connection.close();

        assertThat(rig.onlyReport(MEMORY).toString())
                .contains("last posted by", "Connection.write", "freed by", "Connection.close");
    }

    interface Use {
        void of(Rig rig, Region region) throws IOException;
    }
}
