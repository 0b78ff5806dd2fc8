package dev.verbena;

import static org.assertj.core.api.Assertions.assertThat;

import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class AddressesTest {
    @ParameterizedTest
    @CsvSource({
        "192.0.2.1, 192.0.2.1:7471",
        "0:0:0:0:0:0:0:0, [::]:7471",
        "0:0:0:0:0:0:0:1, [::1]:7471",
        "2001:DB8:0:0:0:0:0:0, [2001:db8::]:7471",
        "2001:0db8:0:0:0:0:2:0001, [2001:db8::2:1]:7471",
        // RFC 5952, 4.2.2 and 4.2.3: never one group alone; the longest run; the first of two equal runs.
        "2001:db8:0:1:1:1:1:1, [2001:db8:0:1:1:1:1:1]:7471",
        "2001:0:0:1:0:0:0:1, [2001:0:0:1::1]:7471",
        "2001:db8:0:0:1:0:0:1, [2001:db8::1:0:0:1]:7471",
        "2001:db8:10:0:100:1:1:1, [2001:db8:10:0:100:1:1:1]:7471",
        "fe80:0:0:0:0:0:0:1%3, [fe80::1%3]:7471"
    })
    void addressIsWrittenInItsShortForm(String literal, String expected) {
        assertThat(Addresses.format(new InetSocketAddress(InetAddress.ofLiteral(literal), 7471)))
                .isEqualTo(expected);
    }

    @Test
    void everyPatternOfZeroGroupsReadsBackAsTheSameAddress() throws UnknownHostException {
        for (int pattern = 0; pattern < 256; pattern++) {
            ByteBuffer bytes = ByteBuffer.allocate(16);
            for (int group = 0; group < 8; group++) {
                bytes.putShort((short) (((pattern >> group) & 1) * 0x100));
            }
            InetAddress address = InetAddress.getByAddress(bytes.array());

            assertThat(InetAddress.ofLiteral(Addresses.format(address))).isEqualTo(address);
        }
    }

    @Test
    void nameIsShownOnlyIfThereIsNoAddress() throws UnknownHostException {
        InetAddress named = InetAddress.getByAddress("peer.invalid", new byte[] {127, 0, 0, 1});

        assertThat(Addresses.format(new InetSocketAddress(named, 1))).isEqualTo("127.0.0.1:1");
        assertThat(Addresses.format(InetSocketAddress.createUnresolved("peer.invalid", 1)))
                .isEqualTo("peer.invalid:1");
    }
}
