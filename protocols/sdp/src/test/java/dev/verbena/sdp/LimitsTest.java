package dev.verbena.sdp;

import static dev.verbena.sdp.Call.random;
import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.Acceptor;
import dev.verbena.Connection;
import dev.verbena.Listener;
import dev.verbena.testkit.WithVerbena;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.ConnectException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;

/** How much a connection holds, and how long it waits, against a scripted peer. */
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
            greedy.send(greedy.message(DATA, 512));
        }
        until(() -> socket.socket().getInputStream().available() == 16 * 512);
        greedy.send(greedy.message(DATA, 512));

        testbed.until(() -> counter("resets") == 1);
        RawPeer modest = connect();
        modest.send(modest.message(DATA, 5));
        assertThat(listener.accept().read(ByteBuffer.allocate(9))).isEqualTo(5);
    }

    /** Only a fabric with too little private data has the greeting come after the connection. */
    @Test
    @WithVerbena(provider = "roce")
    void aPeerThatSendsNoGreetingIsDropped() throws IOException {
        Connection mute =
                owned.add(testbed.client().connect((InetSocketAddress) listener.getLocalAddress(), RawPeer.RAW));

        pass(Duration.ofSeconds(179));
        assertThat(mute.isConnected()).isTrue();
        pass(Duration.ofSeconds(2));
        assertThat(mute.isConnected()).isFalse();

        try (Sdp other = Sdp.on(testbed.client());
                SocketChannel polite = other.selectorProvider().openSocketChannel()) {
            polite.connect(listener.getLocalAddress());
            polite.write(ByteBuffer.allocate(5));
            assertThat(listener.accept().read(ByteBuffer.allocate(9))).isEqualTo(5);
        }
    }

    @Test
    void aConnectionHas11KibibytesAndOneMebibyteMoreHoweverMuchItsPeerAsksFor() throws IOException {
        RawPeer peer = connect();
        SocketChannel socket = listener.accept();
        assertThat(registeredKibibytes()).isEqualTo(11);

        for (int count = 0; count < 2; count++) {
            peer.send(peer.message(RESIZE, 4).putInt(Integer.MAX_VALUE));
        }
        peer.send(peer.message(DATA, 1));

        assertThat(socket.read(ByteBuffer.allocate(9))).isOne();
        assertThat(registeredKibibytes()).isEqualTo(11 + 1024);
    }

    private long registeredKibibytes() {
        return testbed.server().counters().get("regions.registered_bytes") >> 10;
    }

    @Test
    void aFlushRequestCosts384KibibytesFromWhenTheReceivesAreFullUntilTheyAreRead() throws IOException {
        RawPeer peer = connect();
        SocketChannel socket = listener.accept();
        peer.send(peer.message(RESIZE, 4).putInt(FLUSH_REQUEST));
        peer.awaitAcknowledgement();
        assertThat(registeredKibibytes()).isEqualTo(11);

        for (int count = 0; count < 14; count++) {
            peer.send(peer.message(DATA, 512));
        }
        peer.awaitAcknowledgement();
        peer.send(peer.message(RESIZE, 4).putInt(FLUSH_REQUEST));
        peer.awaitAcknowledgement();

        until(() -> registeredKibibytes() == 11 + 384);
        assertThat(socket.read(ByteBuffer.allocate(200_000))).isEqualTo(14 * 512);
        until(() -> counter("buffer_bytes") == 0);
    }

    @Test
    @WithVerbena(provider = "roce")
    void aPeerThatSendsNoGreetingKeepsNoOtherFromBeingAccepted() throws IOException {
        owned.add(testbed.client().connect((InetSocketAddress) listener.getLocalAddress(), RawPeer.RAW));
        Sdp other = owned.add(Sdp.on(testbed.client()));
        other.selectorProvider().openSocketChannel().connect(listener.getLocalAddress());

        listener.socket().setSoTimeout(250);
        assertThat(listener.socket().accept().isConnected()).isTrue();
    }

    @Test
    @WithVerbena(provider = "roce")
    void aHandshakeThatEndsLateIsStillAcceptedFirst() throws IOException {
        Connection first =
                owned.add(testbed.client().connect((InetSocketAddress) listener.getLocalAddress(), RawPeer.RAW));
        SocketChannel second =
                owned.add(Sdp.on(testbed.client())).selectorProvider().openSocketChannel();
        second.connect(listener.getLocalAddress());
        pass(Duration.ofMillis(100));
        first.send(MemorySegment.ofBuffer(RawPeer.hello()));

        assertThat(listener.accept().getRemoteAddress()).isNotEqualTo(second.getLocalAddress());
        assertThat(listener.accept().getRemoteAddress()).isEqualTo(second.getLocalAddress());
    }

    @Test
    void aRequestOnWhichTheAdmissionTestThrowsIsRejected() throws IOException {
        AtomicBoolean isBroken = new AtomicBoolean(true);
        Sdp picky = owned.add(Sdp.on(testbed.server(), _ -> {
            if (isBroken.getAndSet(false)) {
                throw new IllegalStateException("a bug in the program");
            }
            return true;
        }));
        listener = picky.selectorProvider()
                .openServerSocketChannel()
                .bind(new InetSocketAddress(testbed.serverAddress(), 0));

        assertThatThrownBy(this::connect).hasMessageContaining("does not admit this peer");
        assertThat(picky.counters()).containsEntry("connections_refused", 1L);

        RawPeer next = connect();
        next.send(next.message(DATA, 5));
        assertThat(listener.accept().read(ByteBuffer.allocate(9))).isEqualTo(5);
    }

    /** An adapter listens like that. */
    @Test
    @WithVerbena(provider = "roce")
    void aPeerWithoutTheServiceIdIsGreetedInMessages() throws Exception {
        Listener plain = owned.add(testbed.client().listen(new InetSocketAddress("192.0.2.1", 7000), RawPeer.RAW));
        Future<Socket> connect =
                testbed.start("connect", () -> sdp.socketFactory().createSocket("192.0.2.1", 7000));
        Connection peer = plain.accept();
        owned.add(peer::abort);
        MemorySegment message = MemorySegment.ofArray(new byte[200]);
        assertThat(peer.receive(message)).isEqualTo(92);
        peer.send(MemorySegment.ofBuffer(ByteBuffer.allocate(196)
                .putInt(0, 0x01 << 24 | 16)
                .putInt(4, 196)
                .putInt(16, 0x22000001)
                .putInt(20, 8208)));

        connect.get().getOutputStream().write(7);

        assertThat(peer.receive(message)).isEqualTo(17);
    }

    @Test
    @WithVerbena(provider = "iwarp")
    void aConnectWithoutATimeoutEndsAfterThreeMinutes() throws IOException {
        try (Acceptor mute = testbed.client().connectionManager().listen(new InetSocketAddress("192.0.2.1", 0));
                Socket socket = sdp.socketFactory().createSocket()) {
            testbed.partition();
            assertThatThrownBy(() -> socket.connect(mute.localAddress()))
                    .isInstanceOf(ConnectException.class)
                    .hasMessageContaining("timed out");

            assertThat(testbed.simulation().elapsed()).isBetween(Duration.ofSeconds(180), Duration.ofSeconds(181));
        }
    }
}
