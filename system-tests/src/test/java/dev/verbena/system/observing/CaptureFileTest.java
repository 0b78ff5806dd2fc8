package dev.verbena.system.observing;

import static dev.verbena.system.observing.World.IWARP;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.Connection;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Listener;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Verbena;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** How a capture gets to the disk. */
class CaptureFileTest {
    private static final int EMPTY = 24;

    @TempDir
    Path directory;

    private Path file;
    private DeviceOptions capturing;

    @BeforeEach
    void nameTheFile() {
        file = directory.resolve("test.pcap");
        capturing = IWARP.withCapture(file);
    }

    @Test
    void packetsReachTheFileWhileTheDeviceIsOpen() throws Exception {
        try (World world = new World()) {
            Device client = world.client(capturing);
            assertThat(Packet.readAll(file)).isEmpty();
            World.Ends ends = world.connect(client, world.server(IWARP));
            for (int round = 1; round <= 2; round++) {
                world.send(ends, new byte[5000]);
                long deadline = System.nanoTime() + Duration.ofSeconds(30).toNanos();
                while (Files.size(file) < round * 5000L) {
                    assertThat(deadline - System.nanoTime()).as("time left").isPositive();
                    Thread.sleep(5);
                }
            }
        }
    }

    @Test
    void theLimitStopsTheCaptureAndNotTheConnection() throws Exception {
        try (World world = new World()) {
            World.Ends ends =
                    world.connect(world.client(capturing.withSetting("pcap.limitMiB", "1")), world.server(IWARP));
            world.send(ends, new byte[2 << 20]);
            world.send(ends, new byte[1]);
        }
        assertThat(Files.size(file)).isBetween((1L << 20) - 70_000, 1L << 20);
        assertThat(Packet.readAll(file)).noneMatch(packet -> packet.has(Packet.FIN));
    }

    @Test
    @DisabledOnOs(OS.WINDOWS)
    void onlyTheOwnerCanReadIt() throws IOException {
        Verbena.open(capturing).close();
        assertThat(Files.getPosixFilePermissions(file)).isEqualTo(PosixFilePermissions.fromString("rw-------"));
    }

    @Test
    @DisabledOnOs(OS.WINDOWS)
    void anOldFileIsEmptiedAndMadePrivate() throws IOException {
        Files.setPosixFilePermissions(Files.write(file, new byte[5000]), PosixFilePermissions.fromString("rw-r--r--"));
        Verbena.open(capturing).close();
        assertThat(file).hasSize(EMPTY);
        assertThat(Files.getPosixFilePermissions(file)).isEqualTo(PosixFilePermissions.fromString("rw-------"));
    }

    @Test
    void aFileThatCannotBeWrittenIsRefusedAtOpen() {
        assertRefused(directory.resolve("absent/test.pcap"), "its directory does not exist");
        assertRefused(directory, "it is not a regular file");
    }

    @Test
    void aFileThatAnotherProgramWritesIsLeftAlone() throws IOException {
        Files.writeString(file, "theirs");
        try (FileChannel channel = FileChannel.open(file, StandardOpenOption.WRITE);
                FileLock _ = channel.lock()) {
            assertRefused(file, "another program is writing it");
        }
        assertThat(file).hasContent("theirs");
    }

    @Test
    void badSettingsAreNamed() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Verbena.open(IWARP.withSetting("pcap", "")))
                .withMessageContaining("pcap must name a file");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Verbena.open(capturing.withSetting("pcap.limitMiB", "0")))
                .withMessageContaining("pcap.limitMiB");
        assertThat(file).doesNotExist();
    }

    @Test
    void aDeviceThatFailsToOpenLetsGoOfTheFile() throws IOException {
        try (World world = new World()) {
            assertThatThrownBy(() -> world.client(capturing.withLocalAddress(world.serverHost.address())))
                    .isInstanceOf(RdmaException.class);
        }
        try (FileChannel channel = FileChannel.open(file, StandardOpenOption.WRITE)) {
            assertThat(channel.tryLock()).isNotNull();
        }
    }

    @Test
    void devicesThatNameOneFileShareItUntilTheLastCloses() throws Exception {
        int clients = 3;
        int messages = 200;
        Path alias = directory.resolve(".").resolve(file.getFileName());
        try (ExecutorService threads = Executors.newCachedThreadPool();
                Device server = Verbena.open(capturing);
                Listener listener = server.listen(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))) {
            List<Callable<Object>> tasks = new ArrayList<>();
            for (int i = 0; i < clients; i++) {
                tasks.add(() -> {
                    try (Device client = Verbena.open(IWARP.withCapture(alias));
                            Connection connection = client.connect(listener.localAddress())) {
                        for (int sent = 0; sent < messages; sent++) {
                            connection.send(MemorySegment.ofArray(new byte[1000]));
                        }
                        return connection.receive(MemorySegment.ofArray(new byte[1]));
                    }
                });
                tasks.add(() -> {
                    try (Connection connection = listener.accept()) {
                        for (int received = 0; received < messages; received++) {
                            connection.receive(MemorySegment.ofArray(new byte[1000]));
                        }
                        return null;
                    }
                });
            }
            for (Future<Object> task : threads.invokeAll(tasks)) {
                task.get();
            }
        }
        List<Packet> packets = Packet.readAll(file);
        assertThat(packets).filteredOn(packet -> packet.flags() == Packet.SYN).hasSize(clients);
        assertThat(packets).filteredOn(packet -> packet.payload().length > 1000).hasSize(clients * messages);
    }

    private static void assertRefused(Path path, String why) {
        assertThatThrownBy(() -> Verbena.open(IWARP.withCapture(path)))
                .hasMessage("cannot write the capture " + path + ": " + why + "; name another file")
                .isInstanceOfSatisfying(
                        RdmaException.class, e -> assertThat(e.reason()).isEqualTo(Reason.DEVICE_UNAVAILABLE));
    }
}
