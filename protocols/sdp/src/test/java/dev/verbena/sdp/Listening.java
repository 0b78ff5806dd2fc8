package dev.verbena.sdp;

import dev.verbena.common.Closer;
import dev.verbena.testkit.Testbed;
import dev.verbena.testkit.WithVerbena;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.time.Duration;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;

/** The base of tests that have a listener for scripted peers. Those about time run in a simulation. */
@WithVerbena(simulated = false, provider = "iwarp")
abstract class Listening {
    static final int DISCONNECT = 0x02, ABORT = 0x03, SEND_SMALL = 0x04, READ_COMPLETE = 0x06, CANCEL = 0x08;
    static final int RESIZE = 0x0B, RESIZE_ACK = 0x0C, AVAILABLE = 0xFE, DATA = 0xFF;

    /** The size that a RESIZE asks for to have the rest of a ring taken. */
    static final int FLUSH_REQUEST = 16 + 256 * 1024;

    final Closer owned = new Closer();
    Testbed testbed;
    Sdp sdp;
    ServerSocketChannel listener;

    @BeforeEach
    final void listen(Testbed given) throws IOException {
        testbed = given;
        sdp = owned.add(Sdp.on(testbed.server()));
        listener = sdp.selectorProvider()
                .openServerSocketChannel()
                .bind(new InetSocketAddress(testbed.serverAddress(), 0));
    }

    @AfterEach
    final void close() {
        owned.close();
    }

    final RawPeer connect() throws IOException {
        return owned.add(new RawPeer(testbed.client(), listener.getLocalAddress(), RawPeer.hello()));
    }

    final void pass(Duration time) {
        testbed.simulation().runFor(time);
    }

    final long counter(String name) {
        return sdp.counters().get(name);
    }
}
