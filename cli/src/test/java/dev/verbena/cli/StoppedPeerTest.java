package dev.verbena.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assertions.assertTimeoutPreemptively;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Region;
import dev.verbena.Verbena;
import dev.verbena.cli.support.HostAndPort;
import dev.verbena.iser.IserClient;
import dev.verbena.iser.IserClientOptions;
import dev.verbena.iser.RemoteDisk;
import dev.verbena.nfs.NfsClient;
import dev.verbena.nfs.NfsClientOptions;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.net.InetSocketAddress;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** An NFS or iSER end that gives up in mid-transfer leaves its iWARP device nothing to wait for. That wait would last 150 s. */
@EnabledOnOs(OS.LINUX)
class StoppedPeerTest {
    private static final String NAME = "iqn.2026-01.test:disk";
    private static final int MIB = 1 << 20;
    private static final Duration PATIENCE = Duration.ofSeconds(4);
    private static final Duration CLOSE_LIMIT = Duration.ofSeconds(60);

    @TempDir
    Path export;

    @TempDir
    Path local;

    private Path big;

    @BeforeEach
    void makeASparseFile() throws IOException {
        big = export.resolve("big");
        try (RandomAccessFile file = new RandomAccessFile(big.toFile(), "rw")) {
            file.setLength(256 * MIB);
        }
    }

    private Run serveNfs() {
        return Run.start("nfs serve " + export + " --no-root-squash --listen 127.0.0.1:0");
    }

    private Run serveIser() {
        return Run.start("iser serve " + big + " --listen 127.0.0.1:0 --iqn " + NAME);
    }

    private static int mountPort(Run server) throws InterruptedException {
        Matcher port = Pattern.compile("MOUNT (\\d+)").matcher(server.address());
        assertThat(port.find()).isTrue();
        return Integer.parseInt(port.group(1));
    }

    private static Relay freezingRelayTo(Run server) throws Exception {
        return new Relay(parse(server.address().split(" ", 2)[0]), Relay.Fault.FREEZE, 4 * MIB);
    }

    private static InetSocketAddress parse(String address) throws IOException {
        return HostAndPort.parse(address).resolve(0, null);
    }

    @Test
    void anNfsServerEnds() throws Exception {
        try (Run server = serveNfs();
                Relay relay = freezingRelayTo(server);
                Run _ = Run.start(
                        "nfs get --mount-port " + mountPort(server) + " nfs://" + relay.address() + "/big " + local)) {
            relay.awaitTraffic();
            assertThat(server.stop().status()).isZero();
        }
    }

    @Test
    void anIserServerEnds() throws Exception {
        try (Run server = serveIser();
                Relay relay = freezingRelayTo(server);
                Run _ = Run.start("iser get iser://" + relay.address() + '/' + NAME + "/0 " + local)) {
            relay.awaitTraffic();
            assertThat(server.stop().status()).isZero();
        }
    }

    @Test
    void theDeviceOfAnNfsClientThatHasGivenUpCloses() throws Exception {
        try (Run server = serveNfs();
                Device device = Verbena.open(DeviceOptions.of("iwarp"));
                Relay relay = freezingRelayTo(server)) {
            NfsClientOptions options =
                    NfsClientOptions.defaults().withMountPort(mountPort(server)).withPatience(PATIENCE);
            try (NfsClient client = NfsClient.mount(device, parse(relay.address()), "/", options);
                    FileChannel source = FileChannel.open(big)) {
                assertThatThrownBy(() -> client.upload(source, client.find("big"), _ -> {}))
                        .hasMessageContaining("has not answered");
            }
            assertTimeoutPreemptively(CLOSE_LIMIT, device::close);
        }
    }

    @Test
    void theDeviceOfAnIserClientThatHasGivenUpCloses() throws Exception {
        try (Run server = serveIser();
                Device device = Verbena.open(DeviceOptions.of("iwarp"));
                Relay relay = freezingRelayTo(server)) {
            IserClientOptions options =
                    IserClientOptions.defaults().withLoginTimeout(PATIENCE).withPatience(PATIENCE);
            try (IserClient client = IserClient.logIn(device, parse(relay.address()), NAME, options)) {
                RemoteDisk disk = client.disk(0);
                Region memory = client.allocate(MIB);
                CompletableFuture<?>[] writes = new CompletableFuture<?>[32];
                for (int count = 0; count < writes.length; count++) {
                    writes[count] = disk.startWrite((long) count * MIB, memory, 0, MIB);
                }
                assertThatThrownBy(CompletableFuture.allOf(writes)::join).hasMessageContaining("has not answered");
            }
            assertTimeoutPreemptively(CLOSE_LIMIT, device::close);
        }
    }
}
