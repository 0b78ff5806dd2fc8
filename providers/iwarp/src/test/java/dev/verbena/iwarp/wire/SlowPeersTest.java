package dev.verbena.iwarp.wire;

import static dev.verbena.iwarp.wire.Bench.DEFAULTS;
import static dev.verbena.iwarp.wire.Bytes.hex;
import static java.time.Duration.ofHours;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Acceptor;
import dev.verbena.AcceptorOptions;
import dev.verbena.Access;
import dev.verbena.ConnectRequest;
import dev.verbena.Opcode;
import dev.verbena.Reason;
import dev.verbena.RemoteRegion;
import dev.verbena.Status;
import dev.verbena.iwarp.wire.Application.Completion;
import dev.verbena.testkit.sim.SimulationOptions;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A peer that is slow, silent or too many costs a bounded time, and leaves no socket behind. */
class SlowPeersTest {
    private static final Duration HANDSHAKE = ofSeconds(10);
    private static final Duration STALL = ofSeconds(150);
    private static final Duration LINGER = ofSeconds(5);
    private static final int LARGE = 100_000;

    /** How many callers may be in mid-request at once, however short the backlog. */
    private static final int LEAST_HANDSHAKES = 128;

    @AutoClose
    private final Bench bench = new Bench(SimulationOptions.seeded(1).withBufferSize(1000));

    private final Application app = bench.newApplication(bench.device, LARGE);

    SlowPeersTest() throws IOException {}

    @Test
    void aDribbledRequestGetsNoMoreTimeThanSilence() throws IOException {
        ScriptedPeer silent = bench.call(Bytes.NONE);
        ScriptedPeer dribbler = bench.call(Bytes.NONE);
        dribble(dribbler, Mpa.request("0001 0000"), dribbler::hasMore);
        assertThat(bench.world.elapsed()).isEqualTo(HANDSHAKE);
        dribbler.expectEnd();
        silent.expectEnd();
        assertNoSocketIsLeft();
    }

    @Test
    void aDribbledReplyFailsAtTheCallersDeadline() throws IOException {
        ScriptedPeer peer = bench.calledBy(app, DEFAULTS.withTimeout(ofSeconds(7)));
        dribble(peer, Mpa.reply("1002 0004 8010 8010"), app::hasEnded);
        assertThat(bench.world.elapsed()).hasSeconds(7);
        app.assertEnded(Reason.UNREACHABLE);
        assertNoSocketIsLeft();
    }

    @Test
    void aHostThatNeverAnswersFailsAtTheCallersDeadline() {
        InetSocketAddress nobody = new InetSocketAddress(InetAddress.ofLiteral("192.0.2.99"), 7471);
        bench.device.connectionManager().startConnect(app.queuePair, nobody, DEFAULTS.withTimeout(ofSeconds(7)));
        assertThat(timeUntil(app::hasEnded)).hasSeconds(7);
        app.assertEnded(Reason.UNREACHABLE);
        assertNoSocketIsLeft();
    }

    @Test
    void aRequestThatNobodyDecidesExpires() throws IOException {
        ScriptedPeer peer = bench.call(Mpa.request("0001 0000"));
        ConnectRequest request = bench.nextRequest();
        assertThat(timeUntil(() -> !request.isPending())).isEqualTo(HANDSHAKE);
        peer.drain();
        peer.expectEnd();
        assertNoSocketIsLeft();
    }

    @Test
    void anInitiatorThatNeverSignalsReadyFailsAtTheAcceptsDeadline() throws IOException {
        bench.accepted(app, "1002 0004 8010 8010", DEFAULTS.withTimeout(ofSeconds(7)));
        assertThat(timeUntil(app::hasEnded)).hasSeconds(7);
        app.assertEnded(Reason.UNREACHABLE);
        assertNoSocketIsLeft();
    }

    @Test
    void aPeerThatStopsReadingIsGivenUp() throws IOException {
        bench.connect(app);
        app.send(1, 0, LARGE);
        assertStalls();
        assertThat(app.completions()).singleElement().matches(done -> done.status() != Status.SUCCESS);
    }

    @Test
    void aPeerThatDoesNotReadItsOwnResponseIsGivenUp() throws IOException {
        RemoteRegion grant = app.share(0, LARGE, Access.REMOTE_READ).remote();
        bench.connect(app).send(Segment.readRequest(1, grant.key(), grant.address(), LARGE));
        assertStalls();
    }

    @Test
    void aPeerThatStopsReadingCannotStayByTalking() throws IOException {
        ScriptedPeer peer = bench.connect(app);
        app.send(1, 0, LARGE);
        chatter(peer);
        app.assertEnded(Reason.CONNECTION_LOST);
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 10, 22, 26, 28})
    void aPeerThatStopsInMidMessageIsGivenUp(int sent) throws IOException {
        sendPartOfAMessage(sent);
        assertStalls();
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 10, 22, 26, 28})
    void aFinInMidMessageIsALostConnection(int sent) throws IOException {
        sendPartOfAMessage(sent).stream.close();
        assertThat(timeUntil(app::hasEnded)).isZero();
        app.assertEnded(Reason.CONNECTION_LOST);
        assertThat(app.completions()).containsExactly(Completion.failure(1, Opcode.RECEIVE, Status.FLUSHED));
    }

    @Test
    void aFinBetweenMessagesIsADisconnectAndAResetIsNot() throws IOException {
        Application other = bench.newApplication();
        bench.connect(app).stream.close();
        bench.connect(other).stream.close(true);
        bench.world.settle();
        app.assertEnded(Reason.DISCONNECTED);
        other.assertEnded(Reason.CONNECTION_LOST);
        assertThat(bench.world.openSockets()).isOne();
    }

    @Test
    void aPeerThatNeverAnswersAReadIsGivenUp() throws IOException {
        ScriptedPeer peer = bench.connect(app);
        app.sends.read(1, app.memory, 0, 8, Scene.PEERS_REGION, 0);
        app.sends.flush();
        peer.next();
        assertStalls();
    }

    @Test
    void aPeerThatIsSlowButMovingIsKept() throws IOException {
        ScriptedPeer peer = bench.connect(app);
        app.receive(1, 0, 8);
        for (byte next : peer.framed(Segment.send(1, hex("01")))) {
            peer.send(new byte[] {next});
            bench.world.runFor(STALL.minusSeconds(1));
        }
        app.send(2, 0, LARGE);
        for (int i = 0; i < 20; i++) {
            bench.world.runFor(STALL.minusSeconds(1));
            peer.read(500);
        }
        app.assertConnected();
    }

    @Test
    void anIdlePeerIsKept() throws IOException {
        ScriptedPeer peer = bench.connect(app);
        app.receive(1, 0, 8);
        app.sends.read(2, app.memory, 8, 1, Scene.PEERS_REGION, 0);
        app.sends.flush();
        peer.send(peer.next().response(0, hex("01")));
        bench.world.runFor(ofHours(24));
        app.assertConnected();
        peer.expectSilence();
    }

    @Test
    void aTerminatedPeerCannotHoldItsSocketByTalking() throws IOException {
        ScriptedPeer peer = bench.connect(app);
        peer.send(Segment.send(1, Bytes.NONE));
        app.assertEnded(Reason.RECEIVER_NOT_READY);
        dribble(peer, new byte[60], () -> bench.world.openSockets() == 1);
        assertThat(bench.world.elapsed()).isLessThanOrEqualTo(LINGER);
    }

    @Test
    void closingTheDeviceWaitsOneStallLimitForAllPeersThatDoNotRead() throws IOException {
        for (int i = 0; i < 3; i++) {
            Application sender = bench.newApplication(bench.device, LARGE);
            bench.connect(sender);
            sender.send(1, 0, LARGE);
        }
        bench.device.close();
        assertThat(bench.world.elapsed()).isEqualTo(STALL);
    }

    @Test
    void requestsBeyondTheBacklogAreRejectedAtOnce() throws IOException {
        Acceptor narrow = listenWithBacklog(4);
        List<ScriptedPeer> flood = flood(narrow, 100, Mpa.request("0001 0000"));
        for (ScriptedPeer late : flood.subList(4, 100)) {
            assertThat(late.nextFrame(Mpa.REPLY_KEY).has(Mpa.REJECT)).isTrue();
            late.stream.close();
        }
        flood.subList(0, 4).forEach(ScriptedPeer::expectSilence);
        narrow.next(Duration.ZERO).reject("make room");
        flood(narrow, 1, Mpa.request("0001 0000")).getFirst().expectSilence();
    }

    @Test
    void aFloodOfSilentCallersHoldsFewSocketsAndKeepsNobodyOut() throws IOException {
        Acceptor narrow = listenWithBacklog(4);
        flood(narrow, 300, Bytes.NONE);
        assertThat(bench.world.openSockets()).isLessThanOrEqualTo(2 + LEAST_HANDSHAKES);
        flood(narrow, 1, Mpa.request("0001 0000"));
        narrow.next(Duration.ZERO).accept(app.queuePair, DEFAULTS);
        bench.world.runFor(HANDSHAKE);
        assertThat(bench.world.openSockets())
                .as("two listeners and one connection")
                .isEqualTo(3);
        app.assertConnected();
    }

    private Acceptor listenWithBacklog(int backlog) throws IOException {
        return bench.device
                .connectionManager()
                .listen(
                        new InetSocketAddress(bench.acceptor.localAddress().getAddress(), 0),
                        AcceptorOptions.defaults().withBacklog(backlog));
    }

    private List<ScriptedPeer> flood(Acceptor target, int callers, byte[] opening) throws IOException {
        List<ScriptedPeer> peers = new ArrayList<>();
        for (int i = 0; i < callers; i++) {
            peers.add(new ScriptedPeer(bench.world, bench.peers.connect(target.localAddress())));
            peers.getLast().send(opening);
        }
        return peers;
    }

    /** Sends part of an FPDU of 28 bytes, which is not the last of its message. */
    private ScriptedPeer sendPartOfAMessage(int bytes) throws IOException {
        ScriptedPeer peer = bench.connect(app);
        app.receive(1, 0, 8);
        peer.send(Arrays.copyOf(peer.framed(Segment.send(1, hex("01020304")).notLast()), bytes));
        return peer;
    }

    private void dribble(ScriptedPeer peer, byte[] bytes, BooleanSupplier done) {
        for (int i = 0; i < bytes.length && !done.getAsBoolean(); i++) {
            peer.offer(new byte[] {bytes[i]});
            bench.world.runFor(ofSeconds(1));
        }
    }

    /** Sends an empty Write each second, for as long as a stall may go unnoticed. */
    private void chatter(ScriptedPeer peer) {
        for (int i = 0; i < 2 * STALL.toSeconds(); i++) {
            peer.offer(peer.framed(Segment.write(1, 0, Bytes.NONE)));
            bench.world.runFor(ofSeconds(1));
        }
    }

    private void assertStalls() {
        assertThat(timeUntil(app::hasEnded)).isBetween(STALL, STALL.plusSeconds(30));
        app.assertEnded(Reason.CONNECTION_LOST);
        assertNoSocketIsLeft();
    }

    private Duration timeUntil(BooleanSupplier condition) {
        Duration start = bench.world.elapsed();
        bench.world.runUntil(condition, ofHours(1));
        return bench.world.elapsed().minus(start);
    }

    private void assertNoSocketIsLeft() {
        bench.world.runFor(LINGER);
        assertThat(bench.world.openSockets()).as("the listener alone").isOne();
    }
}
