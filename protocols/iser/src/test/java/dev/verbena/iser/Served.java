package dev.verbena.iser;

import dev.verbena.common.Closer;
import dev.verbena.testkit.Testbed;
import dev.verbena.testkit.WithVerbena;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongSupplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;

/** The base of tests that serve two disks on loopback, under the guard and on a clock that they move. */
@WithVerbena(simulated = false, provider = "iwarp")
abstract class Served {
    static final String NAME = "iqn.2026-01.test:disk";
    static final int MIB = 1 << 20;

    final MemoryDisk disk;
    final MemoryDisk second = new MemoryDisk(MIB);
    final AtomicLong now = new AtomicLong();
    volatile LongSupplier clock = now::get;
    List<Disk> disks;
    Testbed testbed;
    IserServer server;
    private final Closer clients = new Closer();

    @TempDir
    Path state;

    Served() {
        this(40 * MIB);
    }

    Served(int diskSize) {
        disk = new MemoryDisk(diskSize);
        disks = List.of(disk, second);
    }

    @BeforeEach
    final void serve(Testbed given) throws IOException {
        testbed = given;
        start(IserServerOptions.defaults(), 0);
    }

    private void start(IserServerOptions options, int port) throws IOException {
        server = IserServer.start(
                testbed.server(),
                NAME,
                disks,
                options.withLocalAddress(new InetSocketAddress(testbed.serverAddress(), port))
                        .withStateDirectory(state)
                        .withClock(() -> clock.getAsLong()));
    }

    final void restart(IserServerOptions options) throws IOException {
        server.close();
        start(options, server.localAddress().getPort());
    }

    @AfterEach
    final void closeAll() {
        clients.close();
        server.close();
    }

    final <T extends AutoCloseable> T own(T thing) {
        return clients.add(thing);
    }

    final IserClient logIn(IserClientOptions options) throws IOException {
        return own(IserClient.logIn(testbed.client(), server.localAddress(), NAME, options));
    }

    final Raw overTcp() throws IOException {
        return own(Raw.overTcp(server.localAddress()));
    }

    final Raw overRdma() throws IOException {
        return own(Raw.overRdma(testbed.client(), server.localAddress()));
    }

    final long counter(String name) {
        return server.counters().getOrDefault(name, 0L);
    }

    static byte[] random(int length) {
        byte[] bytes = new byte[length];
        new SplittableRandom(length).nextBytes(bytes);
        return bytes;
    }
}
