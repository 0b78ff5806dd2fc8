package dev.verbena.sdp;

import static dev.verbena.sdp.Call.random;
import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.Connection;
import dev.verbena.Verbena;
import dev.verbena.testkit.WithVerbena;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;

/** How much a connection holds, and how long it waits, against a scripted peer and on a clock that the tests move. */
class LimitsTest extends Listening {
    @Test
    void aWriterWithoutCreditsWaitsAfter256Kibibytes() throws IOException {
        RawPeer peer = connect();
        peer.buffers = 2;
        peer.send(peer.message(DATA, 1));
        SocketChannel socket = listener.accept();
        socket.read(ByteBuffer.allocate(1));
        socket.configureBlocking(false);
        ByteBuffer data = ByteBuffer.wrap(random(300_000));

        assertThat(socket.write(data)).isEqualTo(256 * 1024);
        assertThat(socket.write(data)).isZero();

        peer.buffers = 32;
        peer.send(peer.message(DATA, 0));
        peer.expect(RESIZE);
        ByteBuffer first = peer.expect(DATA);
        assertThat(first).isEqualTo(data.slice(0, first.remaining()));
        until(() -> socket.write(data) > 0);
    }

    @Test
    void aPeerThatOutrunsTheReceivesLosesThatConnectionAlone() throws IOException {
        RawPeer greedy = connect();
        SocketChannel socket = listener.accept();

        for (int count = 1; count <= 16; count++) {
            greedy.send(greedy.message(DATA, 8192));
        }
        until(() -> socket.socket().getInputStream().available() == 16 * 8192);
        greedy.send(greedy.message(DATA, 8192));

        testbed.until(() -> counter("resets") == 1);
        RawPeer modest = connect();
        modest.send(modest.message(DATA, 5));
        assertThat(listener.accept().read(ByteBuffer.allocate(9))).isEqualTo(5);
    }

    /** Only a fabric with too little private data has the greeting come after the connection. */
    @Test
    @WithVerbena(simulated = false, provider = "roce")
    void aPeerThatSendsNoGreetingIsDropped() throws IOException {
        Connection mute =
                owned.add(testbed.client().connect((InetSocketAddress) listener.getLocalAddress(), RawPeer.RAW));

        testbed.until(() -> now.addAndGet(1_000_000_000) > 0 && !mute.isConnected());

        assertThat(Duration.ofNanos(now.get())).isGreaterThan(Duration.ofMinutes(3));
        try (Sdp other = Sdp.on(testbed.client());
                SocketChannel polite = other.selectorProvider().openSocketChannel()) {
            polite.connect(listener.getLocalAddress());
            polite.write(ByteBuffer.allocate(5));
            assertThat(listener.accept().read(ByteBuffer.allocate(9))).isEqualTo(5);
        }
    }

    @Test
    void aConnectionHas392KibibytesAndOneMebibyteMoreHoweverMuchItsPeerAsksFor() throws IOException {
        RawPeer peer = connect();
        SocketChannel socket = listener.accept();
        assertThat(testbed.server().counters().get("regions.registered_bytes") >> 10)
                .isEqualTo(392);

        for (int count = 0; count < 2; count++) {
            peer.send(peer.message(RESIZE, 4).putInt(Integer.MAX_VALUE));
        }
        peer.send(peer.message(DATA, 1));

        assertThat(socket.read(ByteBuffer.allocate(9))).isOne();
        assertThat(testbed.server().counters().get("regions.registered_bytes") >> 10)
                .isEqualTo(392 + 1024);
    }

    @Test
    void aFlushRequestCosts384KibibytesOnceTheReceivesAreFullAndNoMoreAfterThat() throws IOException {
        RawPeer peer = connect();
        SocketChannel socket = listener.accept();
        peer.send(peer.message(RESIZE, 4).putInt(FLUSH_REQUEST));
        peer.awaitAcknowledgement();
        assertThat(testbed.server().counters().get("regions.registered_bytes") >> 10)
                .isEqualTo(392);

        for (int count = 0; count < 14; count++) {
            peer.send(peer.message(DATA, 8192));
        }
        peer.awaitAcknowledgement();
        peer.send(peer.message(RESIZE, 4).putInt(FLUSH_REQUEST));
        peer.awaitAcknowledgement();

        until(() -> testbed.server().counters().get("regions.registered_bytes") >> 10 == 392 + 384);
        assertThat(socket.read(ByteBuffer.allocate(200_000))).isEqualTo(14 * 8192);
    }

    /** The device keeps this deadline, so no test can move its clock. */
    @Test
    @Timeout(240)
    @EnabledIfSystemProperty(named = "test.heap", matches = ".+", disabledReason = "takes three minutes")
    void aConnectWithoutATimeoutEndsAfterThreeMinutes() throws IOException {
        try (ServerSocket mute = new ServerSocket(0, 1, testbed.serverAddress());
                Socket socket = sdp.socketFactory().createSocket()) {
            long before = Verbena.nanoTime();

            assertThatThrownBy(() -> socket.connect(mute.getLocalSocketAddress()))
                    .isInstanceOf(ConnectException.class)
                    .hasMessageContaining("timed out");

            assertThat(Duration.ofNanos(Verbena.nanoTime() - before)).isGreaterThanOrEqualTo(Duration.ofMinutes(3));
        }
    }
}
