package dev.verbena.iser;

import static dev.verbena.iser.ScriptedTarget.FLUSH;
import static dev.verbena.iser.ScriptedTarget.WRITE;
import static dev.verbena.iser.ScriptedTarget.command;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.iser.ScriptedTarget.Request;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.channels.Channels;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** When a flush must say that the target may have lost writes, and when it must not. */
class LostWritesTest extends Scripted {
    private static void assertLost(RemoteDisk disk, int from, int to) {
        assertThatIOException()
                .isThrownBy(disk::flush)
                .withMessageContaining("may have restarted")
                .withMessageContaining("between bytes " + from + " and " + to + ";");
    }

    @Test
    void everyFlushFailsUntilTheBlocksAreWrittenAgain() throws IOException {
        IserClient client = logIn(TCP);
        RemoteDisk disk = client.disk(0);
        disk.write(8192, blocks(1, 1));
        disk.flush();
        disk.write(512, blocks(3, 1));
        target.dropConnections();
        assertLost(disk, 512, 2048);
        assertLost(client.disk(0), 512, 2048);
        disk.write(0, blocks(2, 2));
        assertLost(disk, 1024, 2048);
        disk.write(1024, blocks(2, 2));
        disk.flush();
    }

    @Test
    void theAcknowledgedPartOfAWriteCanBeLostBeforeTheRestIsSent() throws Exception {
        RemoteDisk disk = open();
        target.on(WRITE, 1, write -> write.transfer(1024));
        BlockingQueue<Request> held = target.hold(WRITE, 1);
        FutureTask<Void> write = inBackground(() -> disk.write(512, blocks(4, 1)));
        next(held);
        target.dropConnections();
        write.get();
        assertLost(disk, 512, 1536);
    }

    @Test
    void nothingIsLostThatWasFlushedOrNeverAcknowledged() throws Exception {
        RemoteDisk disk = open();
        disk.write(0, blocks(1, 1));
        disk.flush();
        BlockingQueue<Request> held = target.hold(WRITE, 1);
        FutureTask<Void> write = inBackground(() -> disk.write(512, blocks(1, 1)));
        next(held);
        target.dropConnections();
        write.get();
        disk.flush();
    }

    @Test
    void nothingIsLostByADiskThatWritesThroughUntilItsCacheIsTurnedOn() throws IOException {
        target.cachesWrites = false;
        RemoteDisk disk = open();
        disk.write(0, blocks(1, 1));
        target.dropConnections();
        disk.flush();
        target.cachesWrites = true;
        target.on(WRITE, 1, write -> write.sense(0x062A01));
        disk.write(512, blocks(1, 1));
        target.dropConnections();
        assertLost(disk, 512, 1024);
    }

    @ParameterizedTest
    @CsvSource({"0x062907, false", "0x062900, true", "0x062901, true", "0x062903, true"})
    void onlyTheLossOfTheNexusShowsThatTheTargetStayedUp(int attention, boolean isLost) throws IOException {
        RemoteDisk disk = open();
        disk.write(0, blocks(1, 1));
        target.on(command(0x00), 1, request -> request.sense(attention));
        target.dropConnections();
        if (isLost) {
            assertLost(disk, 0, 512);
        } else {
            disk.flush();
        }
    }

    @Test
    void aRestartIsNotForgottenIfTheNextConnectionBreaksToo() throws Exception {
        RemoteDisk disk = open();
        disk.write(0, blocks(1, 1));
        BlockingQueue<Request> held = target.hold(command(0x00), 1);
        target.on(command(0x00), 1, request -> request.sense(0x062907));
        target.dropConnections();
        FutureTask<Void> flush = inBackground(disk::flush);
        next(held);
        target.dropConnections();
        assertThatThrownBy(flush::get).hasMessageContaining("may have restarted");
    }

    @ParameterizedTest
    @CsvSource({
        "0x70, 0x062900, true",
        "0x70, 0x062901, true",
        "0x70, 0x062904, true",
        "0x70, 0x062F01, true",
        "0x71, 0x030C00, true",
        "0x70, 0x062903, false",
        "0x70, 0x062F00, false",
        "0x70, 0x063F0E, false"
    })
    void aSenseCanTellOfALossWithinOneSession(int format, int sense, boolean isLost) throws IOException {
        RemoteDisk disk = open();
        disk.write(0, blocks(1, 1));
        target.on(FLUSH, 1, flush -> flush.sense(format, sense));
        if (isLost) {
            assertLost(disk, 0, 512);
        } else {
            disk.flush();
        }
        assertThat(target.connections()).isOne();
    }

    @Test
    void aFlushDoesNotCoverAWriteThatPassesIt() throws Exception {
        RemoteDisk disk = open();
        disk.write(0, blocks(1, 1));
        BlockingQueue<Request> held = target.hold(FLUSH, 1);
        FutureTask<Void> flush = inBackground(disk::flush);
        Request first = next(held);
        disk.write(512, blocks(1, 1));
        first.run();
        flush.get();
        target.dropConnections();
        assertLost(disk, 512, 1024);
    }

    @Test
    void allFlushesInFlightLearnOfALoss() throws Exception {
        RemoteDisk disk = open();
        disk.write(0, blocks(1, 1));
        BlockingQueue<Request> held = target.hold(FLUSH, 2);
        List<FutureTask<Void>> flushes = List.of(inBackground(disk::flush), inBackground(disk::flush));
        next(held);
        next(held);
        target.dropConnections();
        flushes.forEach(flush -> assertThatThrownBy(flush::get).hasMessageContaining("may have restarted"));
    }

    @Test
    void anUploadWritesAgainAfterAPowerOnAndAnswersOnlyForItself() throws IOException {
        RemoteDisk disk = open();
        disk.write(500 * 1024, blocks(1, 1));
        target.on(FLUSH, 1, flush -> {
            target.bytes.fill((byte) 0);
            flush.sense(0x062901);
        });
        byte[] data = Served.random(100_000);
        disk.upload(Channels.newChannel(new ByteArrayInputStream(data)), _ -> {});
        assertThat(target.at(0, data.length)).isEqualTo(data);
        assertLost(disk, 500 * 1024, 500 * 1024 + 512);
        target.always(WRITE, write -> write.sense(0x030C00));
        assertThatIOException()
                .isThrownBy(() -> disk.upload(Channels.newChannel(new ByteArrayInputStream(data)), _ -> {}));
    }
}
