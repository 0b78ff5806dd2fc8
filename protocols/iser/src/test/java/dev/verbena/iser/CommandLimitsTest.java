package dev.verbena.iser;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.Region;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The largest command of each kind runs, and the next gets a sense and touches nothing. */
@SuppressWarnings("ByteBufferBackingArray") // Each buffer is a whole array.
class CommandLimitsTest extends Served {
    private final HollowDisk hollow = new HollowDisk();

    CommandLimitsTest() {
        super(512);
        disks = List.of(hollow);
    }

    private static String senseOf(Raw raw, int flags, int expected, String descriptor, byte[] data) throws IOException {
        return raw.send(raw.command(flags, 3, expected, descriptor), data)
                .receive()
                .sense();
    }

    @ParameterizedTest
    @CsvSource({"0xC0, 28", "0xA0, 2a", "0x80, 2f", "0xA0, 2e"})
    void oneBlockAboveAMebibyteIsRefused(int flags, String opcode) throws IOException {
        Raw raw = overTcp().ready("");

        assertThat(senseOf(raw, flags, flags == 0x80 ? 0 : MIB + 512, opcode + "00 00000000 00 0801", new byte[0]))
                .isEqualTo("5/2400");

        assertThat(hollow.written).hasValue(0);
        assertThat(senseOf(raw, 0x80, 0, "2f00 00000000 00 0800", new byte[0])).isEqualTo("good");
    }

    @Test
    void theClientRefusesOneBlockAboveAMebibyte() throws IOException {
        IserClient client = logIn(IserClientOptions.defaults());
        RemoteDisk remote = client.disk(0);
        Region memory = client.allocate(2 * MIB);

        assertThatThrownBy(() -> remote.startWrite(0, memory, 0, MIB + 512).join())
                .hasMessage("one command moves up to 1048576 bytes, not 1049088");

        remote.startWrite(0, memory, 0, MIB).join();
        assertThat(hollow.written).hasValue(MIB);
    }

    @Test
    void writeSameTakes65535Blocks() throws IOException {
        Raw raw = overTcp().ready("");

        assertThat(senseOf(raw, 0xA0, 512, "9300 0000000000000000 00010000", random(512)))
                .isEqualTo("5/2400");
        assertThat(senseOf(raw, 0xA0, 512, "9300 0000000000000000 0000ffff", random(512)))
                .isEqualTo("good");

        assertThat(hollow.written).hasValue(65_535 * 512);
    }

    @Test
    void unmapTakes512MebibytesIn256Ranges() throws IOException {
        Raw raw = overTcp().ready("");

        assertThat(unmap(raw, 257, 1, 1)).isEqualTo("5/2600");
        assertThat(unmap(raw, 256, 4096, 4097)).isEqualTo("5/2600");
        assertThat(unmap(raw, 256, 4096, 4096)).isEqualTo("good");

        assertThat(hollow.discarded).hasValue(512 * MIB);
    }

    private static String unmap(Raw raw, int ranges, int blocks, int blocksOfTheLast) throws IOException {
        ByteBuffer list = ByteBuffer.allocate(8 + 16 * ranges);
        list.putChar((char) (6 + 16 * ranges)).putChar((char) (16 * ranges)).putInt(0);
        for (int range = 1; range <= ranges; range++) {
            list.putLong((long) range * blocks)
                    .putInt(range < ranges ? blocks : blocksOfTheLast)
                    .putInt(0);
        }
        return senseOf(raw, 0xA0, list.capacity(), "4200 00000000 00 %04x".formatted(list.capacity()), list.array());
    }

    @ParameterizedTest
    @CsvSource({"false, 65536", "true, 16384"})
    void unsolicitedDataEndsWhereTheLoginSays(boolean rdma, int most) throws IOException {
        Raw raw = (rdma ? overRdma() : overTcp()).ready("InitialR2T=No FirstBurstLength=262144");

        assertThat(writeUnasked(raw, most + 512)).isEqualTo("b/0c0c");
        assertThat(writeUnasked(raw, most)).isEqualTo("good");

        assertThat(hollow.written).hasValue(most);
    }

    private static String writeUnasked(Raw raw, int length) throws IOException {
        raw.send(raw.command(0x20, 3, length, "2a00 00000000 00 %04x".formatted(length / 512)));
        for (int at = 0; at < length; at += 8192) {
            raw.send(raw.dataOut(at + 8192 >= length, 3, -1, at / 8192, at), new byte[Math.min(8192, length - at)]);
        }
        return raw.receive().sense();
    }
}
