package dev.verbena.iser;

import static dev.verbena.iser.ScriptedTarget.FLUSH;
import static dev.verbena.iser.ScriptedTarget.LOGIN;
import static dev.verbena.iser.ScriptedTarget.READ;
import static dev.verbena.iser.ScriptedTarget.WRITE;
import static dev.verbena.iser.ScriptedTarget.command;
import static dev.verbena.iser.ScriptedTarget.page;
import static dev.verbena.iser.ScriptedTarget.pdu;
import static dev.verbena.testkit.internal.Waits.until;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.Region;
import dev.verbena.iser.ScriptedTarget.Request;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A write that its caller has given up never lands on a later one, at a target that runs commands in any order. */
class OvertakingTest extends Scripted {
    @ParameterizedTest
    @ValueSource(strings = {"interrupt", "cancel", "orTimeout", "get"})
    void laterCommandsForItsBlocksWaitForItAndOthersDoNot(String how) throws Exception {
        IserClient client = logIn(TCP);
        RemoteDisk disk = client.disk(0);
        BlockingQueue<Request> held = target.hold(WRITE, 1);
        Region memory = client.allocate(2048);
        memory.segment().asSlice(0, 1024).fill((byte) 'A');
        memory.segment().asSlice(1024, 512).fill((byte) 'B');
        Request old;
        if (how.equals("interrupt")) {
            FutureTask<Void> write = task(() -> disk.write(0, blocks(2, 'A')));
            Thread writer = Thread.startVirtualThread(write);
            old = next(held);
            roundTrip(disk);
            writer.interrupt();
            assertThatThrownBy(write::get).hasCauseInstanceOf(InterruptedIOException.class);
        } else {
            CompletableFuture<Void> write = disk.startWrite(0, memory, 0, 1024);
            old = next(held);
            switch (how) {
                case "cancel" -> assertThat(write.cancel(true)).isTrue();
                case "orTimeout" ->
                    assertThatThrownBy(write.orTimeout(1, TimeUnit.NANOSECONDS)::join)
                            .hasCauseInstanceOf(TimeoutException.class);
                default ->
                    assertThatThrownBy(() -> write.get(1, TimeUnit.NANOSECONDS)).isInstanceOf(TimeoutException.class);
            }
        }
        CompletableFuture<Void> later = client.disk(0).startWrite(512, memory, 1024, 512);
        CompletableFuture<Void> read = disk.startRead(512, memory, 1536, 512);
        disk.write(1024, blocks(1, 'C'));
        assertThat(target.seen(WRITE)).hasSize(2);
        assertThat(read).isNotDone();
        old.run();
        CompletableFuture.allOf(later, read).join();
        assertThat(new byte[] {target.at(0, 1)[0], target.at(512, 1)[0], target.at(1024, 1)[0]})
                .containsExactly('A', 'B', 'C');
        assertThat(memory.segment().get(JAVA_BYTE, 1536)).isEqualTo((byte) 'B');
        assertThat(target.connections()).isOne();
    }

    @Test
    void aFlushAndADiscardWaitToo() throws Exception {
        target.always(
                command(0x9E),
                request -> request.give(
                        ByteBuffer.allocate(32).putLong(2047).putInt(512).put(14, (byte) 0xC0)));
        target.always(
                page(0xB2),
                request ->
                        request.give(ByteBuffer.allocate(8).putInt(0x00B2_0004).put(5, (byte) 0x40)));
        IserClient client = logIn(TCP);
        RemoteDisk disk = client.disk(0);
        BlockingQueue<Request> held = target.hold(command(0x93), 1);
        FutureTask<Void> discard = task(() -> disk.discard(0, 4096));
        Thread discarder = Thread.startVirtualThread(discard);
        Request old = next(held);
        roundTrip(disk);
        discarder.interrupt();
        assertThatThrownBy(discard::get).hasCauseInstanceOf(InterruptedIOException.class);
        CompletableFuture<Void> later = disk.startWrite(3584, client.allocate(512), 0, 512);
        FutureTask<Void> flush = task(disk::flush);
        Thread flusher = Thread.startVirtualThread(flush);
        until(() -> flusher.getState() == Thread.State.WAITING);
        roundTrip(disk);
        assertThat(target.seen(WRITE.or(FLUSH))).isEmpty();
        old.status(0);
        flush.get();
        assertThat(later).isCompleted();
    }

    @Test
    void aWriteThatIsSentAgainStaysAheadOfALaterOne() throws Exception {
        IserClient client = logIn(TCP);
        RemoteDisk disk = client.disk(0);
        BlockingQueue<Request> held = target.hold(WRITE, 2);
        Region memory = client.allocate(1024);
        memory.segment().asSlice(512).fill((byte) 'B');
        var _ = disk.startWrite(0, memory, 0, 512);
        CompletableFuture<Void> later = disk.startWrite(0, memory, 512, 512);
        next(held).status(0x08);
        next(held);
        target.dropConnections();
        later.join();
        assertThat(target.seen(WRITE)).extracting(write -> (int) write.data[0]).containsExactly(0, 0, 0, (int) 'B');
    }

    @Test
    void aWriteThatWasGivenUpIsNeverSentAgainOrAtAll() throws Exception {
        IserClient client = logIn(TCP);
        RemoteDisk disk = client.disk(0);
        BlockingQueue<Request> held = target.hold(WRITE, 1);
        Region memory = client.allocate(512);
        CompletableFuture<Void> sent = disk.startWrite(0, memory, 0, 512);
        next(held);
        disk.startWrite(0, memory, 0, 512).cancel(false);
        sent.cancel(false);
        target.dropConnections();
        disk.write(0, blocks(1, 'B'));
        assertThat(target.seen(WRITE)).extracting(write -> (int) write.data[0]).containsExactly(0, (int) 'B');
    }

    @Test
    void theMemoryOfACancelledCommandIsFree() throws Exception {
        target.on(LOGIN.and(login -> login.at(1) == 0x87), 1, login -> login.logIn(0x87, 0, "ImmediateData=No"));
        IserClient client = logIn(TCP);
        RemoteDisk disk = client.disk(0);
        BlockingQueue<Request> held = target.hold(WRITE.or(READ).or(pdu(0x05)), 3);
        Region memory = client.allocate(1024);
        memory.segment().fill((byte) 'A');
        disk.startWrite(0, memory, 0, 512).cancel(false);
        disk.startRead(512, memory, 512, 512).cancel(false);
        memory.segment().fill((byte) 'X');
        Request write = next(held);
        next(held).run();
        write.send(write.reply(0x31, 0x80).putInt(44, 512), new byte[0]);
        assertThat(next(held).data).hasSize(512).containsOnly('A');
        assertThat(memory.segment().toArray(JAVA_BYTE)).containsOnly('X');
        write.status(0);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void theNextLoginEndsTheOldSessionAndWaitsForItsTasks(boolean closes) throws Exception {
        IserClient client = logIn(TCP.withPatience(Duration.ofSeconds(closes ? 60 : 2)));
        RemoteDisk disk = client.disk(0);
        BlockingQueue<Request> held = target.hold(WRITE.and(write -> write.data[0] == 0), Integer.MAX_VALUE);
        CompletableFuture<Void> old = disk.startWrite(0, client.allocate(512), 0, 512);
        next(held);
        if (closes) {
            client.close();
        }
        assertThatThrownBy(old::join).hasMessageContaining(closes ? "is closed" : "has not answered");
        BlockingQueue<Request> barriers = target.hold(command(0x00), 1);
        FutureTask<Void> later = inBackground(() -> (closes ? open() : disk).write(0, blocks(1, 'B')));
        Request barrier = next(barriers);
        assertThat(barrier.at(1) & 7).as("the ORDERED attribute").isEqualTo(2);
        assertThat(target.seen(LOGIN).stream()
                        .map(login -> login.header.getLong(8))
                        .distinct())
                .as("ISIDs")
                .hasSize(1);
        assertThat(target.at(0, 512)).containsOnly(0);
        barrier.run();
        later.get();
        assertThat(target.at(0, 512)).containsOnly('B');
    }

    @Test
    void clientsThatLeaveNothingInDoubtShareNoSession() throws IOException {
        try (IserClient first = logIn(TCP)) {
            first.disk(0).write(0, blocks(1, 'A'));
        }
        logIn(TCP);
        assertThat(target.seen(LOGIN).stream()
                        .map(login -> login.header.getLong(8))
                        .distinct())
                .hasSize(2);
    }

    @Test
    void anInterruptedThreadDoesNotCostTheConnection() throws IOException {
        RemoteDisk disk = open();
        disk.write(0, blocks(1, 'A'));
        target.hold(READ, 1);
        Thread.currentThread().interrupt();
        assertThatThrownBy(() -> roundTrip(disk)).isInstanceOf(InterruptedIOException.class);
        assertThat(Thread.interrupted()).isTrue();
        disk.flush();
        assertThat(target.connections()).isOne();
    }
}
