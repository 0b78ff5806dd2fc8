package dev.verbena.roce.ud;

import dev.verbena.Device;
import dev.verbena.Verbena;
import java.io.IOException;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/** Only Linux has more than one loopback address. */
@EnabledOnOs(OS.LINUX)
@ParameterizedClass
@ValueSource(strings = {"linux", "nio"})
class LoopbackDatagramTest extends DatagramTests {
    private final String sockets;
    private final DatagramSocket reserved;
    private final List<Device> devices = new ArrayList<>();

    LoopbackDatagramTest(String sockets) throws IOException {
        this.sockets = sockets;
        reserved = new DatagramSocket(0, InetAddress.ofLiteral("127.0.0.3"));
    }

    @Override
    InetAddress host(int number) {
        return InetAddress.ofLiteral("127.0.0." + number);
    }

    @Override
    Device open(InetAddress host) throws IOException {
        devices.add(Verbena.open(ROCE.withLocalAddress(host)
                .withSetting("soft.sockets", sockets)
                .withSetting("roce.port", String.valueOf(reserved.getLocalPort()))));
        return devices.getLast();
    }

    @AfterEach
    void closeDevices() {
        devices.forEach(Device::close);
        reserved.close();
    }
}
