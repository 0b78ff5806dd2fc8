package dev.verbena.sdp;

import static dev.verbena.sdp.ExitProgram.DATA;
import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.ref.Reference;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketException;
import java.net.SocketTimeoutException;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A client in shared memory whose process ends, or runs out of descriptors. */
class PeerProcessTest {
    @TempDir
    Path folder;

    private Network network;
    private ServerSocket listener;

    @AfterEach
    void close() {
        network.close();
    }

    private Jvm start(String kind, String action) throws IOException {
        network = new Network(kind);
        listener = network.listen();
        List<String> flags =
                kind.equals("tcp") ? List.of() : List.of(Jvm.agent(folder), "-Dverbena.sdp.rules=connect * *");
        String host = network.serverAddress.getHostAddress();
        return network.own(new Jvm(
                folder,
                "java",
                Jvm.arguments(flags, Client.class, action, host, String.valueOf(listener.getLocalPort()))));
    }

    /** The rows for TCP show that the others expect the right thing. One differs on purpose: as on SDP, a stream that a kill has cut short never looks whole. */
    @ParameterizedTest
    @CsvSource({
        "tcp, kill, read, true",
        "tcp, kill, leave, false",
        "tcp, kill, linger, false",
        "agent, kill, read, false",
        "agent, kill, leave, false",
        "agent, kill, linger, false",
        "agent, exit, read, true",
        "agent, exit, leave, false",
        "agent, exit, linger, false"
    })
    void itsDataArrivesAndThenAnEndOrAReset(String kind, String end, String action, boolean isOrderly)
            throws Exception {
        Jvm client = start(kind, action);
        Socket socket = network.own(listener.accept());
        InputStream in = socket.getInputStream();
        socket.getOutputStream().write(new byte[2]);
        assertThat(Arrays.mismatch(in.readNBytes(DATA.length), DATA)).isNegative();
        until(() -> client.lines().contains("written"));
        Call<Integer> read = Call.blocked(in::read);

        if (end.equals("kill")) {
            client.process.destroyForcibly();
        } else {
            client.process.getOutputStream().close();
        }

        if (isOrderly) {
            assertThat(read.result()).isEqualTo(-1);
            socket.getOutputStream().write(0);
            assertThat(in.read()).isEqualTo(-1);
        } else {
            assertThat(read.failure()).hasMessage("Connection reset");
            assertThatThrownBy(() -> socket.getOutputStream().write(0)).isInstanceOf(SocketException.class);
        }
        if (network.rings != null) {
            assertThat(network.rings.counters()).containsEntry("connections_accepted", 1L);
        }
    }

    @Test
    void whatAKilledProcessHasWrittenCanStillBeRead() throws Exception {
        Jvm client = start("agent", "read");
        Socket socket = network.own(listener.accept());
        socket.getOutputStream().write(new byte[2]);
        until(() -> client.lines().contains("written"));

        client.process.destroyForcibly().waitFor();

        assertThat(Arrays.mismatch(socket.getInputStream().readNBytes(DATA.length), DATA))
                .isNegative();
        assertThatThrownBy(socket.getInputStream()::read).hasMessage("Connection reset");
        assertThat(network.rings.counters()).containsEntry("connections_accepted", 1L);
    }

    @Test
    void withoutSpareDescriptorsASocketWorksAndTheServerSeesEachConnectOnce() throws Exception {
        assertThat(start("agent", "crowd").finish()).isEmpty();

        for (int index = 0; index < Client.CROWDED_CONNECTS; index++) {
            assertThat(network.own(listener.accept()).getInputStream().readAllBytes())
                    .containsExactly(1);
        }
        listener.setSoTimeout(1);
        assertThatThrownBy(listener::accept).isInstanceOf(SocketTimeoutException.class);
        assertThat(network.rings.counters().get("connections_accepted")).isBetween(2L, Client.CROWDED_CONNECTS - 1L);
    }

    /** The arguments are what to do, and a server's host and port. */
    static final class Client {
        static final int CROWDED_CONNECTS = 7;

        private Client() {}

        static void main(String[] arguments) throws Exception {
            InetSocketAddress server = new InetSocketAddress(arguments[1], Integer.parseInt(arguments[2]));
            if (arguments[0].equals("crowd")) {
                crowd(server);
                return;
            }
            Socket socket = new Socket();
            socket.connect(server);
            socket.setSoLinger(arguments[0].equals("linger"), 0);
            socket.getInputStream().readNBytes(arguments[0].equals("leave") ? 1 : 2);
            socket.getOutputStream().write(DATA);
            IO.println("written");
            try {
                var _ = System.in.read();
            } finally {
                Reference.reachabilityFence(socket);
            }
        }

        /** Connects with fewer and fewer descriptors to spare, and uses each socket with none. */
        private static void crowd(InetSocketAddress server) throws Exception {
            String self = String.valueOf(ProcessHandle.current().pid());
            new ProcessBuilder("prlimit", "--nofile=256", "--pid", self)
                    .inheritIO()
                    .start()
                    .onExit()
                    .join();
            // This loads the classes, which takes descriptors too.
            use(new Socket(server.getAddress(), server.getPort()));
            until(() -> Thread.getAllStackTraces().keySet().stream()
                    .noneMatch(thread -> thread.getName().equals("verbena-sdp-doorbells")));
            Deque<InputStream> files = new ArrayDeque<>();
            for (int spare = CROWDED_CONNECTS; spare > 1; spare--) {
                fill(files);
                for (int count = 0; count < spare; count++) {
                    files.pop().close();
                }
                Socket socket = new Socket(server.getAddress(), server.getPort());
                fill(files);
                use(socket);
            }
        }

        private static void fill(Deque<InputStream> files) {
            try {
                while (true) {
                    files.push(new FileInputStream("/dev/null"));
                }
            } catch (IOException full) {
                // That is the aim.
            }
        }

        private static void use(Socket socket) throws IOException {
            try (socket) {
                socket.getOutputStream().write(1);
                socket.setSoTimeout(20);
                IO.println("read " + socket.getInputStream().read());
            } catch (SocketTimeoutException expected) {
                // The server says nothing.
            }
        }
    }
}
