package dev.verbena.iser;

import static dev.verbena.iser.ScriptedTarget.FLUSH;
import static dev.verbena.iser.ScriptedTarget.READ;
import static dev.verbena.iser.ScriptedTarget.WRITE;
import static dev.verbena.iser.ScriptedTarget.command;
import static dev.verbena.iser.ScriptedTarget.page;
import static dev.verbena.iser.ScriptedTarget.pdu;
import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.Region;
import dev.verbena.iser.ScriptedTarget.Request;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The answers to a SCSI command that ask for it again, later or in another form. */
class RetriesTest extends Scripted {
    private static void assertWorks(RemoteDisk disk) throws IOException {
        byte[] data = Served.random(4096);
        disk.write(1024, MemorySegment.ofArray(data));
        disk.flush();
        byte[] back = new byte[data.length];
        disk.read(1024, MemorySegment.ofArray(back));
        assertThat(back).isEqualTo(data);
    }

    /** A number below 256 is a status, and any other a sense. */
    private static void refuse(Request request, int answer) {
        if (answer < 256) {
            request.status(answer);
        } else {
            request.sense(answer);
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {0x08, 0x28, 0x30, 0x40, 0x020401, 0x02040A, 0x0B4705, 0x062A09, 0x063F0E, 0x062800})
    void aCommandIsSentAgain(int answer) throws IOException {
        target.on(command(0x9E), 1, request -> refuse(request, answer));
        RemoteDisk disk = open();
        target.on(WRITE, 2, request -> refuse(request, answer));
        assertWorks(disk);
        assertThat(target.connections()).isOne();
        // So is a question after a new login.
        target.on(command(0x9E), 1, request -> refuse(request, answer));
        target.dropConnections();
        assertWorks(disk);
        assertThat(target.connections()).isEqualTo(2);
    }

    @ParameterizedTest
    @CsvSource({
        "0x08, busy",
        "0x28, task set is full",
        "0x020401, 2/04/01",
        "0x0B4705, b/47/05",
        "0x062A09, 6/2a/09",
        "0x020402, 2/04/02"
    })
    void retriesEndEvenWhileOtherCommandsSucceed(int answer, String message) throws IOException {
        IserClient client = logIn(TCP.withPatience(Duration.ofSeconds(2)));
        RemoteDisk disk = client.disk(0);
        target.always(WRITE, request -> refuse(request, answer));
        CompletableFuture<Void> write = disk.startWrite(0, client.allocate(512), 0, 512);
        Region memory = client.allocate(512);
        until(() -> disk.startRead(512, memory, 0, 512)
                .thenApply(_ -> write.isDone())
                .join());
        assertThatThrownBy(write::join).hasMessageContaining(message);
    }

    @ParameterizedTest
    @CsvSource({"0x18, reserved", "0x020403, 2/04/03", "0x023A00, 2/3a/00", "0x030C00, 3/0c/00"})
    void whatWillNotChangeIsNotTriedAgain(int answer, String message) throws IOException {
        RemoteDisk disk = open();
        target.always(WRITE, request -> refuse(request, answer));
        assertThatIOException().isThrownBy(() -> disk.write(0, blocks(1, 1))).withMessageContaining(message);
        assertThat(target.seen(WRITE)).hasSize(1);
    }

    @Test
    void aRecoveredErrorIsSuccessAndATargetFailureIsNot() throws IOException {
        RemoteDisk disk = open();
        target.on(WRITE, 1, write -> write.send(write.reply(0x21, 0x80).put(2, (byte) 1), new byte[0]));
        target.on(WRITE, 1, write -> write.sense(0x010C01));
        disk.write(0, blocks(1, 1));
        assertThat(target.seen(WRITE)).hasSize(2);
    }

    @Test
    void aStoppedDiskIsStarted() throws IOException {
        RemoteDisk disk = open();
        target.always(WRITE.and(_ -> target.seen(command(0x1B)).isEmpty()), write -> write.sense(0x020402));
        assertWorks(disk);
        assertThat(target.seen(command(0x1B))).singleElement().matches(start -> start.at(36) == 1);
    }

    @Test
    void aShortTransferGoesOnWithTheRestUnlessItMovesNothing() throws IOException {
        RemoteDisk disk = open();
        target.on(READ.or(WRITE), 8, request -> request.transfer(1024));
        assertWorks(disk);
        assertThat(target.at(1024, 4096)).isEqualTo(Served.random(4096));
        target.always(READ, read -> read.transfer(100));
        assertThatIOException().isThrownBy(() -> roundTrip(disk)).withMessageContaining("only 100 of 512 bytes");
    }

    @Test
    void noCommandIsLongerThanTheDiskAllows() throws IOException {
        open().write(0, blocks(200, 1));
        assertThat(target.seen(WRITE))
                .extracting(write -> write.data.length)
                .containsExactly(32_768, 32_768, 32_768, 4096);
    }

    @Test
    void aTargetWithOnlyTheOldCommandsWorks() throws IOException {
        target.cachesWrites = false;
        IntStream.of(0x88, 0x8A, 0x9E, 0xA0, 0x1A, 0x35)
                .forEach(code -> target.always(command(code), request -> request.sense(0x052000)));
        // It ignores the bit that asks for a page.
        target.always(
                command(0x12),
                request -> request.give(ByteBuffer.allocate(36)
                        .putInt(0x0000_0502)
                        .put(4, (byte) 'x')
                        .putInt(8, 1)));
        IserClient client = logIn(TCP);
        assertThat(client.luns()).containsExactly(0);
        RemoteDisk disk = client.disk(0);
        assertThat(List.of(disk.size(), disk.serial(), disk.maxTransfer()))
                .isEqualTo(List.of((long) ScriptedTarget.SIZE, "", 1 << 20));
        assertWorks(disk);
        assertThat(target.at(1024, 4096)).isEqualTo(Served.random(4096));
        assertThat(target.seen(command(0x88).or(command(0x8A)))).hasSize(1);
    }

    @Test
    void aDiskThatCachesMustKnowOneOfTheFlushes() throws IOException {
        RemoteDisk disk = open();
        target.always(FLUSH, flush -> flush.sense(0x052000));
        disk.flush();
        target.always(command(0x91), flush -> flush.sense(0x052000));
        assertThatIOException().isThrownBy(disk::flush).withMessageContaining("5/20/00");
    }

    @ParameterizedTest
    @CsvSource({"0x4005, 5", "0x0105, 261"})
    void aLunIsAddressedAsTheTargetReportsIt(long field, int number) throws IOException {
        target.always(
                command(0xA0),
                request -> request.give(ByteBuffer.allocate(16).putInt(8).putLong(8, field << 48)));
        target.always(
                pdu(0x01).and(request -> request.header.getLong(8) != field << 48), request -> request.sense(0x052500));
        IserClient client = logIn(TCP);
        assertThat(client.luns()).containsExactly(number);
        assertWorks(client.disk(number));
    }

    @Test
    void aLongListOfLunsIsWhole() throws IOException {
        ByteBuffer list = ByteBuffer.allocate(8 + 8 * 1100).putInt(8 * 1100).putInt(0);
        IntStream.range(0, 1100).forEach(lun -> list.putLong((0x4000L + lun) << 48));
        target.always(command(0xA0), request -> request.give(list));
        assertThat(logIn(TCP).luns()).hasSize(1100);
    }

    @Test
    void aDiskThatGrowsStaysInUseButIsNotCopiedInPart() throws IOException {
        target.blocks = 1024;
        IserClient client = logIn(TCP);
        RemoteDisk disk = client.disk(0);
        target.blocks = 2048;
        target.on(READ, 1, read -> read.sense(0x062A09));
        assertThatIOException()
                .isThrownBy(() -> disk.download(Channels.newChannel(OutputStream.nullOutputStream()), _ -> {}))
                .withMessageContaining("has grown");
        target.dropConnections();
        assertWorks(disk);
        assertThat(client.disk(0).size()).isEqualTo(2048 * 512);
    }

    @ParameterizedTest
    @ValueSource(strings = {"beaf11", "beaf10255", "beaf214748364716383"})
    void aLargerDiskWithTgtsDefaultSerialNumberGetsNoWriteAfterALogin(String serial) throws IOException {
        // tgt aligns it to the right of 36 bytes.
        target.serial = "%36s".formatted(serial);
        RemoteDisk disk = open();
        target.blocks *= 2;
        target.dropConnections();
        assertThatIOException().isThrownBy(() -> disk.write(0, blocks(1, 1))).withMessageContaining("another disk");
        assertThat(target.at(0, 512)).containsOnly(0);
    }

    @ParameterizedTest
    @ValueSource(strings = {"shrinks", "serial", "designator"})
    void aDiskThatChangesWithinASessionGetsNoWrite(String change) throws IOException {
        if (change.equals("designator")) {
            target.always(page(0x80), request -> request.sense(0x052400));
        }
        RemoteDisk disk = open();
        target.blocks = change.equals("shrinks") ? 2047 : 2048;
        target.serial = change.equals("shrinks") ? target.serial : "two";
        target.on(WRITE, 1, write -> write.sense(change.equals("shrinks") ? 0x062A09 : 0x063F03));
        assertThatIOException().isThrownBy(() -> disk.write(0, blocks(1, 1))).withMessageContaining("another disk");
        assertThat(target.at(0, 512)).containsOnly(0);
    }

    @Test
    void aDiskThatCannotBeCheckedFailsAtOnceAndIsCheckedAgain() throws IOException {
        RemoteDisk disk = open();
        target.on(command(0x9E), 1, request -> request.sense(0x023A00));
        BlockingQueue<Request> held = target.hold(WRITE, 1);
        FutureTask<Void> write = inBackground(() -> disk.write(0, blocks(1, 1)));
        until(() -> !held.isEmpty());
        target.dropConnections();
        assertThatThrownBy(write::get).hasMessageContaining("2/3a/00");
        assertWorks(disk);
        assertThat(target.connections()).isEqualTo(2);
    }

    @Test
    void blocksThatAnUnmapLeavesAreZeroedAnyway() throws IOException {
        target.always(
                command(0x9E),
                request -> request.give(
                        ByteBuffer.allocate(32).putLong(2047).putInt(512).put(14, (byte) 0xC0)));
        target.always(
                page(0xB0),
                request ->
                        request.give(ByteBuffer.allocate(64).putInt(0x00B0_003C).putInt(20, 4)));
        target.always(command(0x42), unmap -> unmap.status(0));
        target.bytes.fill((byte) 1);
        open().discard(512, 4096);
        assertThat(target.seen(command(0x42))).hasSize(2);
        assertThat(target.at(512, 4096)).containsOnly(0);
    }

    @ParameterizedTest
    @ValueSource(ints = {0x02, 0x06, 0x0A})
    void aRejectedCommandIsSentAgainWithItsNumber(int reason) throws IOException {
        RemoteDisk disk = open();
        target.on(WRITE, 2, write -> write.reject(reason));
        assertWorks(disk);
        assertThat(target.seen(WRITE).stream()
                        .map(write -> write.header.getInt(24))
                        .distinct())
                .hasSize(1);
        assertThat(target.connections()).isOne();
    }

    @ParameterizedTest
    @CsvSource({"0x09, 1", "0x0A, 17"})
    void aCommandThatStaysRejectedFailsAlone(int reason, int attempts) throws IOException {
        RemoteDisk disk = open();
        target.on(WRITE, attempts, write -> write.reject(reason));
        assertThatIOException()
                .isThrownBy(() -> disk.write(0, blocks(1, 1)))
                .withMessageContaining("for the reason " + reason);
        assertWorks(disk);
    }

    @Test
    void aClosedWindowIsWaitedFor() throws IOException {
        target.window = 1;
        IserClient client = logIn(TCP);
        RemoteDisk disk = client.disk(0);
        target.window = 0;
        roundTrip(disk);
        CompletableFuture<Void> write = disk.startWrite(0, client.allocate(512), 0, 512);
        target.last().ping(5);
        until(() -> !target.seen(pdu(0x00)).isEmpty());
        assertThat(target.seen(WRITE)).isEmpty();
        target.window = 1;
        target.last().ping(-1);
        write.join();
    }
}
