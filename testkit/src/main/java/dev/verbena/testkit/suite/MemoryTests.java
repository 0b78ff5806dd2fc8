package dev.verbena.testkit.suite;

import static dev.verbena.Access.REMOTE_READ;
import static dev.verbena.Access.REMOTE_WRITE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Limit;
import dev.verbena.Listener;
import dev.verbena.Opcode;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.StagedReceive;
import dev.verbena.StagedSend;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.DisplayName;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Regions: their size, their origin, and their life while work refers to them. */
abstract class MemoryTests extends ProviderTestBase {
    private static final long HUGE = 5 * GIB;
    private static final int SPAN = MIB + 3;

    /** Ranges of {@link #SPAN} bytes that cross 2 GiB, cross 4 GiB, and end with the region. */
    private static final List<Long> MARKS = List.of(2 * GIB - SPAN / 2, 4 * GIB - SPAN / 2, HUGE - SPAN);

    @ParameterizedTest
    @EnumSource(names = {"SEND", "WRITE", "READ"})
    @DisplayName("U2: transfers between regions of 5 GiB are right across the 2 GiB and 4 GiB marks")
    void hugeRegionsAreRightAcrossTheMarks(Opcode opcode, @TempDir Path folder) throws Exception {
        long limit = limit(Limit.REGION_SIZE);
        if (limit < HUGE) {
            assertExceeds(Limit.REGION_SIZE, HUGE, limit, () -> mapSparse(near, folder.resolve("near"), HUGE));
            return;
        }
        fixture.requireMappedFiles(2 * HUGE);
        connect();
        Region local = mapSparse(near, folder.resolve("near"), HUGE);
        Region distant = mapSparse(far, folder.resolve("far"), HUGE);
        RemoteRegion remote = readWritable(distant);
        MemorySegment source = (opcode == Opcode.READ ? distant : local).segment();
        MemorySegment target = (opcode == Opcode.READ ? local : distant).segment();

        for (int mark = 0; mark < MARKS.size(); mark++) {
            long from = MARKS.get(mark);
            long to = MARKS.get((mark + 1) % MARKS.size());
            Bytes.scramble(source.asSlice(from, SPAN), mark);
            switch (opcode) {
                case SEND -> {
                    far.postReceive(0, distant, to, SPAN);
                    near.sends.send(1, local, from, SPAN);
                }
                case WRITE -> near.sends.write(1, local, from, SPAN, remote, to);
                default -> near.sends.read(1, local, to, SPAN, remote, from);
            }
            near.assertFinishes(1, opcode, SPAN);
            far.take(opcode == Opcode.SEND ? 1 : 0);
            near.assertReaches(far);
            assertSameBytes(target.asSlice(to, SPAN), Bytes.random(SPAN, mark));
        }

        // An offset that was cut to 31 or 32 bits would have landed here.
        MemorySegment zeros = MemorySegment.ofArray(new byte[SPAN]);
        assertSameBytes(target.asSlice(0, SPAN), zeros);
        assertSameBytes(target.asSlice(GIB - SPAN, SPAN), zeros);
        local.close();
        distant.close();
    }

    private static Region mapSparse(TestQueuePair side, Path path, long length) throws IOException {
        try (FileChannel file = FileChannel.open(
                path,
                StandardOpenOption.CREATE_NEW,
                StandardOpenOption.SPARSE,
                // So that a process that is killed leaves no gigabytes behind.
                StandardOpenOption.DELETE_ON_CLOSE,
                StandardOpenOption.READ,
                StandardOpenOption.WRITE)) {
            Region region = side.domain.map(file, FileChannel.MapMode.READ_WRITE, 0, length);
            assertThat(region.length()).isEqualTo(length);
            return region;
        }
    }

    /** All segments but the last name the same memory, so that gigabytes move through little of it. */
    @Test
    void longestMessageArrivesWhole() throws Exception {
        long length = Math.min(limit(Limit.MESSAGE_SIZE), 4 * GIB) / fixture.scaleDown();
        int repeats = (int) limit(Limit.SEGMENTS) - 1;
        long piece = (length - KIB) / repeats;
        long tail = length - repeats * piece;
        fixture.requireMemory(2 * (piece + tail));
        near = queuePairOn(client, shape -> shape.withSegments(repeats + 1, 1));
        far = queuePairOn(server, shape -> shape.withSegments(1, repeats + 1));
        Region source = near.random(piece + tail);
        Region target = far.blank(piece + tail);
        connect();

        StagedReceive receive = far.receives().receive(1, target, 0, piece);
        StagedSend send = near.sends.send(2, source, 0, piece);
        for (int i = 1; i < repeats; i++) {
            receive.and(target, 0, piece);
            send.and(source, 0, piece);
        }
        receive.and(target, piece, tail);
        send.and(source, piece, tail);
        far.receives().flush();

        near.assertFinishes(2, Opcode.SEND, length);
        far.assertReceived(1, length);
        assertSameBytes(target.segment(), source.segment());
    }

    @Test
    void messageAboveTheLimitIsRefused(@TempDir Path folder) throws Exception {
        long limit = limit(Limit.MESSAGE_SIZE);
        int repeats = (int) limit(Limit.SEGMENTS) - 1;
        long piece = limit / repeats;
        fixture.requireMappedFiles(piece);
        near = queuePairOn(client, shape -> shape.withSegments(repeats + 1, 1));
        connect();
        try (Region region = mapSparse(near, folder.resolve("piece"), piece)) {
            assertOneTooMany(Limit.MESSAGE_SIZE, limit, () -> {
                StagedSend send = near.sends.send(1, region, 0, piece);
                for (int i = 1; i < repeats; i++) {
                    send.and(region, 0, piece);
                }
                send.and(region, 0, limit + 1 - repeats * piece);
            });
        }
        near.assertReaches(far);
    }

    @Test
    @DisplayName("U3: a region above the limit is refused at once, with both numbers and the remedy")
    void regionAboveTheLimitIsRefused(@TempDir Path folder) throws Exception {
        long limit = limit(Limit.REGION_SIZE);
        assertOneTooMany(Limit.REGION_SIZE, limit, () -> near.domain.allocate(limit + 1));

        try (FileChannel file = FileChannel.open(Files.createFile(folder.resolve("empty")))) {
            assertOneTooMany(
                    Limit.REGION_SIZE, limit, () -> near.domain.map(file, FileChannel.MapMode.READ_ONLY, 0, limit + 1));
        }
    }

    @Test
    void readOnlyFileIsServedButNeverWritten(@TempDir Path folder) throws Exception {
        Path path = Files.write(folder.resolve("data"), Bytes.array(300_000, 1));
        connect();
        try (FileChannel file = FileChannel.open(path);
                Region mapped = far.domain.map(file, FileChannel.MapMode.READ_ONLY, 1001, 200_000)) {
            MemorySegment expected = Bytes.random(300_000, 1).asSlice(1001, 200_000);
            near.assertReads(readable(mapped), expected);
            assertIllegalArgument("read-only", () -> mapped.share(REMOTE_WRITE));
            assertIllegalArgument("read-only", () -> far.receives().receive(1, mapped, 0, 1));
        }
    }

    @Test
    void stalledReadCompletesWhenItsDataArrives() throws Exception {
        Region source = far.random(MIB);
        Region target = near.blank(MIB);
        Relay relay = stallRead(target, source, 100_000);

        relay.release();

        assertThat(near.take()).isEqualTo(Completion.success(1, Opcode.READ, MIB));
        assertSameBytes(target.segment(), source.segment());
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 100_000})
    @DisplayName("U4: a stalled Read keeps its region, and no late byte lands once its queue pair is closed")
    void lateDataMissesMemoryThatWasTakenBack(int deliveredFirst) throws Exception {
        try (Arena arena = Arena.ofShared()) {
            MemorySegment memory = arena.allocate(MIB);
            Region target = near.domain.registerUnchecked(memory);
            Relay relay = stallRead(target, far.random(MIB), deliveredFirst);
            assertIllegalState("1 posted request", target::close);

            near.queuePair.close();
            target.close();
            Bytes.paint(memory);

            letLateDataArrive(relay);
            assertUntouched(memory);
        }
    }

    @ParameterizedTest
    @CsvSource({"0, false", "100000, false", "100000, true"})
    @DisplayName("U4: a Connection's Read times out, and no late byte lands in the buffer, freed or reused")
    void lateDataMissesTheBufferOfAReadThatTimedOut(int deliveredFirst, boolean freed) throws Exception {
        Listener listener = listen(OPTIONS);
        Relay relay = fixture.relayTo(listener.localAddress());
        Ends ends = ends(listener, relay.address(), OPTIONS.withTimeout(Duration.ofMillis(200)));
        RemoteRegion source = ends.share(far.random(MIB), REMOTE_READ);
        Region target = near.blank(MIB);
        relay.holdAfter(Relay.Direction.TO_CLIENT, deliveredFirst);

        assertFails(Reason.TIMED_OUT, () -> ends.near().read(source, 0, target, 0, MIB));

        if (freed) {
            target.close();
        }
        MemorySegment reused = freed ? near.blank(MIB).segment() : Bytes.paint(target.segment());
        letLateDataArrive(relay);
        assertUntouched(reused);
        assertThat(ends.near().isConnected()).isFalse();
    }

    private Relay stallRead(Region target, Region source, long deliveredFirst) throws IOException {
        Relay relay = connectAndHold(Relay.Direction.TO_CLIENT, deliveredFirst);
        near.sends.read(1, target, 0, source.length(), readable(source), 0);
        near.sends.flush();
        until("the Read stalls", relay::isHolding);
        assertNoCompletion("a stalled Read completes", near);
        return relay;
    }

    private void letLateDataArrive(Relay relay) throws RdmaException {
        relay.release();
        until("the held data moves on", () -> !relay.isHolding());
        // This takes the client several turns, in any of which it would have placed the data.
        assertDevicesWork();
    }
}
