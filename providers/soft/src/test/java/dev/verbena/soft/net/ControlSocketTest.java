package dev.verbena.soft.net;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.net.BindException;
import java.net.DatagramPacket;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.PortUnreachableException;
import java.util.ArrayDeque;
import java.util.Queue;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

@EnabledOnOs(OS.LINUX)
@ParameterizedClass
@EnumSource(names = {"NIO", "LINUX"})
@Timeout(60)
class ControlSocketTest implements ControlSocket.Handler {
    private static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();

    private final SocketNetwork network;
    private final Queue<Object> heard = new ArrayDeque<>();

    ControlSocketTest(SocketNetwork.Kind kind) throws IOException {
        network = (SocketNetwork) SocketNetwork.open(kind);
    }

    @AfterEach
    void closeNetwork() {
        network.close();
    }

    @Test
    void aDatagramArrivesWithItsSenderAndALongOneIsCut() throws Exception {
        ControlSocket one = network.openControlSocket(at(0), null, this);
        ControlSocket other = network.openControlSocket(at(0), null, this);
        one.send(at(other.localPort()), new byte[] {1, 2, 3});
        assertThat(next()).isEqualTo(at(one.localPort()));
        assertThat(next()).isEqualTo(new byte[] {1, 2, 3});

        try (DatagramSocket plain = new DatagramSocket(at(0))) {
            plain.send(new DatagramPacket(new byte[1000], 1000, at(one.localPort())));
            assertThat(next()).isEqualTo(plain.getLocalSocketAddress());
            assertThat(next()).isEqualTo(new byte[ControlSocket.MAX_BYTES]);
        }
    }

    @Test
    void aConnectedSocketHearsThatThePortIsClosed() throws Exception {
        // A socket that is connected elsewhere keeps the port from others, and takes nothing.
        try (DatagramSocket deaf = new DatagramSocket(at(0))) {
            InetSocketAddress closed = at(deaf.getLocalPort());
            deaf.connect(closed);
            network.openControlSocket(at(0), closed, this).send(closed, new byte[1]);
            assertThat(next()).isInstanceOf(PortUnreachableException.class);
        }
    }

    @Test
    void aKnownPortIsSharedWithControlSocketsButNotTakenFromOthers() throws Exception {
        InetSocketAddress known;
        try (DatagramSocket daemon = new DatagramSocket(at(0))) {
            known = at(daemon.getLocalPort());
            assertThatThrownBy(() -> network.openControlSocket(known, null, this))
                    .isInstanceOf(BindException.class);
        }
        ControlSocket first = network.openControlSocket(known, null, this);
        ControlSocket second = network.openControlSocket(known, null, this);
        first.close();
        second.send(known, new byte[1]);
        assertThat(next()).isEqualTo(known);
        second.close();
        new DatagramSocket(known).close();
    }

    private static InetSocketAddress at(int port) {
        return new InetSocketAddress(LOOPBACK, port);
    }

    private Object next() throws IOException, InterruptedException {
        while (heard.isEmpty()) {
            if (Thread.interrupted()) {
                throw new InterruptedException();
            }
            network.await(100);
            network.dispatch();
        }
        return heard.remove();
    }

    @Override
    public void onDatagram(InetSocketAddress from, byte[] datagram) {
        heard.add(from);
        heard.add(datagram);
    }

    @Override
    public void onError(IOException error) {
        heard.add(error);
    }
}
