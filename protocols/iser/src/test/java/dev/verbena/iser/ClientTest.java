package dev.verbena.iser;

import static dev.verbena.testkit.internal.Waits.until;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.verbena.Acceptor;
import dev.verbena.AcceptorOptions;
import dev.verbena.Feature;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.nio.channels.Channels;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.logging.Logger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ClientTest extends Served {
    IserClientOptions options() {
        return IserClientOptions.defaults();
    }

    @Test
    void findsTheTargetAndItsDisks() throws IOException {
        assertThat(IserClient.discover(testbed.client(), server.localAddress(), options()))
                .containsExactly(NAME);
        IserClient client = logIn(options());
        assertThat(client.luns()).containsExactly(0, 1);
        RemoteDisk remote = client.disk(1);
        assertThat(List.of(remote.size(), remote.blockSize(), remote.isReadOnly(), remote.maxTransfer()))
                .isEqualTo(List.of((long) MIB, 512, false, MIB));
        assertThatThrownBy(() -> client.disk(2)).hasMessage("the target has no disk at LUN 2; it has [0, 1]");
        assertThatThrownBy(() -> remote.read(1, MemorySegment.NULL)).isInstanceOf(IllegalArgumentException.class);
    }

    @Test
    void everySizeGoesThereAndBackOffTheProgressThreads() throws IOException {
        RemoteDisk remote = logIn(options()).disk(0);
        for (int size : List.of(0, 512, 8192, 8704, 65_536, 66_048, MIB, 3 * MIB + 512)) {
            byte[] data = random(size);
            remote.write(1024, MemorySegment.ofArray(data));
            assertThat(disk.at(1024, size)).isEqualTo(data);
            byte[] back = new byte[size];
            remote.read(1024, MemorySegment.ofArray(back));
            assertThat(back).isEqualTo(data);
        }
        remote.discard(2048, MIB);
        assertThat(disk.at(2048, MIB)).containsOnly(0);
        assertThat(disk.threads).allMatch(name -> name.startsWith("verbena-iser-disk"));
    }

    @Test
    void manyCommandsAreInFlightAndASlowOneHoldsUpNoOther() throws IOException {
        IserClient client = logIn(options());
        Region memory = client.allocate(30 * MIB);
        disk.bytes.copyFrom(MemorySegment.ofArray(random(30 * MIB)));
        MemoryDisk.Gate gate = second.holdNext("read");
        CompletableFuture<Void> slow = client.disk(1).startRead(0, client.allocate(512), 0, 512);
        gate.awaitCall();
        RemoteDisk remote = client.disk(0);
        int step = 120 * 1024;
        IntStream.range(0, 256)
                .mapToObj(index -> remote.startRead((long) index * step, memory, (long) index * step, step))
                .toList()
                .forEach(CompletableFuture::join);
        assertThat(memory.segment().mismatch(disk.bytes.asSlice(0, 30 * MIB))).isEqualTo(-1);
        assertThat(slow).isNotDone();
        gate.open();
        slow.join();
    }

    @Test
    void anUploadWritesAgainWhatARestartedTargetMayHaveLost() throws IOException {
        RemoteDisk remote = logIn(options()).disk(0);
        disk.bytes.fill((byte) 7);
        byte[] data = random(3 * MIB + 100);
        AtomicBoolean restarted = new AtomicBoolean();
        remote.upload(Channels.newChannel(new ByteArrayInputStream(data)), done -> {
            if (done == 3 * MIB && !restarted.getAndSet(true)) {
                // The responses to the first two come before that to this.
                until(() -> counter("bytes_written") == 2 * MIB);
                assertDoesNotThrow(remote::flush);
                disk.bytes.fill((byte) 7);
                assertDoesNotThrow(() -> restart(IserServerOptions.defaults()));
            }
        });
        assertThat(disk.at(0, data.length)).isEqualTo(data);
        assertThat(disk.at(data.length, 512)).containsOnly(7);
        assertThat(List.copyOf(disk.calls).getLast()).isEqualTo("flush");
    }

    @ParameterizedTest
    @ValueSource(strings = {"interrupt", "cancel", "close"})
    void aWriteThatWasGivenUpLandsBeforeALaterOne(String how) throws Exception {
        IserClient client = logIn(options());
        RemoteDisk remote = client.disk(0);
        Region memory = client.allocate(MIB);
        memory.segment().fill((byte) 'A');
        MemoryDisk.Gate gate = disk.holdNext("write");
        if (how.equals("interrupt")) {
            FutureTask<Void> old = Scripted.task(() -> remote.write(0, memory.segment()));
            Thread writer = Thread.startVirtualThread(old);
            gate.awaitCall();
            writer.interrupt();
            assertThatThrownBy(old::get).hasCauseInstanceOf(InterruptedIOException.class);
        } else {
            CompletableFuture<Void> old = remote.startWrite(0, memory, 0, MIB);
            gate.awaitCall();
            if (how.equals("close")) {
                client.close();
            } else {
                old.cancel(false);
                memory.segment().fill((byte) 'X');
            }
            assertThat(old).isCompletedExceptionally();
        }
        FutureTask<Void> later = Scripted.task(
                () -> (how.equals("close") ? logIn(options()).disk(0) : remote).write(0, Scripted.blocks(1, 'B')));
        Thread writer = Thread.startVirtualThread(later);
        until(() -> writer.getState() == Thread.State.WAITING || later.isDone());
        // Another session's round trips give the later write its chance.
        Scripted.roundTrip(
                logIn(options().withInitiatorName("iqn.2026-01.test:other")).disk(1));
        gate.open();
        later.get();
        until(() -> Collections.frequency(disk.calls, "write") == 2);
        assertThat(disk.at(0, 512)).containsOnly('B');
        assertThat(disk.at(512, MIB - 512)).containsOnly('A');
    }

    @Test
    void theTargetCannotReachTheMemoryOfACancelledCommand() throws IOException {
        IserClient client = logIn(options());
        RemoteDisk remote = client.disk(0);
        Region memory = client.allocate(MIB);
        MemoryDisk.Gate gate = disk.holdNext("read");
        CompletableFuture<Void> read = remote.startRead(0, memory, 0, MIB);
        gate.awaitCall();
        assertThat(read.cancel(false)).isTrue();
        memory.segment().fill((byte) 'X');
        gate.open();
        until(() -> disk.calls.contains("read"));
        remote.read(0, Scripted.blocks(4 * MIB / 512, 0));
        assertThat(memory.segment().mismatch(Scripted.blocks(MIB / 512, 'X'))).isEqualTo(-1);
        memory.close();
    }

    @Test
    void aFlushFailsAfterARestartUntilTheBlocksAreWrittenAgain() throws IOException {
        RemoteDisk remote = logIn(options()).disk(0);
        remote.write(0, Scripted.blocks(1, 1));
        restart(IserServerOptions.defaults());
        assertThatThrownBy(remote::flush).hasMessageContaining("may have restarted");
        remote.write(0, Scripted.blocks(1, 1));
        remote.flush();
    }

    @Test
    void aFlushSucceedsAfterANewLoginIfTheTargetStayedUp() throws IOException {
        RemoteDisk remote = logIn(options().withPatience(Duration.ofSeconds(4))).disk(0);
        remote.write(0, Scripted.blocks(1, 1));
        MemoryDisk.Gate gate = disk.holdNext("read");
        FutureTask<Void> read = Scripted.inBackground(() -> Scripted.roundTrip(remote));
        until(() -> counter("connections_accepted.rdma") + counter("connections_accepted.tcp") > 1);
        gate.open();
        until(read::isDone);
        remote.flush();
    }

    @Test
    void aFailingDiskIsAnErrorWithItsSense() throws IOException {
        RemoteDisk remote = logIn(options()).disk(0);
        MemorySegment block = MemorySegment.ofArray(new byte[512]);
        disk.beforeNext("write", () -> {
            throw ScsiException.noSpace();
        });
        assertThatThrownBy(() -> remote.write(0, block)).hasMessage("no space is left behind the disk (sense 7/27/07)");
        disk.beforeNext("read", () -> {
            throw new IOException("a bad sector");
        });
        assertThatThrownBy(() -> remote.read(0, block)).hasMessageContaining("3/11/00");
        disk.beforeNext("flush", () -> {
            throw new IOException("a bad sector");
        });
        assertThatThrownBy(remote::flush).hasMessageContaining("3/0c/00");
        restart(IserServerOptions.defaults().readOnly());
        assertThatThrownBy(() -> remote.write(0, block)).hasMessageContaining("read-only");
    }

    @Test
    void aTargetThatStaysAwayFailsTheCommandsAndIsTriedAgain() throws IOException {
        RemoteDisk remote = logIn(options().withPatience(Duration.ofSeconds(2))).disk(0);
        server.close();
        assertThatThrownBy(remote::flush).hasMessageContaining("has not answered for 2000 ms");
        restart(IserServerOptions.defaults());
        remote.flush();
        assertThat(disk.calls).containsExactly("flush");
    }

    /** U19: these verdicts are the same over each transport, and each has its reason in the log. */
    @Test
    void oneSetOfRulesAdmitsAndRefuses() throws IOException {
        ChapSecret user = ChapSecret.of("user", "secret of the user".getBytes(UTF_8));
        ChapSecret target = ChapSecret.of("target", "secret of the target".getBytes(UTF_8));
        ChapSecret wrong = ChapSecret.of("user", "some other secret".getBytes(UTF_8));
        restart(IserServerOptions.defaults().withChap(user, target).withMaxConnections(2));
        Queue<String> log = new ConcurrentLinkedQueue<>();
        Logger logger = Logger.getLogger("dev.verbena");
        logger.setFilter(line -> !log.add(line.getMessage()));
        own(() -> logger.setFilter(null));
        Map.of(options(), "it does not offer CHAP", options().withChap(wrong), "its CHAP name or secret is wrong")
                .forEach((refused, reason) -> {
                    assertThatThrownBy(() -> logIn(refused)).hasMessageContaining("authentication failed");
                    assertThatThrownBy(() -> IserClient.discover(testbed.client(), server.localAddress(), refused))
                            .hasMessageContaining("authentication failed");
                    assertThat(log).anyMatch(line -> line.startsWith("refused iqn.") && line.endsWith(reason));
                    until(() -> counter("connections_open") == 0);
                });
        assertThatThrownBy(() -> logIn(options().withChap(user, wrong)))
                .hasMessageContaining("the target's own CHAP name or secret is wrong");
        until(() -> counter("connections_open") == 0);
        assertThatThrownBy(() -> IserClient.logIn(
                        testbed.client(),
                        server.localAddress(),
                        NAME + "x",
                        options().withChap(user)))
                .hasMessageContaining("no target of that name");
        until(() -> counter("connections_open") == 0);
        logIn(options().withChap(user)).luns();
        logIn(options().withChap(user, target)).luns();
        assertThatThrownBy(() -> logIn(options().withChap(user))).isInstanceOf(IOException.class);
        assertThat(log)
                .anyMatch(line -> line.endsWith("the limit of 2 connections is reached"))
                .noneMatch(line -> line.contains("secret of"));
    }

    /** F1. The guard fails the test for any object of the device that is left open. */
    @Test
    void manyInitiatorsGiveUpOnASilentTargetAndLeaveNothing() throws Exception {
        try (Acceptor silent = testbed.server()
                        .connectionManager()
                        .listen(new InetSocketAddress(testbed.serverAddress(), 0), silence());
                ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
            IserClientOptions hasty = options().withLoginTimeout(Duration.ofMillis(400));
            Callable<RdmaException> attempt = () -> assertThrows(
                    RdmaException.class, () -> IserClient.logIn(testbed.client(), silent.localAddress(), NAME, hasty));
            assertThat(threads.invokeAll(Collections.nCopies(50, attempt)))
                    .extracting(failure -> failure.get().reason())
                    .containsOnly(Reason.UNREACHABLE);

            assertThat(Thread.getAllStackTraces().keySet())
                    .noneMatch(thread -> thread.getName().equals("verbena-iser-initiator"));
        }
    }

    private AcceptorOptions silence() {
        return testbed.server().capabilities().supports(Feature.PLAIN_STREAMS)
                ? AcceptorOptions.defaults().withPlainStreams(this::own)
                : AcceptorOptions.defaults();
    }

    @Test
    void largeReadsAndWritesAtOnceDoNotStall() throws IOException {
        IserClient client = logIn(options().withPatience(Duration.ofHours(1)));
        RemoteDisk remote = client.disk(0);
        Region memory = client.allocate(33 * MIB);
        for (int round = 0; round < 5; round++) {
            assertThat(CompletableFuture.allOf(IntStream.range(0, 64)
                            .mapToObj(index -> index % 2 == 0
                                    ? remote.startWrite(0, memory, 32 * MIB, MIB)
                                    : remote.startRead(MIB, memory, index / 2L * MIB, MIB))
                            .toArray(CompletableFuture[]::new)))
                    .succeedsWithin(Duration.ofSeconds(50));
        }
    }

    @Test
    void aTargetThatComesBackWithAnotherDiskGetsNoWrite() throws IOException {
        IserClient client = logIn(options());
        RemoteDisk remote = client.disk(0);
        disks = disks.reversed();
        restart(IserServerOptions.defaults());
        MemorySegment block = MemorySegment.ofArray(random(512));
        assertThatThrownBy(() -> remote.write(0, block)).hasMessageContaining("came back with another disk at LUN 0");
        assertThatThrownBy(remote::flush).hasMessageContaining("another disk");
        assertThat(second.calls).isEmpty();
        client.disk(0).write(0, block);
        assertThat(second.at(0, 512)).isEqualTo(random(512));
    }
}
