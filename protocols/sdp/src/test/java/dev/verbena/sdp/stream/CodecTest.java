package dev.verbena.sdp.stream;

import static org.assertj.core.api.Assertions.assertThat;

import java.net.InetAddress;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HexFormat;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import org.junit.jupiter.api.Test;

class CodecTest {
    private static final byte[] HELLO = new HelloHeader(64, 32_784, 0x1234)
            .toHello(InetAddress.ofLiteral("192.0.2.1"), InetAddress.ofLiteral("192.0.2.2"));

    @Test
    void aHelloHasOfedsLayout() {
        assertThat(HexFormat.of().formatHex(HELLO))
                .isEqualTo("00000040" + "0000005c" + "00".repeat(8) + "22400001" + "00008010".repeat(2) + "12340000"
                        + "00".repeat(12) + "c0000201" + "00".repeat(12) + "c0000202" + "00".repeat(28));
    }

    @Property(seed = "1")
    void aHeaderComesBackAsItWent(
            @ForAll @IntRange(max = 255) int kind,
            @ForAll char buffers,
            @ForAll int length,
            @ForAll int sequence,
            @ForAll int acknowledged)
            throws ProtocolException {
        Bsdh header = new Bsdh(kind, buffers, length, sequence, acknowledged);
        ByteBuffer bytes = ByteBuffer.allocate(3 + Bsdh.BYTES);
        header.encode(bytes, 3);
        assertThat(Bsdh.decode(bytes, 3, Bsdh.BYTES)).isEqualTo(header);
    }

    @Property(seed = "1")
    void aDamagedHelloIsRefusedOrUsable(
            @ForAll @IntRange(max = 31) int offset,
            @ForAll byte value,
            @ForAll @IntRange(min = 80, max = 200) int length) {
        byte[] bytes = Arrays.copyOf(HELLO, length);
        bytes[offset] = value;
        try {
            HelloHeader peerHello = HelloHeader.decode(bytes, Bsdh.HELLO);
            assertThat(peerHello.buffers()).isGreaterThanOrEqualTo(Credits.FOR_DATA);
            assertThat(peerHello.receiveSize()).isGreaterThan(2 * Bsdh.BYTES);
        } catch (ProtocolException refused) {
            assertThat(Arrays.equals(Arrays.copyOf(bytes, HELLO.length), HELLO) && length >= HELLO.length)
                    .isFalse();
        }
    }
}
