package dev.verbena.roce.device;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Connection;
import dev.verbena.testkit.Pair;
import dev.verbena.testkit.WithVerbena;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.DatagramSocket;
import java.net.InetAddress;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;

/** Only Linux has more than one loopback address. */
@EnabledOnOs(OS.LINUX)
class ExtensionOnSocketsTest {
    private static final String PORT = "verbena.roce.port";

    private static DatagramSocket reserved;

    /** An annotation could only name a fixed port. */
    @BeforeAll
    static void pickPort() throws IOException {
        reserved = new DatagramSocket(0, InetAddress.ofLiteral("127.0.0.3"));
        System.setProperty(PORT, String.valueOf(reserved.getLocalPort()));
    }

    @AfterAll
    static void releasePort() {
        System.clearProperty(PORT);
        reserved.close();
    }

    @Test
    @WithVerbena(provider = "roce", simulated = false)
    void devicesGetAnAddressEach(Pair<Connection> pair) throws IOException {
        pair.client().send(MemorySegment.ofArray(new byte[8]));

        assertThat(pair.server().receive(MemorySegment.ofArray(new byte[8]))).isEqualTo(8);
        assertThat(pair.client().peer().address().getAddress().getHostAddress()).isEqualTo("127.0.0.2");
        assertThat(pair.server().peer().address().getAddress().getHostAddress()).isEqualTo("127.0.0.1");
    }
}
