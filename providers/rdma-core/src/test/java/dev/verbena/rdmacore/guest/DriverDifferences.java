package dev.verbena.rdmacore.guest;

import static dev.verbena.Access.REMOTE_READ;
import static dev.verbena.Access.REMOTE_WRITE;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.ConnectParameters;
import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Feature;
import dev.verbena.Listener;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.Verbena;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.net.InetSocketAddress;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledIfSystemProperty;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Where adapters differ from rxe and siw. It runs in the lab, under the profiles of interop/shim, and its name keeps it out of a build. */
class DriverDifferences {
    private static final String PROFILE = "lab.profile";
    private static final String IWARP_ADAPTERS = "irdma|cxgb4";
    private static final InetSocketAddress ANY_PORT = new InetSocketAddress(GuestFixture.IPV4, 0);
    private static final ConnectionOptions OPTIONS = ConnectionOptions.defaults()
            .withTimeout(Duration.ofMinutes(1))
            .withParameters(ConnectParameters.defaults().withTimeout(Duration.ofMinutes(1)));

    private final List<AutoCloseable> opened = new ArrayList<>();

    @AfterEach
    void close() throws Exception {
        for (AutoCloseable each : opened.reversed()) {
            each.close();
        }
    }

    @Test
    @EnabledIfSystemProperty(named = PROFILE, matches = "mlx5|bnxt_re|irdma|cxgb4")
    void onlyMlx5HasWhatNeedsWindowsOfType2() throws Exception {
        Device device = open("native");
        boolean mlx5 = System.getProperty(PROFILE).equals("mlx5");

        assertThat(device.capabilities().supports(Feature.EXCLUSIVE_GRANTS)).isEqualTo(mlx5);
        assertThat(device.capabilities().supports(Feature.SEND_WITH_INVALIDATE)).isEqualTo(mlx5);
        assertThat(device.defaultDomain().allocate(8).share(REMOTE_WRITE).isValid())
                .isTrue();
    }

    @Test
    @DisabledIfSystemProperty(named = PROFILE, matches = "efa")
    void fileThatIsMappedReadOnlyIsSharedWithOnePeerAlone(@TempDir Path folder) throws Exception {
        Device client = open("native");
        Device server = open("native");
        Region file;
        try (FileChannel channel = FileChannel.open(Files.write(folder.resolve("file"), new byte[] {7}))) {
            file = server.defaultDomain().map(channel, FileChannel.MapMode.READ_ONLY, 0, 1);
        }
        Ends owner = connect(client, OPTIONS, server, OPTIONS);
        Ends intruder = connect(client, OPTIONS, server, OPTIONS);
        RemoteRegion remote = owner.far.share(file, REMOTE_READ).remote();
        Region copy = client.defaultDomain().allocate(2);

        owner.near.read(remote, 0, copy, 0, 1);
        assertThatThrownBy(() -> intruder.near.read(remote, 0, copy, 1, 1)).isInstanceOf(RdmaException.class);

        assertThat(copy.segment().toArray(JAVA_BYTE)).containsExactly(7, 0);
    }

    @Test
    @EnabledIfSystemProperty(named = PROFILE, matches = IWARP_ADAPTERS)
    void readOpensOnlyItsOwnRangeAndOnlyUntilItCompletes() throws Throwable {
        Ends ends = connect(open("native"), OPTIONS, open("iwarp"), OPTIONS);
        Region source = ends.far.allocate(8);
        source.segment().set(JAVA_LONG, 0, 42);
        Region target = ends.near.allocate(1 << 20);
        shim("remote_write_peak");

        ends.near.read(ends.far.share(source, REMOTE_READ).remote(), 0, target, 4096, 8);

        assertThat(target.segment().get(JAVA_LONG, 4096)).isEqualTo(42);
        assertThat(shim("remote_write_bytes")).isZero();
        assertThat(shim("remote_write_peak")).isEqualTo(8);
    }

    @Test
    @DisabledIfSystemProperty(named = PROFILE, matches = "efa")
    void onlyIwarpAdaptersLeaveReadSinksOpen() throws Exception {
        assertThat(open("native").capabilities().supports(Feature.PROTECTED_READ_SINKS))
                .isEqualTo(!System.getProperty(PROFILE, "").matches(IWARP_ADAPTERS));
    }

    @Test
    @EnabledIfSystemProperty(named = PROFILE, matches = IWARP_ADAPTERS)
    void readThatFailsLeavesNothingOpen() throws Throwable {
        Ends ends = connect(open("native"), OPTIONS, open("iwarp"), OPTIONS);
        Region target = ends.near.allocate(4096);

        assertThatThrownBy(() -> ends.near.read(new RemoteRegion(4096, 8, 0x1234), 0, target, 0, 8))
                .isInstanceOf(RdmaException.class);

        assertThat(shim("remote_write_bytes")).isZero();
    }

    @Test
    @EnabledIfSystemProperty(named = PROFILE, matches = IWARP_ADAPTERS)
    void emptyReadsThatConfirmDeliveryOpenNothing() throws Throwable {
        Ends ends = connect(open("native"), OPTIONS, open("iwarp"), OPTIONS);
        RemoteRegion remote = ends.far.share(ends.far.allocate(8), REMOTE_WRITE).remote();
        shim("remote_write_peak");

        ends.near.write(ends.near.allocate(8), 0, remote, 0, 8);
        ends.near.send(MemorySegment.ofArray(new byte[1]));
        ends.near.flush();

        assertThat(ends.near.counters().get("read.messages")).isPositive();
        assertThat(shim("remote_write_peak")).isZero();
    }

    /** A raw connection has no close message, so only TCP tells a close from a failure. */
    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    @EnabledIfSystemProperty(named = PROFILE, matches = IWARP_ADAPTERS)
    void cleanCloseResetsNothing(boolean adapterCloses) throws Throwable {
        Ends ends = connect(open("native"), OPTIONS.raw(), open("iwarp"), OPTIONS.raw());
        MemorySegment message = MemorySegment.ofArray(new byte[1]);
        ends.near.send(message);
        assertThat(ends.far.receive(message)).isEqualTo(1);
        long resets = shim("resets");

        (adapterCloses ? ends.near : ends.far).close();
        assertThat((adapterCloses ? ends.far : ends.near).receive(message)).isEqualTo(-1);
        ends.near.close();

        assertThat(shim("resets")).isEqualTo(resets);
    }

    @Test
    @EnabledIfSystemProperty(named = PROFILE, matches = IWARP_ADAPTERS)
    void abortResets() throws Throwable {
        Ends ends = connect(open("native"), OPTIONS.raw(), open("iwarp"), OPTIONS.raw());
        long resets = shim("resets");

        ends.near.abort();

        assertThat(shim("resets")).isEqualTo(resets + 1);
    }

    @Test
    @EnabledIfSystemProperty(named = PROFILE, matches = IWARP_ADAPTERS)
    void acceptorServesReadsAndSendsNoMoreThanThePeerServes() throws Exception {
        ConnectionOptions fewReads = OPTIONS.withParameters(
                ConnectParameters.defaults().withTimeout(Duration.ofMinutes(1)).withReadDepths(2, 3));

        Ends ends = connect(open("native"), fewReads, open("native"), OPTIONS);

        assertThat(ends.far.peer().outboundReads()).isEqualTo(2);
        assertThat(ends.far.peer().inboundReads()).isGreaterThanOrEqualTo(3);
    }

    @Test
    @DisabledIfSystemProperty(named = PROFILE, matches = "efa")
    void adapterIsChosenBeforeOurOwnDeviceUnlessItIsSiw() throws Exception {
        boolean siw = GuestFixture.IWARP && System.getProperty(PROFILE, "").isEmpty();

        try (Device device = Verbena.openFor(new InetSocketAddress(GuestFixture.IPV4, 7))) {
            assertThat(device.info().provider()).isEqualTo(siw ? "iwarp" : "native");
        }
    }

    @Test
    @EnabledIfSystemProperty(named = PROFILE, matches = "efa")
    void efaIsNamedAndStopsNoOtherProvider() throws Exception {
        assertThatThrownBy(() -> Verbena.open("native"))
                .isInstanceOfSatisfying(
                        RdmaException.class, e -> assertThat(e.reason()).isEqualTo(Reason.DEVICE_UNAVAILABLE))
                .hasMessageContainingAll("EFA", "no reliable connections", "--provider iwarp");
        try (Device device = Verbena.openFor(new InetSocketAddress(GuestFixture.IPV4, 7))) {
            assertThat(device.info().provider()).isEqualTo("iwarp");
        }
    }

    private Device open(String provider) throws RdmaException {
        Device device = Verbena.open(DeviceOptions.of(provider).withLocalAddress(GuestFixture.IPV4));
        opened.add(device);
        return device;
    }

    private Ends connect(Device client, ConnectionOptions offer, Device server, ConnectionOptions answer)
            throws Exception {
        try (Listener listener = server.listen(ANY_PORT, answer)) {
            FutureTask<Connection> accepted = new FutureTask<>(listener::accept);
            Thread.ofVirtual().start(accepted);
            Ends ends = new Ends(client.connect(listener.localAddress(), offer), accepted.get());
            opened.addAll(List.of(ends.near::abort, ends.far::abort));
            return ends;
        }
    }

    /** Reads one of the shim's counters. */
    @SuppressWarnings("restricted")
    private static long shim(String counter) throws Throwable {
        MemorySegment function = SymbolLookup.libraryLookup(
                        System.getProperty("verbena.native.verbsLibrary"), Arena.global())
                .findOrThrow("verbena_shim_" + counter);
        return (long) Linker.nativeLinker()
                .downcallHandle(function, FunctionDescriptor.of(JAVA_LONG))
                .invokeExact();
    }

    private record Ends(Connection near, Connection far) {}
}
