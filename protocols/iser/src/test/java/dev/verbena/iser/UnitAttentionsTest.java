package dev.verbena.iser;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Addresses;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What a new session learns of the time between it and the last. */
class UnitAttentionsTest extends Served {
    private static final String POWER_ON = "6/2900";
    private static final String NEXUS_LOSS = "6/2907";

    private Raw session(String initiator) throws IOException {
        return overTcp().loggedIn(initiator);
    }

    @Test
    void onlyAnInitiatorThatKnowsThisRunIsToldOfAMereNexusLoss() throws IOException {
        assertThat(session("one").attentions(0)).containsExactly(POWER_ON);

        Raw again = session("one");
        assertThat(again.attentions(0)).containsExactly(NEXUS_LOSS);
        assertThat(again.attentions(1)).containsExactly(POWER_ON);
        assertThat(session("other").attentions(0)).containsExactly(POWER_ON);

        restart(IserServerOptions.defaults());
        assertThat(session("one").attentions(0)).containsExactly(POWER_ON);
    }

    @ParameterizedTest
    @ValueSource(strings = {"iscsi-ls -s iscsi://$1", "qemu-img info iscsi://$1/$2/0"})
    void aStockClientsLoginCountsAsNoError(String command) throws IOException {
        Shell.assume("command -v iscsi-ls && qemu-img --help | grep -qw iscsi");
        Shell.run(command, Addresses.format(server.localAddress()), NAME);
        assertThat(counter("unit_attentions")).isPositive();
        assertThat(server.counters().keySet()).noneMatch(name -> name.startsWith("errors."));
    }

    @Test
    void aLoginCountsAsNoErrorAndAFailedCommandDoes() throws IOException {
        logIn(IserClientOptions.defaults()).disk(0);
        assertThat(counter("unit_attentions")).isOne();
        assertThat(server.counters().keySet()).noneMatch(name -> name.startsWith("errors."));

        Raw raw = session("one");
        raw.attentions(0);
        assertThat(raw.send(raw.command(0x80, 3, 0, "ff")).receive().sense()).isEqualTo("5/2000");
        assertThat(counter("errors.sense_key_5")).isOne();
        assertThat(counter("unit_attentions")).isEqualTo(2);
    }

    @Test
    void aLogoutIsNoLossOfANexus() throws IOException {
        Raw raw = session("one");
        raw.attentions(0);
        raw.send(raw.header(0x46, 0x80, 6)).receive().is(0x26, 6);
        assertThat(session("one").attentions(0)).containsExactly(POWER_ON);
    }

    @Test
    void aPowerOnIsRaisedAgainUntilItsResponseIsAcknowledged() throws IOException {
        session("one");
        for (int round = 0; round < 2; round++) {
            Raw raw = session("one");
            assertThat(raw.send(raw.command(0x80, 3, 0, "35")).receive().sense())
                    .isEqualTo(POWER_ON);
            assertThat(raw.send(raw.command(0x80, 4, 0, "35")).receive().sense())
                    .isEqualTo("good");
        }
    }

    @Test
    void inquiryLeavesItAndRequestSenseTakesItAndAResetDoesNotHideIt() throws IOException {
        Raw raw = session("one");
        raw.ask(0, 36, "1200 00 0024");
        assertThat(raw.ask(0, 18, "0300 0000 12")).startsWith(0x70, 0, 6).endsWith(0x29, 0, 0, 0, 0, 0);
        raw.send(raw.header(0x42, 0x86, 4)).receive().is(0x22, 4);

        assertThat(raw.attentions(0)).containsExactly("6/2903");
        assertThat(raw.attentions(1)).containsExactly(POWER_ON, "6/2903");
    }

    @Test
    void aLunWithAnotherDiskTakesNoWritesUntilTheInitiatorHasAskedWhatIsThere(@TempDir Path folder) throws IOException {
        Path file = Files.write(folder.resolve("new"), new byte[512]);
        disks = List.of(own(Disk.ofFile(file, 512)), second);
        restart(IserServerOptions.defaults());
        Raw reconnected = session("one");
        try (Logged logged = new Logged()) {
            assertThat(write(reconnected, 0)).isEqualTo("7/2706");
            assertThat(logged.lines)
                    .anyMatch(line -> line.matches("a write of .* at \\S+:\\d+ \\(tcp\\) is refused.*"));
        }
        assertThat(write(reconnected, 1)).isEqualTo("good");
        reconnected.attentions(0);
        reconnected.ask(0, 255, "1201 83 00ff");
        assertThat(write(reconnected, 0)).isEqualTo("7/2706");
        assertThat(write(session("one"), 0)).isEqualTo("7/2706");
        assertThat(file).hasBinaryContent(new byte[512]);

        for (String question : List.of("1200 00 00ff", "1201 83 00ff", "a000 00 000000 000000ff")) {
            String name = "asks" + question.substring(0, 4);
            Raw fresh = session(name);
            fresh.ask(0, 255, question);
            assertThat(write(fresh, 0)).isEqualTo("good");
            assertThat(write(session(name), 0)).isEqualTo("good");
        }
        Raw testing = session("tests");
        testing.attentions(0);
        assertThat(write(testing, 0)).isEqualTo("good");
        assertThat(write(session("one"), 0)).isEqualTo("7/2706");

        restart(IserServerOptions.defaults());
        assertThat(write(session("one"), 0)).isEqualTo("good");
    }

    private static String write(Raw raw, int lun) throws IOException {
        String sense;
        do {
            sense = raw.run(lun, 0xA0, 512, "2a00 00000000 00 0001", random(512));
        } while (sense.startsWith("6/"));
        return sense;
    }

    @Test
    void aLunThatHasAnotherDiskSaysSoToAHostThatHasNotScannedIt(@TempDir Path folder) throws IOException {
        Disk a = own(Disk.ofFile(Files.write(folder.resolve("a"), new byte[512]), 512));
        Disk b = own(Disk.ofFile(Files.write(folder.resolve("b"), new byte[512]), 512));
        disks = List.of(disk, second, a, b);
        restart(IserServerOptions.defaults());
        assertThat(session("one").attentions(2)).containsExactly(POWER_ON);
        byte[] identifiers = session("one").ask(2, 255, "1201 83 00ff");

        disks = List.of(disk, second, b, a);
        restart(IserServerOptions.defaults());
        Raw reconnected = session("one");
        assertThat(reconnected.attentions(0)).containsExactly(POWER_ON);
        assertThat(reconnected.attentions(2)).containsExactly(POWER_ON, "6/3f03", "6/3f0e");
        assertThat(session("one").attentions(2)).containsExactly(NEXUS_LOSS);

        Raw scanning = session("other");
        scanning.ask(0, 255, "a000 00 000000 000000ff");
        assertThat(scanning.ask(3, 255, "1201 83 00ff")).isEqualTo(identifiers);
        assertThat(scanning.attentions(3)).containsExactly(POWER_ON);

        disks = List.of(disk, second, a, b);
        restart(IserServerOptions.defaults());
        assertThat(session("one").attentions(2)).containsExactly(POWER_ON, "6/3f03", "6/3f0e");
    }
}
