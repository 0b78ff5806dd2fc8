package dev.verbena.iser;

import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.iser.scsi.DeferredWrites;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A write that is slow on the disk never lands on top of a later one. */
class WriteOrderTest extends Served {
    private static final String WRITE_FIRST = "2a00 00000000 00 0001";

    private static byte[] block(int value) {
        byte[] bytes = new byte[512];
        Arrays.fill(bytes, (byte) value);
        return bytes;
    }

    private Raw session(String initiator) throws IOException {
        Raw raw = overTcp().loggedIn(initiator);
        raw.attentions(0);
        raw.attentions(1);
        return raw;
    }

    private MemoryDisk.Gate holdAWrite(Raw raw) throws IOException {
        MemoryDisk.Gate gate = disk.holdNext("write");
        raw.send(raw.command(0xA0, 3, 512, WRITE_FIRST), block(1));
        gate.awaitCall();
        return gate;
    }

    /** Shows that the session's earlier commands have begun, and that a write elsewhere is not held up. */
    private static void writeElsewhere(Raw raw) throws IOException {
        raw.send(raw.command(0xA0, 9, 512, "2a00 00000001 00 0001"), block(9))
                .receive()
                .is(0x21, 9);
    }

    private void awaitAWaitingCommand() {
        until(() -> DeferredWrites.of(disk) > 0);
    }

    @ParameterizedTest
    @ValueSource(strings = {"aborted", "closed", "silent"})
    void aLaterWriteWaits(String fate) throws IOException {
        Raw old = session("old");
        MemoryDisk.Gate gate = holdAWrite(old);
        Raw next = fate.equals("aborted") ? old : session("new");
        switch (fate) {
            case "aborted" -> old.send(old.header(0x42, 0x81, 4).putInt(20, 3));
            case "closed" -> old.close();
            default -> {}
        }

        next.send(next.command(0xA0, 5, 512, WRITE_FIRST), block(2));
        writeElsewhere(next);
        awaitAWaitingCommand();
        gate.open();

        for (int answers = next.equals(old) ? 2 : 1; answers > 0; answers--) {
            next.receive();
        }
        assertThat(disk.calls).hasSize(3);
        assertThat(disk.at(0, 512)).isEqualTo(block(2));
    }

    @Test
    void aWriteThatIsAbortedWhileItWaitsNeverLands() throws IOException {
        Raw old = session("old");
        MemoryDisk.Gate gate = holdAWrite(old);
        Raw next = session("new");
        next.send(next.command(0xA0, 5, 512, WRITE_FIRST), block(2));
        next.send(next.header(0x42, 0x81, 6).putInt(20, 5)).receive().is(0x22, 6);
        gate.open();

        old.receive().is(0x21, 3);
        assertThat(disk.calls).containsExactly("write");
    }

    @Test
    void anOrderedCommandWaitsForTheAbortedWritesOfItsLunAlone() throws IOException {
        Raw old = session("old");
        MemoryDisk.Gate gate = holdAWrite(old);
        old.send(old.header(0x42, 0x81, 4).putInt(20, 3)).assertAnswersAPing();
        Raw next = session("new");

        next.send(next.command(0x82, 5, 0, "00"));
        assertThat(next.run(1, 0x82, 0, "00", new byte[0])).isEqualTo("good");
        awaitAWaitingCommand();
        gate.open();

        next.receive().is(0x21, 5);
        assertThat(disk.at(0, 512)).isEqualTo(block(1));
    }

    @Test
    void compareAndWriteIsAtomicWithinASessionToo() throws IOException {
        Raw raw = session("one");
        MemoryDisk.Gate gate = holdAWrite(raw);
        byte[] zerosThenTwos = new byte[1024];
        Arrays.fill(zerosThenTwos, 512, 1024, (byte) 2);
        raw.send(raw.command(0xA0, 5, 1024, "8900 0000000000000000 00000001"), zerosThenTwos);
        awaitAWaitingCommand();
        gate.open();

        assertThat(List.of(raw.receive().sense(), raw.receive().sense())).containsExactlyInAnyOrder("good", "e/1d00");
        assertThat(disk.at(0, 512)).isEqualTo(block(1));
    }
}
