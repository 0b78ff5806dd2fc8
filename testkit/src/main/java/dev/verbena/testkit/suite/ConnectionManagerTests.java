package dev.verbena.testkit.suite;

import static java.net.StandardProtocolFamily.INET6;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.AcceptorOptions;
import dev.verbena.Addresses;
import dev.verbena.ConnectParameters;
import dev.verbena.ConnectRequest;
import dev.verbena.ConnectionManager;
import dev.verbena.Event;
import dev.verbena.Failure;
import dev.verbena.Limit;
import dev.verbena.Listener;
import dev.verbena.PeerInfo;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.Route;
import dev.verbena.Status;
import java.io.IOException;
import java.net.Inet6Address;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.DisplayName;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Resolving, listening, connecting, accepting and rejecting. */
abstract class ConnectionManagerTests extends ProviderTestBase {
    @Test
    void routeNamesTheAddressThatThePeerThenSees() throws Exception {
        Route route = client.connectionManager().resolve(acceptor.localAddress());
        assertThat(route.device()).isEqualTo(client.info());
        assertThat(route.peerAddress()).isEqualTo(acceptor.localAddress());

        connect();

        PeerInfo ofClient = near.peer();
        PeerInfo ofServer = far.peer();
        assertThat(ofServer.address().getAddress()).isEqualTo(route.localAddress());
        assertThat(ofServer.address()).isEqualTo(ofClient.localAddress());
        assertThat(ofClient.address()).isEqualTo(ofServer.localAddress()).isEqualTo(acceptor.localAddress());
    }

    @ParameterizedTest
    @EnumSource(names = {"REFUSED", "NO_ROUTE", "UNREACHABLE"})
    @DisplayName("U12: a peer that refuses, cannot be routed to or stays silent gives its own error by the deadline")
    void failedConnectSaysWhy(Reason reason) throws Exception {
        InetSocketAddress peer = peerThatGives(reason);
        Duration timeout = reason == Reason.UNREACHABLE ? Duration.ofMillis(200) : PATIENCE;
        near.postReceives(2, 1);
        long start = System.nanoTime();

        assertFails(reason, () -> connectTo(peer, timeout)).hasMessageContaining(Addresses.format(peer));

        // The upper bound only tells the deadline that was given from the default of 10 seconds.
        assertThat(Duration.ofNanos(System.nanoTime() - start))
                .isBetween(reason == Reason.UNREACHABLE ? timeout : Duration.ZERO, Duration.ofSeconds(5));
        assertThat(near.ready()).extracting(Completion::status).containsExactly(Status.FLUSHED, Status.FLUSHED);
    }

    @ParameterizedTest
    @EnumSource(names = {"REFUSED", "NO_ROUTE", "UNREACHABLE"})
    @DisplayName("U12: the same three errors reach an event loop, for many connects at once")
    void failedConnectsAreEvents(Reason reason) throws Exception {
        InetSocketAddress peer = peerThatGives(reason);
        ConnectParameters parameters = reason == Reason.UNREACHABLE ? DEFAULTS.withTimeout(MOMENT) : DEFAULTS;
        List<TestQueuePair> sides = new ArrayList<>();
        for (int i = 0; i < 20; i++) {
            sides.add(queuePairOn(client));
            client.connectionManager().startConnect(sides.getLast().queuePair, peer, parameters);
        }

        for (TestQueuePair side : sides) {
            assertThat(side.next(Event.ConnectFailed.class).failure().reason()).isEqualTo(reason);
            assertThat(side.queuePair.state()).isEqualTo(QueuePairState.ERROR);
        }
    }

    private InetSocketAddress peerThatGives(Reason reason) throws IOException {
        return switch (reason) {
            case REFUSED -> fixture.refusingPeer();
            case NO_ROUTE -> fixture.unroutablePeer();
            default -> fixture.silentPeer();
        };
    }

    @Test
    void resolvingFailsWithoutARouteOrAnAddress() {
        ConnectionManager manager = client.connectionManager();
        assertFails(Reason.NO_ROUTE, () -> manager.resolve(fixture.unroutablePeer()));
        assertFails(Reason.NO_ROUTE, () -> manager.resolve(InetSocketAddress.createUnresolved("peer.invalid", 1)))
                .hasMessageContaining("peer.invalid");
    }

    @Test
    @DisplayName("U14: 57 bytes of private data arrive where the limit allows them, and are refused elsewhere")
    void privateDataOf57Bytes() throws Exception {
        byte[] data = Bytes.array(57, 1);
        ConnectParameters offer = DEFAULTS.withPrivateData(data);
        long limit = limit(Limit.CONNECT_PRIVATE_DATA);
        if (limit < 57) {
            assertExceeds(Limit.CONNECT_PRIVATE_DATA, 57, limit, () -> connect(offer, DEFAULTS));
        } else {
            connect(offer, DEFAULTS);
            assertPadded(far.peer().privateData(), data);
            assertPadded(near.peer().privateData(), new byte[0]);
        }
    }

    @Test
    @DisplayName("U14: private data travels up to each limit, and one byte more is refused at the call")
    void privateDataTravelsUpToItsLimits() throws Exception {
        int offerLimit = (int) limit(Limit.CONNECT_PRIVATE_DATA);
        int answerLimit = (int) limit(Limit.ACCEPT_PRIVATE_DATA);
        ConnectParameters longOffer = DEFAULTS.withPrivateData(new byte[offerLimit + 1]);
        ConnectParameters longAnswer = DEFAULTS.withPrivateData(new byte[answerLimit + 1]);
        byte[] offer = Bytes.array(offerLimit, 1);
        byte[] answer = Bytes.array(answerLimit, 2);

        assertOneTooMany(Limit.CONNECT_PRIVATE_DATA, offerLimit, () -> connect(longOffer, DEFAULTS));
        ConnectRequest request = request(near, acceptor.localAddress(), DEFAULTS.withPrivateData(offer));
        assertPadded(request.peer().privateData(), offer);
        assertOneTooMany(Limit.ACCEPT_PRIVATE_DATA, answerLimit, () -> request.accept(far.queuePair, longAnswer));
        request.accept(far.queuePair, DEFAULTS.withPrivateData(answer));

        assertPadded(near.next(Event.Connected.class).peer().privateData(), answer);
    }

    @Test
    void rejectionCarriesItsReasonAsText() throws Exception {
        Call<PeerInfo> connecting = Call.start(() -> connectTo(acceptor.localAddress(), PATIENCE));
        ConnectRequest request = acceptor.next(PATIENCE);

        request.reject("no such volume");

        assertFails(Reason.REJECTED, connecting::result).hasMessageContaining("\"no such volume\"");
        assertThat(request.isPending()).isFalse();
        assertThatIllegalStateException().isThrownBy(() -> request.accept(far.queuePair, DEFAULTS));
        assertDevicesWork();
    }

    @Test
    void aReasonThatIsTooLongIsCut() throws Exception {
        Call<PeerInfo> connecting = Call.start(() -> connectTo(acceptor.localAddress(), PATIENCE));

        acceptor.next(PATIENCE).reject("no such volume" + ".".repeat(600));

        assertFails(Reason.REJECTED, connecting::result).hasMessageContaining("no such volume...");
    }

    @Test
    void rejectionCarriesPrivateDataUpToItsLimit() throws Exception {
        int limit = (int) limit(Limit.REJECT_PRIVATE_DATA);
        ConnectRequest request = request(near, acceptor.localAddress(), DEFAULTS);
        assertOneTooMany(Limit.REJECT_PRIVATE_DATA, limit, () -> request.reject(new byte[limit + 1]));

        request.reject(Bytes.array(limit, 1));

        Failure failure = near.next(Event.ConnectFailed.class).failure();
        assertThat(failure.reason()).isEqualTo(Reason.REJECTED);
        assertPadded(failure.privateData(), Bytes.array(limit, 1));
    }

    @Test
    void neitherSideSendsMoreReadsThanTheOtherServes() throws Exception {
        connect(DEFAULTS.withReadDepths(8, 4), DEFAULTS.withReadDepths(2, 16));

        PeerInfo ofClient = near.peer();
        PeerInfo ofServer = far.peer();
        if (fixture.negotiatesReadDepths()) {
            long served = has(Fixture.Quirk.IGNORES_INBOUND_READS)
                    ? limit(Limit.READ_DEPTH)
                    : has(Fixture.Quirk.RAISES_INBOUND_READS) ? 4 : 2;
            assertThat(ofServer.inboundReads()).isEqualTo(served);
            assertThat(ofClient.outboundReads()).isEqualTo(Math.min(4, served));
            assertThat(ofServer.outboundReads())
                    .isEqualTo(ofClient.inboundReads())
                    .isEqualTo(8);
        } else {
            assertThat(List.of(ofClient.inboundReads(), ofClient.outboundReads()))
                    .containsExactly(8, 4);
            assertThat(List.of(ofServer.inboundReads(), ofServer.outboundReads()))
                    .containsExactly(2, 16);
        }
    }

    @Test
    void readDepthOfZeroRefusesReadsAndCarriesSends() throws Exception {
        RemoteRegion remote = readable(far.random(8));
        connect(DEFAULTS.withReadDepths(0, 0));

        assertOneTooMany(Limit.READ_DEPTH, 0, () -> near.sends.read(1, near.blank(8), 0, 8, remote, 0));
        near.assertReaches(far);
    }

    @Test
    void requestBeyondTheBacklogIsRejectedUntilOneIsDecided() throws Exception {
        acceptor = listen(AcceptorOptions.defaults().withBacklog(2));
        InetSocketAddress address = acceptor.localAddress();
        ConnectRequest first = request(near, address, DEFAULTS);
        ConnectRequest second = request(queuePairOn(client), address, DEFAULTS);

        assertFails(Reason.REJECTED, () -> client.connect(address, OPTIONS));

        first.accept(far.queuePair, DEFAULTS);
        assertDevicesWork();
        assertThat(second.isPending()).isTrue();
    }

    @Test
    void acceptingAPeerThatGaveUpFails() throws Exception {
        ConnectRequest request = request(near, acceptor.localAddress(), DEFAULTS);

        near.queuePair.disconnect();

        near.next(Event.ConnectFailed.class);
        until("the request lapses", () -> !request.isPending());
        assertThatThrownBy(() -> request.accept(far.queuePair, DEFAULTS)).isInstanceOf(RdmaException.class);
        assertThat(far.queuePair.state()).isEqualTo(QueuePairState.ERROR);
    }

    @Test
    void closingTheAcceptorRejectsTheUndecidedKeepsTheAcceptedAndFreesThePort() throws Exception {
        InetSocketAddress address = acceptor.localAddress();
        assertFails(Reason.TIMED_OUT, () -> acceptor.next(MOMENT));
        assertFails(Reason.ADDRESS_UNAVAILABLE, () -> server.connectionManager().listen(address))
                .hasMessageContaining(Addresses.format(address));
        connect();
        TestQueuePair undecided = queuePairOn(client);
        ConnectRequest request = request(undecided, address, DEFAULTS);

        acceptor.close();

        assertThat(undecided.next(Event.ConnectFailed.class).failure().reason()).isEqualTo(Reason.REJECTED);
        assertThat(request.isPending()).isFalse();
        near.assertReaches(far);
        acceptor = keep(server.connectionManager().listen(address));
        assertDevicesWork();
    }

    @Test
    @DisplayName("U15: listening, resolving, connecting and transfers work over IPv6")
    void ipv6() throws Exception {
        // Asked for first, since a fixture without IPv6 aborts the test here.
        InetSocketAddress local = fixture.listenAddress(INET6);
        closeWith(client);
        closeWith(server);
        openDevices(INET6);
        Region source = far.random(200_000);
        connect();

        near.assertReads(readable(source), source.segment());
        Route route = client.connectionManager().resolve(acceptor.localAddress());
        assertThat(far.peer().address().getAddress())
                .isInstanceOf(Inet6Address.class)
                .isEqualTo(route.localAddress());
        Listener listener = listen(local, OPTIONS);
        ends(listener, listener.localAddress(), OPTIONS).assertWorks();
    }
}
