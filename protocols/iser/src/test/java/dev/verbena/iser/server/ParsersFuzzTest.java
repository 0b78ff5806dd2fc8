package dev.verbena.iser.server;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.junit.FuzzTest;
import dev.verbena.common.Admission;
import dev.verbena.common.Counters;
import dev.verbena.common.Log;
import dev.verbena.iser.MemoryDisk;
import dev.verbena.iser.scsi.DiskIdentity;
import dev.verbena.iser.scsi.ItNexus;
import dev.verbena.iser.scsi.LogicalUnits;
import dev.verbena.iser.scsi.Permission;
import dev.verbena.iser.scsi.PreparedCommand;
import dev.verbena.iser.scsi.Sense;
import dev.verbena.iser.wire.Chap;
import dev.verbena.iser.wire.ChapSecrets;
import dev.verbena.iser.wire.Pdu;
import dev.verbena.iser.wire.PduTransport;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.provider.MethodSource;

/** Any bytes at all. A build runs the seeds, the saved findings and seeded mutations; {@code scripts/fuzz} searches. */
class ParsersFuzzTest {
    private static final String NAME = "iqn.2026-01.test:disk";
    private static final InetSocketAddress HERE = new InetSocketAddress(InetAddress.getLoopbackAddress(), 3260);
    private static final List<DiskIdentity> IDENTITY = List.of(new DiskIdentity(3L << 60, false, false));
    private static final MemorySegment BUFFER = MemorySegment.ofArray(new byte[LogicalUnits.MAX_TRANSFER]);

    /** Each line of the input is a byte of flags, and keys. */
    @MethodSource("logins")
    @FuzzTest
    void iscsiLogin(byte[] input) {
        LogicalUnits units = new LogicalUnits(NAME, List.of(new MemoryDisk(512)), IDENTITY, false, new Counters());
        Target target = new Target(units, new ChapSecrets(new Chap("user", new byte[12]), null), null, () -> 0, 1);
        TargetLogin login = new TargetLogin(
                target, new ConnectionOrigin(HERE, HERE, input.length % 2 == 0, new Admission.Trusted()), _ -> true);
        for (String line : new String(input, ISO_8859_1).split("\n", -1)) {
            if (!line.isEmpty() && !login.isRefused) {
                Pdu response = login.answer(Pdu.of(Pdu.LOGIN, line.charAt(0), 1)
                        .carrying(line.substring(1).getBytes(ISO_8859_1)));
                assertThat(response.dataLength()).isLessThanOrEqualTo(PduTransport.SHORT_DATA);
                assertThat(login.isDone()).as("it is in without the secret").isFalse();
            }
        }
    }

    static Stream<byte[]> logins() {
        String names = "InitiatorName=i\0TargetName=" + NAME + '\0';
        return Stream.of(
                        "\201" + names
                                + "AuthMethod=CHAP\n\0CHAP_A=5\n\203CHAP_N=user\0CHAP_R=0x00\0CHAP_I=1\0CHAP_C=0bAA==",
                        "\100" + names + "\n\0MaxBurstLength=0x200\0InitialR2T=No\n\207")
                .map(text -> text.getBytes(ISO_8859_1));
    }

    /** The input is a descriptor block, and its data. */
    @MethodSource("commands")
    @FuzzTest
    void scsiCommand(byte[] input) {
        MemoryDisk disk = new MemoryDisk(8192);
        LogicalUnits units = new LogicalUnits(NAME, List.of(disk), IDENTITY, false, new Counters());
        Log.Peer peer = new Log.Peer(new InetSocketAddress(InetAddress.getLoopbackAddress(), 1), "tcp");
        ItNexus nexus = units.connect("initiator", peer, List.of(Permission.WRITE), _ -> true);
        // TEST UNIT READY takes the unit attention.
        units.prepare(0, ByteBuffer.allocate(16), 0, nexus);
        byte[] padded = Arrays.copyOf(input, Math.clamp(input.length, 16, 8192));
        PreparedCommand job = units.prepare(0, ByteBuffer.wrap(padded, 0, 16).slice(), padded.length - 16, nexus);
        MemorySegment data =
                MemorySegment.ofArray(padded).asSlice(16, Math.min(job.dataOutLength(), padded.length - 16));
        PreparedCommand.Outcome outcome =
                units.run(job, job.maxDataInLength() > 0 ? BUFFER.asSlice(0, job.maxDataInLength()) : data);
        assertThat(outcome.given()).isBetween(0, job.maxDataInLength());
        if (outcome.sense() != null) {
            assertThat(outcome.sense()).isNotEqualTo(Sense.TARGET_FAILURE.toBytes());
            assertThat(outcome.sense()[2] == Sense.ILLEGAL_REQUEST && disk.calls.contains("write"))
                    .isFalse();
        }
    }

    static Stream<byte[]> commands() {
        return Stream.of(
                        "12018300ff",
                        "1a003f00ff",
                        "5a183f00000000ffff",
                        "a30c8000000000000fff",
                        "a30c0328000000000fff",
                        "a00000000000000000ff",
                        "9e100000000000000000000000ff",
                        "03000000ff",
                        "9e120000000000000001000000ff",
                        "15100000100000000000000000000000" + "00000000" + "0a0a001008000000ffff",
                        "55100000000000001c00000000000000" + "0000000000000008" + "0000001000000200"
                                + "0a0a001000000000ffff",
                        "1d04",
                        "8900000000000000000100000001",
                        "0800000001",
                        "2a000000000100000100",
                        "2f060000000100000400",
                        "41080000000100000400",
                        "93090000000000000001000000020000",
                        "42000000000000001800000000000000" + "0016001000000000" + "000000000000000100000002")
                .map(hex -> Arrays.copyOf(HexFormat.of().parseHex(hex), 16 + 512));
    }

    @Test
    void seededMutationsOfBoth() {
        SplittableRandom random = new SplittableRandom(7143);
        for (int round = 0; round < 300; round++) {
            logins().forEach(seed -> iscsiLogin(mutate(seed, seed.length, random)));
            commands().forEach(seed -> scsiCommand(mutate(seed, 40, random)));
        }
    }

    private static byte[] mutate(byte[] seed, int within, SplittableRandom random) {
        random.ints(random.nextInt(1, 4), 0, within)
                .forEach(at -> seed[at] = (byte) (random.nextBoolean() ? random.nextInt() : random.nextInt(3)));
        return seed;
    }
}
