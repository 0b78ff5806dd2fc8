package dev.verbena.soft.net;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A read that finds nothing does not ask why, so the stream has to tell an end from a reset afterwards. */
class LinuxStreamTest implements ByteStream.Handler {
    private static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();

    private final IoVector vector = new IoVector(Arena.ofAuto(), 16);
    private LinuxNetwork network;
    private ByteStream stream;
    private Socket peer;
    private boolean writable;
    private Object outcome;

    @BeforeEach
    void connectAndFindNothing() throws IOException {
        assumeTrue(LinuxNetwork.obstacle() == null);
        network = new LinuxNetwork();
        try (ServerSocket server = new ServerSocket(0, 1, LOOPBACK)) {
            stream = network.connect(
                    new InetSocketAddress(LOOPBACK, 0), (InetSocketAddress) server.getLocalSocketAddress());
            peer = server.accept();
        }
        stream.setHandler(this);
        while (!writable) {
            network.dispatch();
        }
        assertThat(stream.finishConnect()).isTrue();
        stream.watchWritable(false);
        vector.stage(16);
        assertThat(stream.read(vector)).isZero();
    }

    @AfterEach
    void close() {
        if (network != null) {
            stream.close(false);
            network.close();
        }
    }

    @Test
    void endAfterOurOwnShutdownIsNoReset() throws IOException {
        stream.shutdownOutput();
        peer.close();

        assertThat(awaitOutcome()).isEqualTo(-1);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void resetIsAnError(boolean shutDown) throws IOException {
        if (shutDown) {
            stream.shutdownOutput();
        }
        peer.setSoLinger(true, 0);
        peer.close();

        assertThat(awaitOutcome()).isInstanceOf(IOException.class);
    }

    private Object awaitOutcome() throws IOException {
        while (outcome == null) {
            network.dispatch();
        }
        return outcome;
    }

    @Override
    public void onReadable() {
        try {
            int count = stream.read(vector);
            outcome = count == 0 ? null : count;
        } catch (IOException e) {
            outcome = e;
        }
    }

    @Override
    public void onWritable() {
        writable = true;
    }
}
