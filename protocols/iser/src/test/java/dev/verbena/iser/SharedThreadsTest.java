package dev.verbena.iser;

import static dev.verbena.testkit.internal.Waits.until;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.Device;
import dev.verbena.LimitExceededException;
import dev.verbena.ProtectionDomain;
import dev.verbena.Region;
import dev.verbena.Verbena;
import dev.verbena.Worker;
import dev.verbena.common.Endpoint;
import dev.verbena.iser.scsi.DeferredWrites;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.FutureTask;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Sessions share the workers and the disk threads, and none can keep them from the others. */
class SharedThreadsTest extends Served {
    private static final String WRITE_FIRST = "2a00 00000000 00 0001";
    private static final Duration PATIENCE = Duration.ofSeconds(50);

    private final HollowDisk slow = new HollowDisk();

    SharedThreadsTest() {
        super(MIB);
        disks = List.of(disk, slow);
    }

    private Raw session(boolean rdma, String name) throws IOException {
        Raw raw = rdma ? overRdma() : overTcp();
        assertThat(raw.logIn(0x87, Raw.NAMES.replace(":raw", ':' + name) + " RDMAExtensions=Yes")
                        .loginStatus())
                .isZero();
        raw.attentions(0);
        raw.attentions(1);
        return raw;
    }

    private static void flushTheSlowDisk(Raw raw, int times) throws IOException {
        for (int tag = 100; tag < 100 + times; tag++) {
            raw.send(raw.command(0x80, tag, 0, "35").put(9, (byte) 1));
        }
        raw.assertAnswersAPing();
    }

    private static void assertWrites(Raw raw, int lun) throws IOException {
        assertThat(raw.run(lun, 0xA0, 512, "2a00 00000009 00 0001", new byte[512]))
                .isEqualTo("good");
    }

    @Test
    void manySessionsNeedNoMoreThreadsThanAFew() throws IOException {
        Set<Thread> before = Thread.getAllStackTraces().keySet();
        List<RemoteDisk> remotes = new ArrayList<>();
        while (remotes.size() < 48) {
            remotes.add(logIn(IserClientOptions.defaults()).disk(0));
            remotes.getLast().write(0, Scripted.blocks(1, 1));
        }
        for (RemoteDisk remote : remotes) {
            Scripted.roundTrip(remote);
        }

        // The workers' threads and the carriers of virtual threads depend on the cores, and not on the sessions.
        assertThat(Thread.getAllStackTraces().keySet())
                .filteredOn(thread -> !before.contains(thread))
                .extracting(Thread::getName)
                .filteredOn(name -> name.startsWith("verbena-iser"))
                .allMatch(name -> name.matches("verbena-iser-(admit|disk-\\d+)"))
                .hasSizeLessThan(16);
    }

    @Test
    void aSessionLeavesHalfOfADisksThreadsToTheOthers() throws IOException {
        flushTheSlowDisk(session(true, "greedy"), 64);
        until(() -> slow.flushes.get() == 16);

        assertWrites(session(true, "other"), 1);

        assertThat(slow.flushes).hasValue(16);
        slow.mayFlush.complete(true);
    }

    @Test
    void aSlowDiskHoldsUpOnlyTheCommandsThatNeedIt() throws IOException {
        List<Raw> crowd = new ArrayList<>();
        while (crowd.size() < 16) {
            crowd.add(session(true, "crowd" + crowd.size()));
            flushTheSlowDisk(crowd.getLast(), 20);
        }
        until(() -> slow.flushes.get() == 32);

        assertWrites(crowd.getFirst(), 0);
        IserClient client = logIn(IserClientOptions.defaults());
        assertThat(client.luns()).containsExactly(0, 1);
        Scripted.roundTrip(client.disk(0));

        assertThat(slow.flushes).hasValue(32);
        slow.mayFlush.complete(true);
        until(() -> slow.flushes.get() == 16 * 20);
    }

    @Test
    void manySlowDisksLeaveThreadsForLoginsAndForAnotherDisk() throws IOException {
        List<HollowDisk> hung = Stream.generate(HollowDisk::new).limit(7).toList();
        disks = Stream.<Disk>concat(Stream.of(disk), hung.stream()).toList();
        restart(IserServerOptions.defaults());
        for (int index = 0; index < 2 * hung.size(); index++) {
            int lun = 1 + index / 2;
            Raw raw = session(true, "crowd" + index);
            if (lun > 1) {
                raw.attentions(lun);
            }
            for (int tag = 100; tag < 116; tag++) {
                raw.send(raw.command(0x80, tag, 0, "35").put(9, (byte) lun));
            }
        }
        until(() -> hung.stream().allMatch(one -> one.flushes.get() == 32));

        assertWrites(session(true, "other"), 0);

        hung.forEach(one -> one.mayFlush.complete(true));
    }

    @Test
    void writesThatWaitForAnEarlierOneHoldNoThreads() throws IOException {
        MemoryDisk.Gate gate = disk.holdNext("write");
        for (int index = 0; index < 4; index++) {
            Raw raw = session(true, "writer" + index);
            for (int tag = 100; tag < (index == 0 ? 101 : 116); tag++) {
                raw.send(raw.command(0xA0, tag, 512, WRITE_FIRST), new byte[512]);
            }
            gate.awaitCall();
        }
        until(() -> DeferredWrites.of(disk) == 48);

        assertWrites(session(true, "other"), 0);

        gate.open();
        until(() -> disk.calls.size() == 50);
    }

    @Test
    void tcpPeersThatTakeNoDataKeepNobodyFromTheDisk() throws IOException {
        for (int index = 0; index < 34; index++) {
            Raw deaf = session(false, "deaf" + index);
            for (int tag = 100; tag < 108; tag++) {
                deaf.send(deaf.command(0xC0, tag, MIB, "2800 00000000 00 0800"));
            }
        }
        until(() -> counter("bytes_read") == 34L * 8 * MIB);

        assertWrites(session(true, "other"), 0);
    }

    @ParameterizedTest
    @ValueSource(strings = {"abort", "logout", "login"})
    void whatWaitsForADiskLeavesTheWorkersFree(String what) throws IOException {
        Raw stuck = session(true, "raw");
        MemoryDisk.Gate gate = disk.holdNext("write");
        stuck.send(stuck.command(0xA0, 3, 512, WRITE_FIRST), new byte[512]);
        gate.awaitCall();
        Raw waiting = what.equals("login") ? overRdma() : stuck;
        switch (what) {
            case "abort" -> waiting.send(waiting.header(0x42, 0x81, 4).putInt(20, 3));
            case "logout" -> waiting.send(waiting.header(0x46, 0x80, 4));
            default -> {
                byte[] keys =
                        (Raw.NAMES + " RDMAExtensions=Yes ").replace(' ', '\0').getBytes(UTF_8);
                waiting.send(waiting.header(0x43, 0x87, 4).putLong(8, 0x8000_0000_0001_0000L), keys);
                stuck.assertEnds();
            }
        }

        for (int index = 0; index < Math.min(8, testbed.server().workerCount()); index++) {
            assertWrites(session(true, "other" + index), 1);
        }

        gate.open();
        assertThat(waiting.receive().word(16)).isEqualTo(4);
        assertThat(disk.calls).containsExactly("write");
    }

    @Test
    void aContinuationThatWouldBlockItsWorkerFailsInstead() throws IOException {
        IserClient client = logIn(IserClientOptions.defaults());
        RemoteDisk remote = client.disk(0);
        MemoryDisk.Gate gate = disk.holdNext("read");
        CompletableFuture<Void> blocking = remote.startRead(0, client.allocate(512), 0, 512)
                .thenRun(() -> {
                    try {
                        remote.flush();
                    } catch (IOException e) {
                        throw new UncheckedIOException(e);
                    }
                });
        gate.open();

        assertThat(blocking).failsWithin(PATIENCE).withThrowableThat().withMessageContaining("must not wait");
        remote.flush();
    }

    @Test
    void aBlockingCallOnAnyWorkerFailsBeforeItSendsAnything() throws IOException {
        RemoteDisk remote = logIn(IserClientOptions.defaults()).disk(0);
        Worker ofTheTarget = testbed.server().nextWorker();
        for (MemoryDisk.Step call :
                List.<MemoryDisk.Step>of(() -> remote.write(0, Scripted.blocks(1, 1)), remote::flush)) {
            FutureTask<Void> blocking = Scripted.task(call);
            ofTheTarget.execute(blocking);
            assertThat(blocking).failsWithin(PATIENCE).withThrowableThat().withMessageContaining("must not wait");
        }

        remote.read(0, Scripted.blocks(1, 0));
        assertThat(disk.calls).containsExactly("read");
    }

    @Test
    void aContinuationOnAWorkerStartsACommandOverTcp() throws IOException {
        IserClient source = logIn(IserClientOptions.defaults());
        IserClient sink = logIn(Scripted.TCP);
        RemoteDisk copy = sink.disk(1);
        Region data = sink.allocate(512);
        MemoryDisk.Gate gate = disk.holdNext("read");
        CompletableFuture<Void> copied = source.disk(0)
                .startRead(0, source.allocate(512), 0, 512)
                .thenCompose(_ -> copy.startWrite(0, data, 0, 512));
        gate.open();

        assertThat(copied).succeedsWithin(PATIENCE);
        assertThat(slow.written).hasValue(512);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void closingTheClientsDeviceFailsItsCommands(boolean tcp) throws IOException {
        Device device = Verbena.open("iwarp");
        IserClientOptions options = tcp ? IserClientOptions.defaults().overTcp() : IserClientOptions.defaults();
        IserClient client = own(IserClient.logIn(device, server.localAddress(), NAME, options));
        Region memory = client.allocate(512);
        MemoryDisk.Gate gate = disk.holdNext("read");
        CompletableFuture<Void> read = client.disk(0).startRead(0, memory, 0, 512);
        gate.awaitCall();

        device.close();

        assertThat(read).failsWithin(PATIENCE).withThrowableThat().withMessageContaining("is closed");
        gate.open();
    }

    @Test
    void anEndpointThatCannotBeMadeLeavesItsDomainFreeToClose() throws IOException {
        Worker worker = testbed.client().nextWorker();
        Endpoint.Layout tooManySegments = new Endpoint.Layout(1, 64, 1, 64, 1, 1 << 16, 0);
        for (int round = 0; round < 200; round++) {
            try (ProtectionDomain domain = testbed.client().createProtectionDomain()) {
                assertThatThrownBy(() ->
                                new Endpoint(worker, domain, testbed.client().events(), tooManySegments))
                        .isInstanceOf(LimitExceededException.class);
            }
        }
    }

    @Test
    void closingTheServersDeviceFailsItAndEndsItsSessions() throws IOException {
        Device device = Verbena.open("iwarp");
        IserServer doomed = own(IserServer.start(
                device,
                NAME,
                disks,
                IserServerOptions.defaults()
                        .withLocalAddress(new InetSocketAddress(testbed.serverAddress(), 0))
                        .withStateDirectory(state)));
        own(Raw.overRdma(testbed.client(), doomed.localAddress())).ready("");

        device.close();

        assertThatThrownBy(() -> doomed.await(PATIENCE)).hasMessageContaining("is closed");
        until(() -> doomed.counters().get("connections_open") == 0);
    }
}
