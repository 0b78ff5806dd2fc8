package dev.verbena;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.net.InetSocketAddress;
import java.util.HexFormat;
import java.util.List;
import java.util.function.Function;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class FailureTest {
    @ParameterizedTest
    @CsvSource({
        "'', ''",
        "0000, ''",
        "6e6f207e, ': \"no ~\"'",
        "6e6f0000, ': \"no\"'",
        "6e0a6f, ' with private data 6e0a6f'",
        "1b5b324a, ' with private data 1b5b324a'",
        "6e006f00, ' with private data 6e006f'",
        "7f, ' with private data 7f'",
        "c3a9, ' with private data c3a9'"
    })
    void rejectionQuotesOnlyPrintableText(String hex, String ending) {
        byte[] data = HexFormat.of().parseHex(hex);

        Failure failure = Failure.rejected(data);

        assertThat(failure.reason()).isEqualTo(Reason.REJECTED);
        assertThat(failure.message()).isEqualTo("the peer rejected the connection" + ending);
        assertThat(failure.privateData()).isEqualTo(data);
    }

    @Test
    void privateDataCannotBeChangedFromOutside() {
        byte[] data = {1};
        Failure failure = Failure.rejected(data);

        data[0] = 2;
        failure.privateData()[0] = 3;

        assertThat(failure.privateData()).containsExactly(1);
    }

    @Test
    void exceptionNamesTheOperationAndKeepsTheFailure() {
        Failure failure = Failure.rejected("busy".getBytes(UTF_8));

        RdmaException exception = new RdmaException("connect to [::1]:7", failure);

        assertThat(exception).hasMessage("cannot connect to [::1]:7: the peer rejected the connection: \"busy\"");
        assertThat(exception.failure()).isSameAs(failure);
    }

    @Test
    void whatAPeerSaidComparesByItsBytes() {
        InetSocketAddress address = new InetSocketAddress(7);
        List<Function<byte[], Object>> kinds = List.of(
                Failure::rejected,
                said -> new PeerInfo(address, address, said, 1, 2),
                said -> new DatagramService(address, 1, 2, said));

        assertThat(kinds)
                .allSatisfy(kind -> assertThat(kind.apply(new byte[] {1}))
                        .isEqualTo(kind.apply(new byte[] {1}))
                        .hasSameHashCodeAs(kind.apply(new byte[] {1}))
                        .isNotEqualTo(kind.apply(new byte[] {1, 0})));
    }
}
