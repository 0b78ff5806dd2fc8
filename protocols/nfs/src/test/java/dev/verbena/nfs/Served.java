package dev.verbena.nfs;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.sun.security.auth.module.UnixSystem;
import dev.verbena.common.Closer;
import dev.verbena.testkit.Testbed;
import dev.verbena.testkit.WithVerbena;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.nio.channels.Channels;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.SplittableRandom;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;

/** The base of tests that serve a fresh directory on loopback, under the guard. */
@WithVerbena(simulated = false, provider = "iwarp")
@EnabledOnOs(OS.LINUX)
public abstract class Served {
    public static final int SELF = (int) new UnixSystem().getUid();
    public static final int STRANGER = 424_242;
    protected static final int MIB = 1 << 20;
    protected static final Words NO_CHANGES = Words.of(0, 0, 0, 0, 0, 0);

    @TempDir
    protected Path outside;

    protected final Spy spy = new Spy();
    protected Path export;
    protected Testbed testbed;
    protected NfsServer server;
    protected NfsClient client;
    protected Node root;
    protected RawTcp raw;
    private final Closer clients = new Closer();
    private Volume volume;

    @BeforeEach
    final void serve(Testbed given) throws IOException {
        testbed = given;
        export = chmod(Files.createDirectory(outside.resolve("export")), 0755);
        start(serverOptions().withLocalAddress(new InetSocketAddress(testbed.serverAddress(), 0)));
        client = mount(clientOptions());
        root = client.root();
    }

    private void start(NfsServerOptions options) throws IOException {
        volume = Volume.ofDirectory(export);
        server = NfsServer.start(testbed.server(), spy.wrap(Volume.class, volume), options);
        raw = connect();
    }

    protected final void restart() throws IOException {
        restart(serverOptions());
    }

    /** Starts a server that knows nothing of the last, on the same ports. */
    protected final void restart(NfsServerOptions options) throws IOException {
        stop();
        start(options.withLocalAddress(server.rdmaAddress())
                .withTcpPort(server.tcpAddress().getPort())
                .withMountPort(server.mountAddress().getPort()));
    }

    protected final void stop() throws IOException {
        server.close();
        volume.close();
    }

    @AfterEach
    final void closeAll() throws IOException {
        clients.close();
        stop();
    }

    protected NfsServerOptions serverOptions() {
        return NfsServerOptions.defaults().withoutRootSquash();
    }

    protected NfsClientOptions clientOptions() {
        return NfsClientOptions.defaults();
    }

    protected final NfsClient mount(NfsClientOptions options) throws IOException {
        return mount("/", options);
    }

    protected final NfsClient mount(String path, NfsClientOptions options) throws IOException {
        return own(NfsClient.mount(
                testbed.client(),
                options.tcp ? server.tcpAddress() : server.rdmaAddress(),
                path,
                options.withMountPort(server.mountAddress().getPort())));
    }

    protected final RawTcp connect() throws IOException {
        return own(new RawTcp(server.tcpAddress()));
    }

    protected final <T extends AutoCloseable> T own(T thing) {
        return clients.add(thing);
    }

    protected final Path file(String path, String contents) throws IOException {
        return file(path, contents.getBytes(UTF_8));
    }

    protected final Path file(String path, byte[] contents) throws IOException {
        Files.createDirectories(export.resolve(path).getParent());
        return chmod(Files.write(export.resolve(path), contents), 0644);
    }

    protected final Path directory(String path, int mode) throws IOException {
        return chmod(Files.createDirectories(export.resolve(path)), mode);
    }

    protected final FileHandle handle(String path) throws IOException {
        return client.find(path).handle();
    }

    protected final long counter(String name) {
        return server.counters().getOrDefault(name, 0L);
    }

    protected final byte[] download(Node file) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        client.download(file, Channels.newChannel(bytes), _ -> {});
        return bytes.toByteArray();
    }

    protected static Path chmod(Path path, int mode) throws IOException {
        return Files.setAttribute(path, "unix:mode", mode);
    }

    protected static int modeOf(Path path) throws IOException {
        return (int) Files.getAttribute(path, "unix:mode", NOFOLLOW_LINKS) & 07777;
    }

    protected static FileName name(String text) {
        return FileName.of(text);
    }

    protected static MemorySegment bytes(String text) {
        return MemorySegment.ofArray(text.getBytes(UTF_8));
    }

    protected static byte[] random(int length) {
        byte[] bytes = new byte[length];
        new SplittableRandom(length).nextBytes(bytes);
        return bytes;
    }

    protected static void assertFails(NfsStatus status, Executable call) {
        assertThat(assertThrows(NfsException.class, call).status()).isEqualTo(status);
    }
}
