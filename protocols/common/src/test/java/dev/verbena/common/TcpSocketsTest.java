package dev.verbena.common;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import jdk.net.ExtendedSocketOptions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

@EnabledOnOs({OS.LINUX, OS.MAC})
class TcpSocketsTest {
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
