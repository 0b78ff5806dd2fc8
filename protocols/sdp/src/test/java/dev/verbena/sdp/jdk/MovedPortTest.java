package dev.verbena.sdp.jdk;

import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.sdp.mapper.Confirmer;
import dev.verbena.sdp.stream.WaitMode;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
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
