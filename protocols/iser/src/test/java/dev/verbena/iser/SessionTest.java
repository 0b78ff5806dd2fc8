package dev.verbena.iser;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Access;
import dev.verbena.Grant;
import dev.verbena.Region;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@SuppressWarnings("ByteBufferBackingArray") // Each buffer is a whole array.
class SessionTest extends Served {
    private static final String UNSOLICITED =
            "InitialR2T=No FirstBurstLength=1024 MaxBurstLength=1024 MaxRecvDataSegmentLength=768";
    private static final String WRITE_ONE = "2a00 00000000 00 0001";
    private static final String WRITE_FIVE = "2a00 00000000 00 0005";
    private static final byte[] DATA = random(2560);

    private static byte[] part(int from, int to) {
        return Arrays.copyOfRange(DATA, from, to);
    }

    @Test
    void onTcpDataComesImmediateUnsolicitedAndInBurstsAndGoesBackInSequences() throws IOException {
        Raw raw = overTcp().ready(UNSOLICITED);
        raw.send(raw.command(0x20, 3, 2560, WRITE_FIVE), part(0, 500))
                .send(raw.dataOut(true, 3, -1, 0, 500), part(500, 1024));
        for (int burst = 0; burst < 2; burst++) {
            int from = 1024 * (burst + 1);
            Raw.Reply request = raw.receive().is(0x31, 3);
            assertThat(List.of(request.word(36), request.word(40), request.word(44)))
                    .containsExactly(burst, from, Math.min(1024, 2560 - from));
            raw.send(raw.dataOut(true, 3, request.word(20), 0, from), part(from, from + request.word(44)));
        }
        assertThat(raw.receive().sense()).isEqualTo("good");
        assertThat(disk.at(0, 2560)).isEqualTo(DATA);

        raw.send(raw.command(0xC0, 4, 1500, "2800 00000000 00 0005"));
        for (List<Integer> piece : List.of(List.of(0, 768, 0), List.of(768, 1024, 0x80), List.of(1024, 1500, 0x80))) {
            Raw.Reply data = raw.receive().is(0x25, 4);
            assertThat(List.of(data.word(40), data.at(1))).containsExactly(piece.get(0), piece.get(2));
            assertThat(data.data()).isEqualTo(part(piece.get(0), piece.get(1)));
        }
        Raw.Reply response = raw.receive().is(0x21, 4);
        assertThat(List.of(response.at(1), response.word(36), response.word(44)))
                .containsExactly(0x84, 3, 1060);
    }

    @ParameterizedTest
    @CsvSource({"'', 1024", "TaggedBufferForSolicitedDataOnly=No, 0"})
    void onIserTheRestIsReadFromWhereTheInitiatorMeans(String key, int skipped) throws IOException {
        Raw raw = overRdma().ready(UNSOLICITED + ' ' + key);
        Region memory = own(raw.connection.allocate(2560));
        memory.segment().copyFrom(MemorySegment.ofArray(DATA));
        Grant grant = raw.connection.share(memory, Access.REMOTE_READ);
        raw.iser
                .put(0, (byte) 0x18)
                .putInt(4, grant.remote().key())
                .putLong(8, grant.remote().address() + skipped);
        raw.send(raw.command(0x20, 3, 2560, WRITE_FIVE), part(0, 512))
                .send(raw.dataOut(true, 3, -1, 0, 512), part(512, 1024));
        assertThat(raw.receive().sense()).isEqualTo("good");
        assertThat(disk.at(0, 2560)).isEqualTo(DATA);
        assertThat(grant.isValid()).isFalse();

        assertThat(raw.send(raw.command(0xA0, 4, 2560, WRITE_FIVE)).receive().sense())
                .isEqualTo("5/0e03");
        assertThat(raw.send(raw.command(0xC0, 5, 512, "2800 00000000 00 0001"))
                        .receive()
                        .sense())
                .isEqualTo("5/0e03");
    }

    @ParameterizedTest
    @CsvSource({"-1, 1, 0, 512, b/4705", "-1, 0, 4, 512, b/4705", "9, 0, 0, 512, b/0c0c", "-1, 0, 0, 1028, b/0c0c"})
    void dataOutOfPlaceNeverReachesTheDisk(int transferTag, int number, int offset, int length, String sense)
            throws IOException {
        Raw raw = overTcp().ready(UNSOLICITED);
        raw.send(raw.command(0x20, 3, 2560, WRITE_FIVE))
                .send(raw.dataOut(true, 3, transferTag, number, offset), part(0, length));
        assertThat(raw.receive().sense()).isEqualTo(sense);
        assertThat(disk.calls).isEmpty();
    }

    @ParameterizedTest
    @CsvSource({
        "2a00 00014000 00 0001, 5/2100",
        "8a00 ffffffffffffffff 00000001, 5/2100",
        "2a20 00000000 00 0001, 5/2400",
        "2a00 00000000 00 0801, 5/2400",
        "2a00 00000000 00 0001 04, 5/2400",
        "ff, 5/2000",
        "4200 00000000 00 0007, 5/1a00",
        "4100 00000000 00 0000, 5/2400"
    })
    void aBadCommandGetsItsSenseAndTouchesNothing(String descriptor, String sense) throws IOException {
        Raw raw = overTcp().ready("");
        assertThat(raw.send(raw.command(0xA0, 3, 512, descriptor), part(0, 512))
                        .receive()
                        .sense())
                .isEqualTo(sense);
        assertThat(raw.send(raw.command(0xA0, 4, 512, WRITE_ONE).put(9, (byte) 2), part(0, 512))
                        .receive()
                        .sense())
                .isEqualTo("5/2500");
        assertThat(disk.calls).isEmpty();
    }

    @Test
    void aMalformedPduIsRejectedAndACommandOutsideTheWindowIgnored() throws IOException {
        Raw raw = overTcp().ready("");
        for (Map.Entry<Integer, Integer> rejection :
                Map.of(0x5C, 5, 0x50, 3, 0x43, 4, 0x41, 9).entrySet()) {
            ByteBuffer pdu = raw.header(rejection.getKey(), 0, 3);
            Raw.Reply reject = raw.send(pdu).receive().is(0x3F, -1);
            assertThat(reject.at(2)).isEqualTo(rejection.getValue());
            assertThat(reject.data()).isEqualTo(pdu.array());
        }
        int next = raw.commands;
        raw.send(raw.command(0x80, 4, 0, "35").putInt(24, next + 64))
                .send(raw.command(0x80, 5, 0, "35").putInt(24, next - 1))
                .assertAnswersAPing();
        raw.send(raw.command(0x80, 6, 0, "35")).receive().is(0x3F, -1);
        raw.assertEnds();
        assertThat(disk.calls).isEmpty();
        Raw greedy = overTcp().ready("");
        greedy.send(greedy.header(0x40, 0x80, 3).putInt(4, 0xFF_FFFF)).assertEnds();
    }

    @Test
    void theWindowClosesBehindAnOrderedCommandAndOpensAgain() throws IOException {
        Raw raw = overRdma().ready("");
        MemoryDisk.Gate gate = disk.holdNext("flush");
        raw.send(raw.command(0x82, 1000, 0, "35"));
        gate.awaitCall();
        for (int tag = 1; tag < 64; tag++) {
            raw.send(raw.command(0xA1, tag, 512, WRITE_ONE), part(0, 512));
        }
        Raw.Reply pong =
                raw.send(raw.header(0x40, 0x80, 77).putInt(20, -1)).receive().is(0x20, 77);
        assertThat(pong.word(32)).isEqualTo(pong.word(28) - 1);
        assertThat(disk.calls).isEmpty();
        gate.open();
        raw.receive().is(0x21, 1000);
        for (int count = 1; count < 64; count++) {
            Raw.Reply response = raw.receive();
            assertThat(List.of(response.word(24), response.word(32)))
                    .containsExactly(pong.word(24) + 1 + count, pong.word(28) + count);
        }
    }

    @Test
    void aForcedWriteIsFlushedBeforeItsResponse() throws IOException {
        Raw raw = overTcp().ready("");
        raw.send(raw.command(0xA0, 3, 512, WRITE_ONE), part(0, 512)).receive();
        raw.send(raw.command(0xA0, 4, 512, "2a08 00000000 00 0001"), part(0, 512))
                .receive();
        assertThat(disk.calls).containsExactly("write", "write", "flush");
    }

    @Test
    void anAbortIsAnsweredOnceItsCommandIsOffTheDiskAndThatGetsNoResponse() throws IOException {
        Raw raw = overTcp().ready("");
        MemoryDisk.Gate gate = disk.holdNext("write");
        raw.send(raw.command(0xA0, 3, 512, WRITE_ONE), part(0, 512));
        gate.awaitCall();
        assertThat(raw.send(raw.command(0x80, 3, 0, "00")).receive().at(2))
                .as("its tag is taken")
                .isEqualTo(7);
        // The number of a rejected command is still free.
        raw.commands--;
        raw.send(raw.command(0x80, 9, 0, "00")).receive().is(0x21, 9);
        raw.send(raw.header(0x42, 0x81, 4).putInt(20, 3)).assertAnswersAPing();
        gate.open();
        assertThat(raw.receive().is(0x22, 4).at(2)).isZero();
        for (Map.Entry<Integer, Integer> function :
                Map.of(0x81, 1, 0x83, 5, 0x88, 4).entrySet()) {
            assertThat(raw.send(raw.header(0x42, function.getKey(), 5).putInt(20, 3))
                            .receive()
                            .is(0x22, 5)
                            .at(2))
                    .isEqualTo(function.getValue());
        }
        assertThat(raw.send(raw.header(0x46, 0x81, 6).putInt(20, 99 << 16))
                        .receive()
                        .is(0x26, 6)
                        .at(2))
                .as("no such connection")
                .isOne();
        raw.send(raw.header(0x46, 0x80, 6)).receive().is(0x26, 6);
        raw.assertEnds();
    }

    @Test
    void aResetAbortsOtherInitiatorsCommandsAndTellsThem() throws IOException {
        Raw victim = overTcp().ready("");
        Raw other = overRdma();
        other.logIn(0x87, Raw.NAMES.replace(":raw", ":other") + " RDMAExtensions=Yes");
        int transferTag = victim.send(victim.command(0xA0, 3, 512, WRITE_ONE))
                .receive()
                .is(0x31, 3)
                .word(20);
        assertThat(other.send(other.header(0x42, 0x85, 4)).receive().is(0x22, 4).at(2))
                .isZero();
        victim.send(victim.dataOut(true, 3, transferTag, 0, 0), part(0, 512));
        assertThat(victim.send(victim.command(0x80, 5, 0, "00"))
                        .receive()
                        .is(0x21, 5)
                        .sense())
                .isEqualTo("6/2903");
        assertThat(disk.calls).isEmpty();
        victim.send(victim.header(0x42, 0x87, 5)).receive().is(0x22, 5);
        victim.assertEnds();
        other.assertEnds();
    }

    /** Hosts know a disk by it, so a later release must give the same. */
    @Test
    void theSerialNumberFollowsFromTheNameAndTheLun() throws IOException {
        IserClient client = logIn(IserClientOptions.defaults());
        assertThat(List.of(client.disk(0).serial(), client.disk(1).serial()))
                .containsExactly("3007ff2201fc47e8", "3e92120819f4afae");
    }

    /** udev and multipath build their names from these. */
    @Test
    void theVendorTheProductAndTheIdentifiersNeverChange() throws IOException {
        Raw raw = overTcp().ready("");
        assertThat(raw.send(raw.command(0xC0, 3, 32, "1200 00 0020")).receive().data())
                .endsWith("VERBENA Disk            ".getBytes(US_ASCII));
        assertThat(raw.receive().sense()).isEqualTo("good");
        assertThat(raw.send(raw.command(0xC0, 4, 255, "1201 83 00ff")).receive().data())
                .startsWith(HexFormat.of()
                        .parseHex("00830030" + "010300083007ff2201fc47e8" + "5194000400000001" + "53a80018"))
                .endsWith((NAME + "\0\0\0").getBytes(US_ASCII));
    }
}
