package dev.verbena.sdp;

import static dev.verbena.sdp.Call.random;
import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.io.OutputStream;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** What the agent's sockets on one host promise beyond the contracts. */
class SharedMemorySocketTest {
    private Network network;
    private Socket near;
    private Socket far;
    private long residentBefore;

    @BeforeEach
    void connect() throws IOException {
        residentBefore = residentKib();
        network = new Network("agent");
        var pair = network.socketPair();
        near = pair.client();
        far = pair.server();
        assertThat(network.rings.counters()).containsEntry("connections_in_shared_memory", 2L);
    }

    @AfterEach
    void close() {
        network.close();
    }

    /** Returns what the mappings of shared memory hold, in which each end counts the pages that it has touched. */
    private static long residentKib() throws IOException {
        long total = 0;
        boolean isOurs = false;
        for (String line : Files.readAllLines(Path.of("/proc/self/smaps"))) {
            if (line.matches("\\p{XDigit}+-.*")) {
                isOurs = line.contains("memfd:verbena");
            } else if (isOurs && line.startsWith("Rss:")) {
                total += Long.parseLong(line.replaceAll("\\D", ""));
            }
        }
        return total;
    }

    @Test
    void asMuchAsTcpBuffersIsWrittenBeforeAnyIsRead() throws IOException {
        byte[] data = random(4_000_000);
        near.getOutputStream().write(data);
        for (int count = 0; count < 30_000; count++) {
            far.getOutputStream().write(count);
        }

        assertThat(Arrays.mismatch(far.getInputStream().readNBytes(data.length), data))
                .isNegative();
        assertThat(near.getInputStream().readNBytes(30_000)).hasSize(30_000).endsWith((byte) 29_999);
    }

    @Test
    void anIdleSocketGivesItsPagesBackAndStillWorks() throws Exception {
        byte[] data = random(3_000_000);
        for (int round = 0; round < 2; round++) {
            near.getOutputStream().write(data);
            assertThat(residentKib() - residentBefore).isGreaterThan(2000);
            assertThat(Arrays.mismatch(far.getInputStream().readNBytes(data.length), data))
                    .isNegative();

            until(() -> residentKib() - residentBefore <= 2 * 16);
        }
        near.close();
        far.close();
        assertThat(residentKib()).isLessThanOrEqualTo(residentBefore);
        assertThat(network.rings.counters()).containsEntry("connections_open", 0L);
    }

    @Test
    void onlyTheSecondWriteToAPeerThatHasClosedInOrderFails() throws IOException {
        OutputStream out = near.getOutputStream();
        far.close();

        out.write(1);

        assertThatThrownBy(() -> out.write(2))
                .isInstanceOf(SocketException.class)
                .hasMessage("Broken pipe");
    }

    @Test
    void aSocketThatTheProgramDropsIsClosed() throws Exception {
        ServerSocket listener = network.listen();
        network.sockets()
                .createSocket(network.serverAddress, listener.getLocalPort())
                .getOutputStream()
                .write(7);
        Socket accepted = network.own(listener.accept());

        until(() -> {
            System.gc();
            return network.rings.counters().get("connections_open") == 3;
        });

        assertThat(accepted.getInputStream().readAllBytes()).containsExactly(7);
    }

    @Test
    void aReaderAndAWriterOfOneSocketBothWake() throws Exception {
        byte[] data = random(9_000_000);
        Call<Integer> read = Call.blocked(near.getInputStream()::read);
        Call<Socket> write = Call.blocked(() -> {
            near.getOutputStream().write(data);
            return near;
        });

        far.getInputStream().skipNBytes(data.length);
        write.result();
        far.getOutputStream().write(7);

        assertThat(read.result()).isEqualTo(7);
    }
}
