package dev.verbena.iser;

import static dev.verbena.testkit.internal.Waits.until;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Addresses;
import dev.verbena.Connection;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class LoginTest extends Served {
    private static final ChapSecret USER = ChapSecret.of("user", "secret of the user".getBytes(UTF_8));

    @Test
    void linuxsOffersGetAnswersAndNothingUnasked() throws IOException {
        Raw.Reply reply = overRdma()
                .logIn(
                        0x87,
                        Raw.NAMES
                                + " SessionType=Normal DefaultTime2Wait=2 DefaultTime2Retain=0 IFMarker=No ErrorRecoveryLevel=0 InitialR2T=No ImmediateData=Yes"
                                + " MaxBurstLength=16776192 FirstBurstLength=262144 MaxOutstandingR2T=1 MaxConnections=1 DataPDUInOrder=Yes"
                                + " InitiatorRecvDataSegmentLength=262144 TargetRecvDataSegmentLength=8192 RDMAExtensions=Yes")
                .is(0x23, 1);
        assertThat(reply.keys())
                .containsExactlyInAnyOrder(
                        "TargetPortalGroupTag=1",
                        "DefaultTime2Wait=2",
                        "DefaultTime2Retain=0",
                        "IFMarker=No",
                        "ErrorRecoveryLevel=0",
                        "InitialR2T=No",
                        "ImmediateData=Yes",
                        "MaxBurstLength=1048576",
                        "FirstBurstLength=16384",
                        "MaxOutstandingR2T=1",
                        "MaxConnections=1",
                        "DataPDUInOrder=Yes",
                        "InitiatorRecvDataSegmentLength=8192",
                        "TargetRecvDataSegmentLength=8192",
                        "RDMAExtensions=Yes");
        assertThat(List.of(reply.at(1), reply.word(28), reply.word(32))).containsExactly(0x87, 100, 163);
        assertThat(reply.word(12) & 0xFFFF).as("the TSIH").isNotZero();
    }

    @Test
    void badValuesAreRejectedOneByOneAndTextMayComeInPieces() throws IOException {
        Raw raw = overTcp();
        assertThat(raw.send(raw.header(0x43, 0x44, 1), "InitiatorName=iqn.2026-01.test:raw\0MaxBurst".getBytes(UTF_8))
                        .receive()
                        .keys())
                .isEmpty();
        assertThat(raw.logIn(
                                0x87,
                                "Length=511 SessionType=Discovery ImmediateData=yes HeaderDigest=MD5 DataDigest=MD5,None,CRC32C X-a.b=1 ErrorRecoveryLevel=0x2 RDMAExtensions=Yes")
                        .keys())
                .containsExactlyInAnyOrder(
                        "MaxBurstLength=Reject",
                        "ImmediateData=Reject",
                        "HeaderDigest=Reject",
                        "DataDigest=None",
                        "X-a.b=NotUnderstood",
                        "ErrorRecoveryLevel=0",
                        "RDMAExtensions=No",
                        "MaxRecvDataSegmentLength=262144");
        assertThat(raw.send(raw.command(0x80, 2, 0, "00"))
                        .receive()
                        .is(0x3F, -1)
                        .at(2))
                .isEqualTo(5);
        raw.commands--;
        assertThat(raw.send(raw.header(4, 0x80, 3).putInt(20, -1), "SendTargets=All\0".getBytes(UTF_8))
                        .receive()
                        .keys())
                .containsExactly(
                        "TargetName=" + NAME, "TargetAddress=" + Addresses.format(server.localAddress()) + ",1");
    }

    @ParameterizedTest
    @CsvSource({
        "0x87, TargetName=x, 0x207",
        "0x87, InitiatorName=i, 0x207",
        "0x87, InitiatorName=i TargetName=x, 0x203",
        "0x87, InitiatorName=i SessionType=x, 0x209",
        "0x87, NAMES nonsense, 0x200",
        "0x87, NAMES A=1 A=2, 0x200",
        "0x85, NAMES, 0x200",
        "0x8F, NAMES, 0x200",
        "0xC7, NAMES, 0x200",
        "0x81, NAMES AuthMethod=KRB5, 0x201"
    })
    void aFaultyLoginGetsItsStatusOnEitherTransport(int flags, String keys, int status) throws IOException {
        for (Raw raw : List.of(overTcp(), overRdma())) {
            assertThat(raw.logIn(flags, keys.replace("NAMES", Raw.NAMES)).loginStatus())
                    .isEqualTo(status);
            now.addAndGet(TimeUnit.SECONDS.toNanos(6));
            raw.assertEnds();
        }
        assertThat(counter("connections_dropped")).isZero();
    }

    @Test
    void onRdmaTheInitiatorHangsUpFirstAfterALogout() throws IOException {
        Raw raw = overRdma().ready("");
        raw.send(raw.header(0x46, 0x80, 3)).receive().is(0x26, 3);
        for (int round = 0; round < 20; round++) {
            // It is confirmed by a Read, which only a live connection answers.
            raw.send(raw.header(0x40, 0x80, -1)).connection.flush();
        }
        assertThat(counter("connections_open")).isOne();
        raw.connection.close();
        until(() -> counter("connections_open") == 0);
    }

    @Test
    void nothingComesBeforeALogin() throws IOException {
        Raw raw = overTcp();
        assertThat(raw.send(raw.command(0xA0, 2, 512, "2a00 00000000 00 0001"), random(512))
                        .receive()
                        .loginStatus())
                .isEqualTo(0x20B);
        assertThat(disk.calls).isEmpty();
    }

    @ParameterizedTest
    @CsvSource({"0x87, ''", "0x83, ''", "0x81, AuthMethod=None", "0x83, CHAP_N=user CHAP_R=0x00"})
    void chapCannotBeSkipped(int flags, String keys) throws IOException {
        restart(IserServerOptions.defaults().withChap(USER));
        assertThat(overTcp().logIn(flags, Raw.NAMES + ' ' + keys).loginStatus()).isEqualTo(0x201);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void chapIsMd5AsTheRfcHasItAndAChallengeIsNotReflected(boolean reflects) throws Exception {
        restart(IserServerOptions.defaults()
                .withChap(USER, ChapSecret.of("target", "secret of the target".getBytes(UTF_8))));
        Raw raw = overTcp();
        assertThat(raw.logIn(0x83, Raw.NAMES + " AuthMethod=None,CHAP").at(1))
                .as("it stays in the stage")
                .isZero();
        List<String> keys = raw.logIn(0x83, "CHAP_A=1,5").keys();
        MessageDigest md5 = MessageDigest.getInstance("MD5");
        md5.update((byte) Integer.parseInt(keys.get(1).substring(7)));
        md5.update("secret of the user".getBytes(UTF_8));
        String proof = "CHAP_N=user CHAP_R=0b"
                + Base64.getEncoder()
                        .encodeToString(
                                md5.digest(HexFormat.of().parseHex(keys.get(2).substring(9))));
        assertThat(raw.logIn(
                                0x83,
                                proof + " CHAP_I=1 "
                                        + (reflects ? keys.get(2) : "CHAP_C=0x0102030405060708090a0b0c0d0e0f10"))
                        .loginStatus())
                .isEqualTo(reflects ? 0x201 : 0);
    }

    @Test
    void aNewLoginEndsTheOldSessionAndWaitsForItsWrites() throws Exception {
        Raw old = overRdma().ready("");
        MemoryDisk.Gate gate = disk.holdNext("write");
        old.send(old.command(0xA0, 3, 512, "2a00 00000000 00 0001"), random(512));
        gate.awaitCall();
        Raw fresh = overTcp();
        FutureTask<List<String>> login = new FutureTask<>(() -> {
            fresh.ready("");
            return List.copyOf(disk.calls);
        });
        Thread.startVirtualThread(login);
        old.assertEnds();
        gate.open();
        assertThat(login.get()).containsExactly("write");
    }

    @Test
    void aHelloIsAnswered() throws IOException {
        Connection line = overRdma().ready("iSERHelloRequired=Yes").connection;
        byte[] message = ByteBuffer.allocate(28).putInt(0x20AA_0004).array();
        line.send(MemorySegment.ofArray(message));
        line.receive(MemorySegment.ofArray(message));
        assertThat(ByteBuffer.wrap(message).getInt()).isEqualTo(0x30AA_0004);
    }
}
