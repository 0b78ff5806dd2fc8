package dev.verbena.cli;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What is refused before an interface is made. interop/run checks the rest, as root. */
class IpoibTest {
    @Test
    void aProviderWithoutDatagramsNamesOneWithThem() {
        assertThat(Run.verbena("ipoib --address 10.0.0.1/24").error(1))
                .contains("datagram queue pairs", "--provider roce");
    }

    @ParameterizedTest
    @CsvSource({
        "10.0.0.1, prefix",
        "10.0.0.1/24 --mode fast, datagram or connected",
        "10.0.0.1/24 --peer 127.0.0.2:1, without a port",
        "10.0.0.1/24 --network 64, 0 to 63",
        "10.0.0.1/24 --name a/b, name of an interface"
    })
    void aMistakeIsNamed(String arguments, String remedy) {
        assertThat(Run.verbena("ipoib --provider roce --bind 127.0.0.1 --address " + arguments)
                        .error(2))
                .contains(remedy);
    }
}
