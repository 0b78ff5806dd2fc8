package dev.verbena.sdp.jdk;

import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.common.Closer;
import dev.verbena.sdp.mapper.Confirmer;
import dev.verbena.sdp.mapper.PortMapper;
import dev.verbena.sdp.mapper.PortMapping;
import dev.verbena.sdp.mapper.Probes;
import dev.verbena.sdp.stream.WaitMode;
import java.io.DataOutputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.channels.spi.SelectorProvider;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

/** The queue of a moved port, over a scripted TCP listener. */
class MovedPortTest {
    @Test
    void aFailureToAcceptIsReportedOnlyWhileItLasts() throws IOException {
        FailingPort tcp = new FailingPort(new ServerSocket());
        MovedPort port = new MovedPort(tcp.bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0), null);
        try (Socket client = new Socket()) {
            port.serveTcp(tcp, new Confirmer(), () -> {});
            assertThatThrownBy(() -> port.accept(WaitMode.ON_A_CHANNEL)).hasMessage("Too many open files");
            int heard = tcp.failures.get();
            until(() -> tcp.failures.get() > heard + 1);

            tcp.fails = false;
            client.connect(port.address);
            until(() -> port.queued() > 0);

            MovedPort.Arrival arrival = port.accept(WaitMode.NEVER);
            assertThat(arrival).isInstanceOf(MovedPort.Arrival.ByTcp.class);
            MovedPort.reset(arrival);
            assertThat(port.accept(WaitMode.NEVER)).isNull();
        } finally {
            port.close();
        }
    }

    @Test
    void aConfirmationBehindPlainClientsIsKeptFromAProgramThatAcceptsLate() throws IOException {
        InetAddress host = InetAddress.ofLiteral("127.0.0.1");
        int plainClients = 20;
        try (Closer owned = new Closer()) {
            FailingPort tcp = new FailingPort(new ServerSocket());
            tcp.fails = false;
            MovedPort port = new MovedPort(tcp.bind(new InetSocketAddress(host, 0), 0), null);
            owned.add(port::close);
            Confirmer confirmer = new Confirmer();
            PortMapping mapping = new PortMapping(port.address.getPort(), true, 0, port.address, true);
            owned.add(new PortMapper(SelectorProvider.provider(), port.address, mapping, confirmer)::close);
            port.serveTcp(tcp, confirmer, () -> {});
            Socket probe = owned.add(new Socket());
            Probes.bind(probe, host);
            probe.setSoTimeout(10_000);
            Socket asker = owned.add(new Socket());
            asker.connect(PortMapping.mappersOf(port.address).getFirst());
            byte[] answer = asker.getInputStream().readNBytes(28);
            DataOutputStream announcement = new DataOutputStream(asker.getOutputStream());
            announcement.write(4);
            announcement.write(host.getAddress());
            announcement.writeShort(probe.getLocalPort());
            assertThat(asker.getInputStream().read()).isOne();

            for (int count = 0; count < plainClients; count++) {
                owned.add(new Socket(host, port.address.getPort()));
            }
            probe.connect(port.address);
            probe.shutdownOutput();

            assertThat(probe.getInputStream().readNBytes(answer.length)).isEqualTo(answer);
            assertThat(port.queued()).isEqualTo(plainClients);
        }
    }

    private static final class FailingPort extends TcpPort {
        final AtomicInteger failures = new AtomicInteger();
        volatile boolean fails = true;
        private final ServerSocket socket;

        FailingPort(ServerSocket socket) {
            super(socket);
            this.socket = socket;
        }

        @Override
        public InetSocketAddress bind(InetSocketAddress local, int backlog) throws IOException {
            socket.bind(local, backlog);
            return (InetSocketAddress) socket.getLocalSocketAddress();
        }

        @Override
        public void takeOver() {}

        @Override
        public Socket accept() throws IOException {
            if (fails) {
                failures.incrementAndGet();
                throw new IOException("Too many open files");
            }
            return socket.accept();
        }
    }
}
