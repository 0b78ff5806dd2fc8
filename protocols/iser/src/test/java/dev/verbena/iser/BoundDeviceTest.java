package dev.verbena.iser;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Verbena;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@EnabledOnOs(OS.LINUX)
class BoundDeviceTest {
    @ParameterizedTest
    @ValueSource(strings = {"iwarp", "roce"})
    void aWildcardMeansTheDevicesAddressOnTcpToo(String provider, @TempDir Path state) throws IOException {
        InetAddress bound = InetAddress.ofLiteral("127.0.0.1");
        IserServerOptions options = IserServerOptions.defaults()
                .withLocalAddress(new InetSocketAddress(InetAddress.ofLiteral("0.0.0.0"), 0))
                .withStateDirectory(state);
        try (Device device = Verbena.open(DeviceOptions.of(provider).withLocalAddress(bound));
                IserServer server = IserServer.start(device, Served.NAME, List.of(new HollowDisk()), options);
                Raw raw = Raw.overTcp(server.localAddress())) {
            assertThat(raw.logIn(0x87, Raw.NAMES).loginStatus()).isZero();
            assertThatThrownBy(() -> Raw.overTcp(new InetSocketAddress(
                            "127.0.0.2", server.localAddress().getPort())))
                    .isInstanceOf(ConnectException.class);
        }
    }
}
