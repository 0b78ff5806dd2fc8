package dev.verbena.common;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import org.junit.jupiter.api.Test;

class AdmissionTest {
    @Test
    void trustsItsOwnUserWhileTheSocketIsOpen() throws IOException {
        try (ServerSocketChannel server =
                ServerSocketChannel.open().bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))) {
            SocketChannel client = SocketChannel.open(server.getLocalAddress());
            try (SocketChannel accepted = server.accept()) {
                assertThat(Admission.of(accepted, AllowList.THIS_MACHINE)).isEqualTo(new Admission.Trusted());
                client.setOption(StandardSocketOptions.SO_LINGER, 0).close();
                assertThat(Admission.of(accepted, AllowList.THIS_MACHINE)).isInstanceOf(Admission.UnknownOwner.class);
                assertThat(TcpSockets.isReset(accepted)).isTrue();
            }
        }
    }
}
