package dev.verbena.iwarp.shm;

import static dev.verbena.testkit.internal.Waits.until;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.verbena.Access;
import dev.verbena.Connection;
import dev.verbena.DataPath;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Listener;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.Verbena;
import dev.verbena.soft.net.AnonymousMemory;
import dev.verbena.testkit.Pair;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Assertions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Which connections go through shared memory, and what that leaves behind. */
@EnabledOnOs(
        value = OS.LINUX,
        architectures = {"amd64", "aarch64"})
class PathTest {
    private static final DeviceOptions IWARP = DeviceOptions.of("iwarp");
    private static final Duration PATIENCE = Duration.ofSeconds(60);

    private final List<Device> devices = new ArrayList<>();
    private final long mappingsBefore = Mappings.count();

    @AfterEach
    void nothingStaysMapped() {
        devices.forEach(Device::close);
        assertThat(Mappings.count()).isEqualTo(mappingsBefore);
    }

    private Device open(DeviceOptions options) throws IOException {
        devices.add(Verbena.open(options));
        return devices.getLast();
    }

    private Pair<Connection> connect(DeviceOptions client, DeviceOptions server, String host) throws Exception {
        Listener listener = open(server).listen(new InetSocketAddress(InetAddress.ofLiteral(host), 0));
        FutureTask<Connection> accepted = new FutureTask<>(listener::accept);
        Thread.startVirtualThread(accepted);
        return new Pair<>(open(client).connect(listener.localAddress()), accepted.get());
    }

    private static void assertTakes(DataPath path, Pair<Connection> pair) throws IOException {
        for (Connection end : List.of(pair.client(), pair.server())) {
            assertThat(end.path()).isEqualTo(path);
            assertThat(end.counters()).containsEntry("shm.connections", path == DataPath.SHARED_MEMORY ? 1L : 0L);
        }
        exchange(pair.client(), pair.server(), 10_000);
        exchange(pair.server(), pair.client(), 10);
    }

    private static void exchange(Connection from, Connection to, int size) throws IOException {
        byte[] sent = new byte[size];
        new SplittableRandom(size).nextBytes(sent);
        byte[] received = new byte[size];
        from.send(MemorySegment.ofArray(sent));
        to.receive(MemorySegment.ofArray(received), PATIENCE);
        assertThat(received).isEqualTo(sent);
    }

    @ParameterizedTest
    @ValueSource(strings = {"127.0.0.1", "127.0.20.1", "::1"})
    void twoEndsOnOneHostShareMemoryUnasked(String host) throws Exception {
        assertTakes(DataPath.SHARED_MEMORY, connect(IWARP, IWARP, host));
        assertThat(Mappings.count()).isEqualTo(mappingsBefore + 2);
    }

    @ParameterizedTest
    @CsvSource({"shm, false", "shm, ' False '", "soft.sockets, nio", "iwarp.crc, true", "faults, delay=1ms"})
    void eitherEndCanKeepTheWire(String key, String value) throws Exception {
        assertTakes(DataPath.TCP, connect(IWARP.withSetting(key, value), IWARP, "127.0.0.1"));
        assertTakes(DataPath.TCP, connect(IWARP, IWARP.withSetting(key, value), "127.0.0.1"));
    }

    @ParameterizedTest
    @CsvSource({
        "iwarp.mpaRevision, 1, TCP",
        "iwarp.rtr, none, TCP",
        "iwarp.rtr, read, SHARED_MEMORY",
        "iwarp.rtr, send, SHARED_MEMORY"
    })
    void itNeedsPeerToPeerMode(String key, String value, DataPath path) throws Exception {
        assertTakes(path, connect(IWARP.withSetting(key, value), IWARP, "127.0.0.1"));
    }

    @Test
    void aCaptureSeesTheData(@TempDir Path folder) throws Exception {
        Path file = folder.resolve("one.pcap");
        assertTakes(DataPath.TCP, connect(IWARP, IWARP.withSetting("pcap", file.toString()), "127.0.0.1"));

        devices.forEach(Device::close);
        assertThat(Files.size(file)).isGreaterThan(10_000);
    }

    @Test
    void aMistypedSettingIsNamed() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> open(IWARP.withSetting("shm", "nope")))
                .withMessage("setting shm must be true or false, not 'nope'");
    }

    @Test
    void anIdleConnectionGivesItsPagesBackAndStillWakes() throws Exception {
        long before = Mappings.residentKib();
        Pair<Connection> pair = connect(IWARP, IWARP, "127.0.0.1");
        for (int round = 0; round < 100; round++) {
            exchange(pair.client(), pair.server(), 30_000);
            exchange(pair.server(), pair.client(), 30_000);
        }

        // Both headers, at each end. With larger pages they are one page.
        int most = 2 * ("amd64".equals(System.getProperty("os.arch")) ? 16 : 64);
        until(() -> Mappings.residentKib() - before <= most);

        long doorbells = pair.client().counters().get("shm.doorbells");
        exchange(pair.client(), pair.server(), 30_000);
        assertThat(pair.client().counters().get("shm.doorbells")).isGreaterThan(doorbells);
    }

    @Test
    void anAllocatedRegionMayBypassTheCacheUntilItCloses() throws IOException {
        Device device = open(IWARP);
        Region region = device.defaultDomain().allocate(4096);
        MemorySegment slice = region.segment().asSlice(64);
        device.defaultDomain().registerUnchecked(slice).close();
        assertThat(AnonymousMemory.contains(slice)).isTrue();

        region.close();
        assertThat(AnonymousMemory.contains(slice)).isFalse();
    }

    /** The JDK does not know that a segment is a file if native code has mapped it. */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    @SuppressWarnings("restricted")
    void aMappedFileThatIsCutShortCostsOnlyItsConnection(boolean byNativeCode, @TempDir Path folder) throws Exception {
        int length = 1 << 20;
        Pair<Connection> pair = connect(IWARP, IWARP, "127.0.0.1");
        try (FileChannel file = FileChannel.open(folder.resolve("file"), CREATE, READ, WRITE);
                Arena arena = Arena.ofShared()) {
            MemorySegment mapped = file.map(FileChannel.MapMode.READ_WRITE, 0, length, arena);
            MemorySegment memory =
                    byNativeCode ? MemorySegment.ofAddress(mapped.address()).reinterpret(length, arena, null) : mapped;
            try (Region region = pair.server().domain().registerUnchecked(memory)) {
                RemoteRegion remote =
                        pair.server().share(region, Access.REMOTE_READ).remote();
                Region copy = pair.client().allocate(length);
                pair.client().read(remote, 0, copy, 0, length);

                // At the start of an FPDU, the JVM's own copy would meet the fault first.
                file.truncate(length / 2 + 16_384);

                RdmaException lost = Assertions.assertThrows(
                        RdmaException.class, () -> pair.client().read(remote, 0, copy, 0, length));
                assertThat(lost.reason()).isEqualTo(Reason.CONNECTION_LOST);
            }
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void anotherProcessJoinsAndItsDeathIsSeen(boolean asAnotherUser, @TempDir Path folder) throws Exception {
        assumeTrue(!asAnotherUser || "root".equals(System.getProperty("user.name")), "only root can be another user");
        Listener listener = open(IWARP).listen(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
        List<String> command = new ArrayList<>();
        if (asAnotherUser) {
            // The one capability lets it read the class path.
            command.addAll(List.of(
                    "setpriv",
                    "--reuid=65534",
                    "--regid=65534",
                    "--clear-groups",
                    "--inh-caps=+dac_read_search",
                    "--ambient-caps=+dac_read_search"));
        }
        command.addAll(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1",
                "--enable-native-access=ALL-UNNAMED",
                "-cp",
                System.getProperty("java.class.path"),
                Echo.class.getName(),
                String.valueOf(listener.localAddress().getPort())));
        Process child = new ProcessBuilder(command)
                .directory(folder.toFile())
                .redirectError(ProcessBuilder.Redirect.INHERIT)
                .start();
        try (Connection connection = listener.accept(PATIENCE)) {
            assertThat(connection.path()).isEqualTo(DataPath.SHARED_MEMORY);
            exchange(connection, connection, 20_000);

            child.destroyForcibly().waitFor();

            RdmaException lost = Assertions.assertThrows(
                    RdmaException.class, () -> connection.receive(MemorySegment.NULL, PATIENCE));
            assertThat(lost.reason()).isEqualTo(Reason.CONNECTION_LOST);
            assertThat(Mappings.count()).isEqualTo(mappingsBefore);
        } finally {
            child.destroyForcibly();
        }
    }

    static final class Echo {
        private Echo() {}

        public static void main(String[] args) throws IOException {
            Connection peer = Verbena.open(IWARP)
                    .connect(new InetSocketAddress(InetAddress.getLoopbackAddress(), Integer.parseInt(args[0])));
            MemorySegment buffer = MemorySegment.ofArray(new byte[1 << 16]);
            for (long length; (length = peer.receive(buffer)) >= 0; ) {
                peer.send(buffer, 0, length);
            }
        }
    }
}
