package dev.verbena.sdp;

import static dev.verbena.sdp.ExitProgram.DATA;
import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.sdp.mapper.Confirmer;
import dev.verbena.sdp.mapper.PortMapper;
import dev.verbena.sdp.mapper.PortMapping;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketAddress;
import java.nio.channels.spi.SelectorProvider;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Runs an {@link ExitProgram} in a JVM of its own. The reader is here, and begins only when that JVM has gone. */
@ParameterizedClass
@ValueSource(strings = {"iwarp", "roce"})
class ExitTest {
    @Parameter
    String provider;

    @TempDir
    Path folder;

    private Network network;
    private ServerSocket listener;

    @BeforeEach
    void listen() throws IOException {
        network = new Network(provider);
        listener = network.listen();
    }

    @AfterEach
    void close() {
        network.close();
    }

    private Jvm start(String source, String action, SocketAddress server) throws IOException {
        List<String> flags = new ArrayList<>(List.of(
                "-Dverbena.provider=" + provider,
                "-Dverbena.sdp.rules=bind * *; connect * *",
                "-Dverbena.sdp.address=127.0.0.5"));
        switch (source) {
            case "agent" -> flags.add(Jvm.agent(folder));
            case "provider" -> flags.addAll(List.of(Jvm.PROVIDER, Jvm.EXPORT));
            case "exports" ->
                flags.addAll(
                        List.of(Jvm.PROVIDER, Jvm.EXPORT, "--add-exports=java.base/jdk.internal.access=ALL-UNNAMED"));
            default -> {}
        }
        InetSocketAddress address = (InetSocketAddress) server;
        return network.own(new Jvm(
                folder,
                "java",
                Jvm.arguments(
                        flags,
                        ExitProgram.class,
                        source,
                        action,
                        address.getAddress().getHostAddress(),
                        String.valueOf(address.getPort()))));
    }

    @ParameterizedTest
    @CsvSource({
        "agent, close",
        "agent, leave",
        "agent, busy",
        "exports, leave",
        "provider, busy",
        "api, close",
        "api, hook"
    })
    void allArrivesAndEndsInOrderAndNothingIsPrinted(String source, String action) throws Exception {
        assertThat(start(source, action, listener.getLocalSocketAddress()).finish())
                .isEmpty();
        assertThat(Arrays.mismatch(listener.accept().getInputStream().readAllBytes(), DATA))
                .isNegative();
    }

    /** An ordinary hook cannot know whether the program's own would have written more. */
    @Test
    void withoutTheAgentASocketThatIsLeftOpenDeliversAllAndIsThenReset() throws Exception {
        assertThat(start("api", "leave", listener.getLocalSocketAddress()).finish())
                .isEmpty();
        Socket reader = listener.accept();
        assertThat(Arrays.mismatch(reader.getInputStream().readNBytes(DATA.length), DATA))
                .isNegative();
        assertIsReset(reader);
    }

    @Test
    void whatAProgramHasReadBeforeItExitsIsNoLossToItsPeer() throws Exception {
        Jvm reader = start("api", "read", listener.getLocalSocketAddress());
        listener.accept().getOutputStream().write(new byte[5]);
        assertThat(reader.finish()).isEmpty();

        network.server.close();

        assertThat(network.server.counters()).containsEntry("undelivered", 0L);
    }

    @Test
    void aWriterThatIsKilledIsAReset() throws Exception {
        Jvm writer = start("agent", "wait", listener.getLocalSocketAddress());
        Socket reader = listener.accept();
        reader.getInputStream().skipNBytes(DATA.length);
        writer.process.destroyForcibly().waitFor();
        assertIsReset(reader);
    }

    /** RoCE has no kernel to tell of a process's end, so only a write finds it out at once. */
    private void assertIsReset(Socket reader) throws IOException {
        InputStream in = reader.getInputStream();
        if (provider.equals("roce")) {
            reader.getOutputStream().write(0);
        }
        assertThatThrownBy(in::read).hasMessageStartingWith("Connection reset");
    }

    @ParameterizedTest
    @ValueSource(strings = {"agent", "api"})
    void aLossIsOneLineOnStandardError(String source) throws Exception {
        StoppedPeer peer =
                network.own(new StoppedPeer(provider, new InetSocketAddress(InetAddress.ofLiteral("127.0.0.4"), 0)));
        // Without a mapper, the agent would leave the connection on TCP.
        InetSocketAddress address = peer.address();
        PortMapping mapping = new PortMapping(address.getPort(), false, 0, address, provider.equals("iwarp"));
        network.<AutoCloseable>own(
                new PortMapper(SelectorProvider.provider(), address, mapping, new Confirmer())::close);
        Jvm writer = start(source, "wait", address);
        until(() -> writer.lines().contains("written"));
        writer.process.getOutputStream().close();
        peer.close();

        assertThat(writer.finish())
                .hasSize(2)
                .last()
                .asString()
                .startsWith("verbena: SDP could not deliver all that was written to 127.0.0.4:");
    }
}
