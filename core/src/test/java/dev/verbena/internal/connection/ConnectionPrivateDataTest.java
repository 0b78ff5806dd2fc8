package dev.verbena.internal.connection;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.RemoteRegion;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ConnectionPrivateDataTest {
    private static final String WIRE = "5652424e" + "02" + "02" + "1000" + "40000000" + "ab00";

    @Test
    void layoutIsFixed() {
        assertThat(new ConnectionPrivateData(4096, 1 << 30, new byte[] {(byte) 0xAB, 0}, null).encode())
                .asHexString()
                .isEqualToIgnoringCase(WIRE);
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, 182})
    void paddingIsNotTakenForTheUsersData(int zeros) {
        ConnectionPrivateData greeting =
                ConnectionPrivateData.decode(HexFormat.of().parseHex(WIRE + "00".repeat(zeros)));

        assertThat(greeting.receives()).isEqualTo(4096);
        assertThat(greeting.receiveSize()).isEqualTo(1 << 30);
        assertThat(greeting.userData()).containsExactly(0xAB, 0);
        assertThat(greeting.fenceByte()).isNull();
    }

    @Test
    void userDataMayBeLongerThanASignedByteCounts() {
        byte[] data = new byte[239];
        new SplittableRandom(1).nextBytes(data);

        assertThat(ConnectionPrivateData.decode(new ConnectionPrivateData(1, 1, data, null).encode())
                        .userData())
                .isEqualTo(data);
    }

    @Test
    void everyTruncationIsRefused() {
        byte[] whole = HexFormat.of().parseHex(WIRE);
        for (int length = 0; length < whole.length; length++) {
            assertThat(ConnectionPrivateData.decode(Arrays.copyOf(whole, length)))
                    .isNull();
        }
    }

    @ParameterizedTest(name = "{0}")
    @CsvSource({
        "another magic, 5652424f 02 00 0010 00001000",
        "another version, 5652424e 01 00 0010 00001000",
        "no receives, 5652424e 02 00 0000 00001000",
        "a size of zero, 5652424e 02 00 0010 00000000",
        "a negative size, 5652424e 02 00 0010 80000000"
    })
    void invalidGreetingIsRefused(String flaw, String hex) {
        assertThat(ConnectionPrivateData.decode(HexFormat.of().parseHex(hex.replace(" ", ""))))
                .as(flaw)
                .isNull();
    }

    @Test
    void landmarkFollowsTheUsersData() {
        RemoteRegion fenceByte = new RemoteRegion(0x1122334455667788L, 1, 0xCAFE0001);
        byte[] wire = new ConnectionPrivateData(4096, 1 << 30, new byte[] {(byte) 0xAB, 0}, fenceByte).encode();

        assertThat(wire).asHexString().isEqualToIgnoringCase(WIRE + "cafe0001" + "1122334455667788");
        assertThat(ConnectionPrivateData.decode(wire).fenceByte()).isEqualTo(fenceByte);
    }
}
