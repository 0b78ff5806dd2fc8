package dev.verbena.common;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.net.InetAddress;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class AllowListTest {
    private static final InetAddress LOCAL = InetAddress.ofLiteral("198.51.100.1");

    @ParameterizedTest
    @CsvSource({
        "192.0.2.0/24, 192.0.2.255, true",
        "192.0.2.0/24, 192.0.3.0, false",
        "192.0.2.77/25, 192.0.2.1, true",
        "192.0.2.7, 192.0.2.6, false",
        "' 192.0.2.7 ', 192.0.2.7, true",
        "0.0.0.0/0, 203.0.113.9, true",
        "0.0.0.0/0, 2001:db8::1, false",
        "[2001:DB8::]/64, 2001:db8::5, true",
        "2001:db8::/64, 2001:db8:0:1::5, false",
        "192.0.2.0/24, ::ffff:192.0.2.1, true",
        "192.0.2.7, 127.0.0.9, true",
        "192.0.2.7, 198.51.100.1, true"
    })
    void admitsItsNetworksAndThisMachine(String network, String peer, boolean admitted) {
        assertThat(AllowList.THIS_MACHINE.plus(network).admits(InetAddress.ofLiteral(peer), LOCAL))
                .isEqualTo(admitted);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"", "10.1", "10.0.0.0/33", "10.0.0.256", "010.0.0.1", "example.org", "::/129", "10.0.0.0/", "*"})
    void refusesWhatIsNotANetwork(String text) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> AllowList.THIS_MACHINE.plus(text))
                .withMessageContaining("192.0.2.0/24");
    }
}
