package dev.verbena.iser;

import static dev.verbena.iser.ScriptedTarget.FLUSH;
import static dev.verbena.iser.ScriptedTarget.LOGIN;
import static dev.verbena.iser.ScriptedTarget.LOGOUT;
import static dev.verbena.iser.ScriptedTarget.READ;
import static dev.verbena.iser.ScriptedTarget.TEXT;
import static dev.verbena.iser.ScriptedTarget.WRITE;
import static dev.verbena.iser.ScriptedTarget.pdu;
import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import dev.verbena.Addresses;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Verbena;
import dev.verbena.iser.ScriptedTarget.Request;
import java.io.IOException;
import java.net.InetAddress;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.FutureTask;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What a target may ask of a login, of discovery and of a session (RFC 7143, 6 and 11.9). */
class TargetRequestsTest extends Scripted {
    private List<String> discover() throws IOException {
        return IserClient.discover(testbed.client(), target.address(), TCP);
    }

    @ParameterizedTest
    @ValueSource(ints = {0x0300, 0x0301, 0x0302})
    void aLoginIsRepeatedWithinItsTimeWhileTheTargetIsUnable(int status) throws IOException {
        target.on(LOGIN, 2, login -> login.logIn(0, status, ""));
        assertThat(discover()).containsExactly(Served.NAME);
        target.on(LOGIN, 2, login -> login.logIn(0, status, ""));
        roundTrip(open());
        target.always(LOGIN, login -> login.logIn(0, status, ""));
        assertThatIOException()
                .isThrownBy(() -> logIn(TCP.withLoginTimeout(Duration.ofSeconds(2))))
                .withMessageContaining("status %04x", status);
    }

    @Test
    void aLoginThatIsTheInitiatorsFaultIsNotRepeated() {
        target.always(LOGIN, login -> login.logIn(0, 0x0202, ""));
        assertThatIOException().isThrownBy(this::open).withMessageContaining("not allowed");
        assertThat(target.connections()).isOne();
    }

    @Test
    void everyConnectionComesFromTheDevicesAddress() throws IOException {
        ScriptedTarget other = closer.add(new ScriptedTarget());
        target.always(
                LOGIN,
                login -> login.logIn(
                        0, 0x0101, "TargetAddress=localhost:" + other.address().getPort() + ",1"));
        InetAddress source = InetAddress.ofLiteral("127.0.0.5");
        try (Device bound = Verbena.open(DeviceOptions.of("iwarp").withLocalAddress(source));
                IserClient client = IserClient.logIn(bound, target.address(), Served.NAME, TCP)) {
            assertThat(IserClient.discover(bound, target.address(), TCP)).containsExactly(Served.NAME);
            other.dropConnections();
            roundTrip(client.disk(0));
        }
        assertThat(target.requests).extracting(Request::source).containsOnly(source);
        assertThat(other.requests).extracting(Request::source).containsOnly(source);
    }

    @Test
    void aTargetThatIsListedAtAnotherPortalIsFoundThere() throws IOException {
        ScriptedTarget other = closer.add(new ScriptedTarget());
        target.always(
                LOGIN.and(login -> login.keys().contains("SessionType=Normal")), login -> login.logIn(0, 0x0203, ""));
        target.always(
                TEXT,
                text -> text.text(
                        0x80,
                        "TargetName=" + Served.NAME + " TargetAddress=[bad TargetAddress="
                                + Addresses.format(other.address()) + ",2"));
        open().write(0, blocks(1, 1));
        assertThat(other.at(0, 512)).containsOnly(1);
        assertThatIOException()
                .isThrownBy(() -> IserClient.logIn(testbed.client(), target.address(), Served.NAME + "x", TCP))
                .withMessageEndingWith("no target of that name (status 0203)");
    }

    @Test
    void theTargetsOwnKeysAreAnsweredAndItsAnswersAreNot() throws IOException {
        target.on(LOGIN, 1, login -> login.logIn(0x00, 0, "AuthMethod=None X-a=1 MaxRecvDataSegmentLength=512"));
        target.on(LOGIN, 1, login -> login.logIn(0x81, 0, ""));
        target.on(LOGIN, 1, login -> login.logIn(0x44, 0, "HeaderDigest=Reject TaskReporting=FastAbort,RFC"));
        target.on(
                LOGIN,
                1,
                login -> login.logIn(
                        0x04,
                        0,
                        "3720 OFMarker=Yes OFMarkInt=1~9 iSCSIProtocolLevel=2 RDMAExtensions=Yes X#NodeArchitecture=x"));
        target.on(
                LOGIN,
                1,
                login -> login.logIn(
                        0x04, 0, "ImmediateData=Yes FirstBurstLength=Irrelevant MaxConnections=NotUnderstood"));
        target.on(LOGIN, 1, login -> login.logIn(0x87, 0, ""));
        IserClient client = logIn(TCP);
        List<Request> logins = target.seen(LOGIN);
        assertThat(logins.get(1).keys()).containsExactly("X-a=NotUnderstood");
        assertThat(logins.get(3).data).isEmpty();
        assertThat(logins.get(4).keys())
                .containsExactly(
                        "TaskReporting=RFC3720",
                        "OFMarker=No",
                        "OFMarkInt=Reject",
                        "iSCSIProtocolLevel=1",
                        "RDMAExtensions=No");
        assertThat(logins.get(5).data).isEmpty();
        target.on(WRITE, 1, write -> write.status(0));
        client.disk(0).write(0, blocks(2, 1));
        assertThat(target.last().data).isEmpty();
    }

    @Test
    void answersThatFillAPduContinueInTheNext() throws IOException {
        String keys =
                IntStream.range(0, 500).mapToObj(index -> "X-" + index + "=1").collect(Collectors.joining(" "));
        target.on(LOGIN, 1, login -> login.logIn(0x00, 0, "AuthMethod=None " + keys));
        target.on(LOGIN, 1, login -> login.logIn(0x00, 0, ""));
        logIn(TCP);
        assertThat(target.seen(LOGIN).get(1)).matches(login -> login.at(1) == 0x40 && login.data.length == 8192);
        assertThat(target.seen(LOGIN).get(2).keys()).endsWith("X-499=NotUnderstood");
    }

    @Test
    void discoveryOutlastsARejectAPingAndALongList() throws IOException {
        String names = IntStream.range(0, 3000)
                .mapToObj(index -> "TargetName=" + Served.NAME + index)
                .collect(Collectors.joining(" "));
        target.on(TEXT, 1, text -> text.reject(0x0A));
        target.on(TEXT, 1, text -> {
            text.ping(5);
            text.text(0x40, names.substring(0, 50_000));
        });
        target.on(TEXT, 1, text -> text.text(0x80, names.substring(50_000)));
        assertThat(discover()).hasSize(3000).doesNotHaveDuplicates();
        assertThat(target.seen(pdu(0x00))).hasSize(1);
        target.on(TEXT, 1, text -> text.text(0x80, "SendTargets=Reject"));
        assertThatIOException().isThrownBy(this::discover).withMessageContaining("will not list its targets");
    }

    @Test
    void aLogoutThatIsAskedForWaitsForTheCommandsAndLosesNoWrite() throws Exception {
        RemoteDisk disk = open();
        BlockingQueue<Request> held = target.hold(WRITE, 1);
        FutureTask<Void> write = inBackground(() -> disk.write(0, blocks(1, 1)));
        Request request = next(held);
        request.event(1, 0, 600, 0);
        request.run();
        write.get();
        disk.flush();
        assertThat(target.seen(WRITE.or(FLUSH).or(LOGOUT)))
                .extracting(seen -> seen.at(32))
                .containsExactly(0x8A, 0x35, 0, 0x35);
        assertThat(target.connections()).isEqualTo(2);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void theLogoutComesEvenIfACommandIsRejectedOrUnanswered(boolean rejects) throws IOException {
        RemoteDisk disk = open();
        target.on(WRITE, 1, write -> {
            write.event(1, 0, rejects ? 600 : 1, 0);
            if (rejects) {
                write.reject(0x0C);
            }
        });
        disk.write(0, blocks(1, 1));
        assertThat(target.seen(LOGOUT)).hasSize(1);
        assertThat(target.at(0, 512)).containsOnly(1);
    }

    @ParameterizedTest
    @ValueSource(ints = {2, 3})
    void theNextLoginKeepsTheTimeToWait(int event) throws IOException {
        RemoteDisk disk = open();
        target.on(READ, 1, read -> read.event(event, 1, 0, 0));
        roundTrip(disk);
        assertThat(Duration.ofNanos(
                        target.seen(LOGIN).getLast().nanos - target.seen(READ).getFirst().nanos))
                .isGreaterThanOrEqualTo(Duration.ofSeconds(1));
    }

    @Test
    void aTimeToWaitDoesNotStretchThePatience() throws IOException {
        RemoteDisk disk = logIn(TCP.withPatience(Duration.ofSeconds(1))).disk(0);
        target.on(READ, 1, read -> read.event(3, 3600, 0, 0));
        assertThatIOException().isThrownBy(() -> roundTrip(disk)).withMessageContaining("asks for 3600 s");
        assertThat(target.connections()).isOne();
    }

    @Test
    void aNegotiationThatIsAskedForTakesEffectOnTheSameConnection() throws IOException {
        RemoteDisk disk = open();
        target.on(TEXT, 1, text -> text.text(0x00, "MaxRecvDataSegmentLength=512 X-b=1"));
        target.last().event(4, 0, 600, 0);
        until(() -> target.seen(TEXT).size() == 2);
        assertThat(target.seen(TEXT).getLast().keys()).containsExactly("X-b=NotUnderstood");
        target.on(WRITE, 1, write -> write.status(0));
        disk.write(0, blocks(2, 1));
        assertThat(target.last().data).isEmpty();
        assertThat(target.connections()).isOne();
    }

    @Test
    void aScsiEventCountsAsAUnitAttentionAndAVendorsEventAsNothing() throws IOException {
        RemoteDisk disk = open();
        disk.write(0, blocks(1, 1));
        target.last().event(255, 0, 0, 0);
        target.last().event(0, 0, 0, 0x062901);
        assertThatIOException().isThrownBy(disk::flush).withMessageContaining("may have restarted");
        assertThat(target.connections()).isOne();
    }
}
