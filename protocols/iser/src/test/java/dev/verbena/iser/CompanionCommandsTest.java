package dev.verbena.iser;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The commands that thin provisioning, mode pages and SBC-3 promise. */
class CompanionCommandsTest extends Served {
    private static final String PROTECT = "00000000 0a0a0010 08000000 ffff0000";
    private static final byte[] NOTHING = new byte[0];

    private static byte[] hex(String text) {
        return HexFormat.of().parseHex(text.replace(" ", ""));
    }

    private static String select(Raw raw, String list) throws IOException {
        return raw.run(0, 0xA0, hex(list).length, "1510 0000 %02x".formatted(hex(list).length), hex(list));
    }

    private static String write(Raw raw) throws IOException {
        return raw.run(0, 0xA0, 512, "2a00 00000000 00 0001", random(512));
    }

    @Test
    @EnabledOnOs(OS.LINUX)
    void aFilesHolesAreDeallocatedButNotWhatWasCutOff(@TempDir Path folder) throws IOException {
        try (RandomAccessFile file = new RandomAccessFile(folder.resolve("disk").toFile(), "rw")) {
            file.setLength(1L << 40);
            file.seek(2 * MIB);
            file.write(random(2 * MIB));
            disks = List.of(own(Disk.ofFile(folder.resolve("disk"), 512)));
            restart(IserServerOptions.defaults());
            Raw raw = overTcp().ready("");

            assertThat(raw.ask(0, 4096, "9e12 0000000000000001 00001000"))
                    .isEqualTo(hex("00000044 00000000"
                            + "0000000000000001 00000fff 01000000" + "0000000000001000 00001000 00000000"
                            + "0000000000002000 40000000 01000000" + "0000000040002000 3fffe000 01000000"));
            assertThat(raw.run(0, 0xC0, 24, "9e12 0000000080000000 00000018", NOTHING))
                    .isEqualTo("5/2100");
            file.setLength(MIB);
            assertThat(raw.run(0, 0xC0, 24, "9e12 0000000000001000 00000018", NOTHING))
                    .isEqualTo("3/1100");
        }
    }

    @Test
    void aCustomDiskIsMappedThroughout() throws IOException {
        assertThat(overTcp().ready("").ask(0, 64, "9e12 0000000000000010 00000040"))
                .isEqualTo(hex("00000014 00000000 0000000000000010 00013ff0 00000000"));
    }

    @Test
    void softwareWriteProtectionFlushesTellsTheOthersAndEndsAtAReset() throws IOException {
        Raw other = overTcp().loggedIn("other");
        other.attentions(0);
        Raw raw = overTcp().ready("");

        assertThat(select(raw, PROTECT)).isEqualTo("good");
        assertThat(disk.calls).containsExactly("flush");
        assertThat(write(raw)).isEqualTo("7/2702");
        assertThat(other.attentions(0)).containsExactly("6/2a01");
        assertThat(other.ask(0, 255, "1a08 0a00 ff")).isEqualTo(hex("0f009000 0a0a0010 08000000 ffff0000"));

        raw.send(raw.header(0x42, 0x85, 4)).receive().is(0x22, 4);
        raw.attentions(0);
        assertThat(write(raw)).isEqualTo("good");
    }

    @ParameterizedTest
    @CsvSource({
        "000000, 5/1a00",
        "00000008 00014000, 5/1a00",
        "00000008 00014000 00001000, 5/2600",
        "00000008 00014000 00000200 08120400 00000000 00000000 00000000 00000000, good",
        "00000000 08120000 00000000 00000000 00000000 00000000, 5/2600",
        "00000000 0a0a0410 08000000 ffff0000, 5/2600",
        PROTECT + " 0a, 5/1a00",
        PROTECT + " 1c00, 5/2600"
    })
    void nothingElseCanBeChangedAndAFaultyListChangesNothing(String list, String sense) throws IOException {
        Raw raw = overTcp().ready("");
        assertThat(select(raw, list)).isEqualTo(sense);
        assertThat(write(raw)).isEqualTo("good");
    }

    @ParameterizedTest
    @CsvSource({
        "0400, good",
        "0410, 5/2400",
        "0480, 5/2400",
        "1d04, good",
        "1d20, 5/2400",
        "1511, 5/2400",
        "9e13, 5/2400"
    })
    void onlyTheDefaultFormsAreThere(String descriptor, String sense) throws IOException {
        assertThat(overTcp().ready("").run(0, 0x80, 0, descriptor, NOTHING)).isEqualTo(sense);
    }

    @Test
    void theSelfTestReadsTheDisk() throws IOException {
        disk.beforeNext("read", () -> {
            throw new IOException("it is broken");
        });
        assertThat(overTcp().ready("").run(0, 0x80, 0, "1d04", NOTHING)).isEqualTo("4/3e03");
    }
}
