package dev.verbena.cli.nfs;

import static org.assertj.core.api.Assertions.assertThat;

import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A release that looked elsewhere would lose the locks of its clients. */
class DefaultStateDirectoryTest {
    @ParameterizedTest
    @CsvSource({"192.0.2.1, bb853ba5-53df-3e34-a871-f30bad124b71", "::1, 98c802c5-0101-31ba-8b06-32aa4e3c63a7"})
    void theNameFollowsFromTheExportAndTheAddresses(String address, String name) {
        assertThat(DefaultStateDirectory.nameOf(
                        Path.of("/srv/my data"), new InetSocketAddress(InetAddress.ofLiteral(address), 20049), 2049))
                .isEqualTo(name);
    }

    @Test
    void theRootFollowsTheEnvironment() {
        assertThat(DefaultStateDirectory.root(Map.of("HOME", "/h", "XDG_STATE_HOME", "/x")))
                .hasToString("/x/verbena/nfs");
        assertThat(DefaultStateDirectory.root(Map.of("HOME", "/h", "XDG_STATE_HOME", "relative")))
                .hasToString("/h/.local/state/verbena/nfs");
    }
}
