package dev.verbena;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIndexOutOfBoundsException;

import java.util.Arrays;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RemoteRegionTest {
    private static final RemoteRegion REGION = new RemoteRegion(0xF102_0304_0506_0708L, 5L << 30, 0xCAFE_F00D);

    @Test
    void encodingIsBigEndianAndIgnoresPadding() {
        assertThat(REGION.toBytes()).asHexString().isEqualTo("F102030405060708" + "0000000140000000" + "CAFEF00D");
        assertThat(RemoteRegion.fromBytes(Arrays.copyOf(REGION.toBytes(), 56))).isEqualTo(REGION);
    }

    @Test
    void shortOrNegativeEncodingIsRefused() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> RemoteRegion.fromBytes(new byte[19]))
                .withMessage("a remote region takes 20 bytes, not 19");
        byte[] negative = REGION.toBytes();
        negative[8] = (byte) 0x80;
        assertThatIllegalArgumentException().isThrownBy(() -> RemoteRegion.fromBytes(negative));
    }

    @Test
    void sliceMayReachTheVeryEnd() {
        assertThat(REGION.slice(4L << 30, 1L << 30))
                .isEqualTo(new RemoteRegion(0xF102_0305_0506_0708L, 1L << 30, REGION.key()));
        assertThat(REGION.slice(REGION.length(), 0).length()).isZero();
    }

    @ParameterizedTest
    @CsvSource({"-1, 1", "0, -1", "5368709120, 1", "1, 9223372036854775807", "9223372036854775807, 1"})
    void sliceOutsideIsRefused(long offset, long length) {
        assertThatIndexOutOfBoundsException().isThrownBy(() -> REGION.slice(offset, length));
    }

    @Test
    void textLeavesOutTheKeyAndTheAddress() {
        assertThat(REGION).hasToString("remote region of 5368709120 bytes");
    }
}
