package dev.verbena.sdp;

import static dev.verbena.sdp.Call.random;
import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Connection;
import dev.verbena.common.Closer;
import dev.verbena.testkit.Testbed;
import dev.verbena.testkit.WithVerbena;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** How much a connection holds, and how long it waits, against a scripted peer and on a clock that the tests move. */
@WithVerbena(simulated = false, provider = "iwarp")
class LimitsTest {
    private static final int RESIZE = 0x0B, DATA = 0xFF;

    private final AtomicLong now = new AtomicLong();
    private final Closer owned = new Closer();
    private Testbed testbed;
    private Sdp sdp;
    private ServerSocketChannel listener;

    @BeforeEach
    void listen(Testbed given) throws IOException {
        testbed = given;
        sdp = owned.add(new Sdp(testbed.server(), now::get));
        listener = sdp.selectorProvider()
                .openServerSocketChannel()
                .bind(new InetSocketAddress(testbed.serverAddress(), 0));
    }

    @AfterEach
    void close() {
        owned.close();
    }

    private RawPeer connect() throws IOException {
        return owned.add(new RawPeer(testbed.client(), listener.getLocalAddress(), RawPeer.hello()));
    }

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

        testbed.until(() -> sdp.counters().get("resets") == 1);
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

        testbed.until(() -> now.addAndGet(100_000_000) > 0 && !mute.isConnected());

        assertThat(Duration.ofNanos(now.get())).isGreaterThan(Duration.ofSeconds(10));
        try (Sdp other = Sdp.on(testbed.client());
                SocketChannel polite = other.selectorProvider().openSocketChannel()) {
            polite.connect(listener.getLocalAddress());
            polite.write(ByteBuffer.allocate(5));
            assertThat(listener.accept().read(ByteBuffer.allocate(9))).isEqualTo(5);
        }
    }
}
