package dev.verbena.common;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.StandardSocketOptions;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import jdk.net.ExtendedSocketOptions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

@EnabledOnOs({OS.LINUX, OS.MAC})
class TcpSocketsTest {
    @Test
    @EnabledOnOs(OS.LINUX)
    void aConnectionComesFromTheAddressThatIsGiven() throws IOException {
        InetAddress source = InetAddress.ofLiteral("127.0.0.5");
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.ofLiteral("127.0.0.1"));
                SocketChannel client = TcpSockets.open(Optional.of(source))) {
            assertThatIOException()
                    .isThrownBy(() -> TcpSockets.connect(
                            client, new InetSocketAddress(InetAddress.ofLiteral("::1"), 1), Duration.ofMinutes(1)))
                    .withMessageContaining("one is IPv4 and the other IPv6");
            TcpSockets.connect(client, (InetSocketAddress) server.getLocalSocketAddress(), Duration.ofMinutes(1));
            try (Socket accepted = server.accept()) {
                assertThat(accepted.getInetAddress()).isEqualTo(source);
            }
        }
        assertThatIOException()
                .isThrownBy(() -> TcpSockets.open(Optional.of(InetAddress.ofLiteral("203.0.113.9"))))
                .withMessageContaining("cannot connect from 203.0.113.9");
    }

    @Test
    void bothEndsProbeForLongerThanACutAndFindADeadPeerWithinTheSilenceLimit() throws IOException {
        CompletableFuture<SocketChannel> accepted = new CompletableFuture<>();
        try (TcpListener listener = new TcpListener(
                        new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), accepted::complete);
                SocketChannel client = TcpSockets.open()) {
            TcpSockets.connect(client, listener.address(), Duration.ofMinutes(1));
            try (SocketChannel server = accepted.join()) {
                for (SocketChannel end : List.of(client, server)) {
                    int idle = end.getOption(ExtendedSocketOptions.TCP_KEEPIDLE);
                    int interval = end.getOption(ExtendedSocketOptions.TCP_KEEPINTERVAL);
                    int probes = end.getOption(ExtendedSocketOptions.TCP_KEEPCOUNT);
                    assertThat(end.getOption(StandardSocketOptions.SO_KEEPALIVE))
                            .isTrue();
                    assertThat((probes - 1) * interval)
                            .as("from the first probe to the last")
                            .isGreaterThan(60);
                    assertThat(idle + probes * interval).isLessThanOrEqualTo(150);
                }
            }
        }
    }
}
