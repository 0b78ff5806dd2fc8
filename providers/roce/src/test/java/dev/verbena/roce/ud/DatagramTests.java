package dev.verbena.roce.ud;

import static dev.verbena.roce.ud.UdEndpoint.KEY;
import static dev.verbena.roce.ud.UdEndpoint.PATIENCE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.Acceptor;
import dev.verbena.AcceptorOptions;
import dev.verbena.AddressHandle;
import dev.verbena.ConnectParameters;
import dev.verbena.DatagramService;
import dev.verbena.Destination;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Event;
import dev.verbena.EventQueue;
import dev.verbena.LimitExceededException;
import dev.verbena.NetworkHeader;
import dev.verbena.Opcode;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.SharedReceiveQueue;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** What holds on every kind of network. Where a datagram must not arrive, a later one shows that it did not. */
abstract class DatagramTests {
    static final InetAddress GROUP = InetAddress.ofLiteral("239.255.77.1");
    static final DeviceOptions ROCE = DeviceOptions.of("roce").withSetting("roce.mtu", "1024");

    InetAddress here;
    InetAddress there;
    Device client;
    Device server;
    UdEndpoint near;
    UdEndpoint far;

    /** Returns the address of the first or second host. */
    abstract InetAddress host(int number);

    abstract Device open(InetAddress host) throws IOException;

    @BeforeEach
    final void openDevices() throws IOException {
        use(host(1), host(2));
    }

    final void use(InetAddress clientHost, InetAddress serverHost) throws IOException {
        here = clientHost;
        there = serverHost;
        client = open(here);
        server = open(there);
        near = new UdEndpoint(client, here, KEY);
        far = new UdEndpoint(server, there, KEY);
    }

    @Test
    void datagramOfEachSizeNamesItsSender() throws IOException {
        for (int length : List.of(0, 1, 2, 3, 4, 1023, 1024)) {
            near.send("x".repeat(length), near.to(far.expect(length), KEY));

            UdEndpoint.Arrival arrival = far.take();
            assertThat(arrival.text()).isEqualTo("x".repeat(length));
            assertThat(arrival.opcode()).isEqualTo(Opcode.RECEIVE);
            assertThat(arrival.sender()).isEqualTo(near.queuePair.number());
            assertThat(NetworkHeader.source(arrival.header(), 0)).isEqualTo(here);
            assertThat(NetworkHeader.destination(arrival.header(), 0)).isEqualTo(there);
        }
        assertThatThrownBy(() -> near.send("x".repeat(1025), near.to(far, KEY)))
                .isInstanceOf(LimitExceededException.class);
    }

    @Test
    void oneFlushCarriesImmediateDataAndServesSeveralHosts() throws IOException {
        UdEndpoint local = new UdEndpoint(client, here, KEY).expect(8);
        near.stage("first", near.to(far.expect(8), KEY)).withImmediate(0xCAFE_0001);
        near.stage("second", near.to(local, KEY));
        near.send("third", near.to(far.expect(8), KEY));

        assertThat(far.take())
                .extracting(UdEndpoint.Arrival::text, UdEndpoint.Arrival::opcode, UdEndpoint.Arrival::immediate)
                .containsExactly("first", Opcode.RECEIVE_WITH_IMMEDIATE, 0xCAFE_0001);
        assertThat(local.take().text()).isEqualTo("second");
        assertThat(far.take().text()).isEqualTo("third");
    }

    @Test
    void keyMustMatchAndItsTopBitStandsForTheSendersOwn() throws IOException {
        UdEndpoint stranger = new UdEndpoint(client, here, KEY + 1);
        far.expect(8);

        near.send("wrong", near.to(far, KEY + 1));
        stranger.send("its own", stranger.to(far, KEY | 1 << 31));
        near.send("right", near.to(far, 1 << 31));

        assertThat(far.take().text()).isEqualTo("right");
        assertThat(server.counters()).containsEntry("dropped.misaddressed", 2L);
    }

    @Test
    void datagramWithNoRoomOrNoReceiverIsCountedAndEndsNothing() throws IOException {
        UdEndpoint empty = new UdEndpoint(server, there, KEY);
        UdEndpoint closed = new UdEndpoint(server, there, KEY);
        closed.queuePair.close();
        QueuePair reliable =
                server.defaultDomain().createQueuePair(QueuePairOptions.reliable(server.createCompletionQueue(512)));
        far.expect(4);

        near.send("none", near.to(empty, KEY));
        near.send("gone", near.to(closed, KEY));
        near.send("type", new Destination(near.to(far, KEY).path(), reliable.number(), KEY));
        near.send("12345", near.to(far, KEY));
        near.send("fits", near.to(far, KEY));

        assertThat(far.take().text()).isEqualTo("fits");
        assertThat(empty.queuePair.counters()).containsEntry("dropped.no_receive", 1L);
        assertThat(far.queuePair.counters()).containsEntry("dropped.too_long", 1L);
        assertThat(server.counters()).containsEntry("dropped.misaddressed", 2L);
    }

    @Test
    void queuePairsTakeTurnsAtASharedQueue() throws IOException {
        SharedReceiveQueue shared = server.defaultDomain().createSharedReceiveQueue(4, 1);
        UdEndpoint one = new UdEndpoint(server, there, shared).expect(8);
        UdEndpoint two = new UdEndpoint(server, there, shared).expect(8);

        near.send("one", near.to(one, KEY));
        near.send("two", near.to(two, KEY));

        assertThat(one.take().text()).isEqualTo("one");
        assertThat(two.take().text()).isEqualTo("two");
    }

    @Test
    void datagramThatIsTooLongLeavesASharedReceiveToTheOthers() throws IOException {
        SharedReceiveQueue shared = server.defaultDomain().createSharedReceiveQueue(4, 1);
        UdEndpoint one = new UdEndpoint(server, there, shared);
        UdEndpoint two = new UdEndpoint(server, there, shared).expect(8);

        near.send("longer than eight", near.to(one, KEY));
        near.send("two", near.to(two, KEY));

        assertThat(two.take().text()).isEqualTo("two");
    }

    @Test
    void serviceIsLookedUpAndAnswersItsCaller() throws IOException {
        Acceptor acceptor = server.connectionManager()
                .listen(
                        new InetSocketAddress(there, 0),
                        AcceptorOptions.defaults().forDatagrams());
        EventQueue events = client.createEventQueue();
        client.connectionManager().startLookUp(acceptor.localAddress(), ConnectParameters.defaults(), events);
        acceptor.next(PATIENCE).answer(far.expect(8).queuePair, new byte[0]);
        DatagramService service = ((Event.ServiceFound) events.next(PATIENCE).orElseThrow()).service();

        near.expect(8).send("ask", service.via(client.defaultDomain().createAddressHandle(there)));
        UdEndpoint.Arrival asked = far.take();
        AddressHandle back = server.defaultDomain().createAddressHandle(NetworkHeader.source(asked.header(), 0));
        far.send("answer", new Destination(back, asked.sender(), KEY));

        assertThat(near.take().text()).isEqualTo("answer");
        acceptor.close();
        assertFails(Reason.REFUSED, () -> lookUp(service.address()));
    }

    @Test
    void groupReachesEachMemberOnceUntilItLeaves() throws IOException {
        UdEndpoint other = new UdEndpoint(server, there, KEY);
        List<UdEndpoint> members = List.of(near, far, other);
        for (UdEndpoint member : members) {
            member.expect(8).expect(8).queuePair.joinGroup(GROUP);
        }
        far.queuePair.joinGroup(GROUP);

        near.send("all", near.to(GROUP));
        for (UdEndpoint member : members) {
            UdEndpoint.Arrival arrival = member.take();
            assertThat(arrival.text()).isEqualTo("all");
            assertThat(NetworkHeader.destination(arrival.header(), 0)).isEqualTo(GROUP);
        }

        far.queuePair.leaveGroup(GROUP);
        near.send("some", near.to(GROUP));
        assertThat(other.take().text()).isEqualTo("some");
        other.queuePair.close();
        far.queuePair.joinGroup(GROUP);
        near.send("again", near.to(GROUP));
        assertThat(far.take().text()).isEqualTo("again");
    }

    final DatagramService lookUp(InetSocketAddress service) throws RdmaException {
        return client.connectionManager().lookUp(service, ConnectParameters.defaults());
    }

    static void assertFails(Reason reason, ThrowingCallable call) {
        assertThatThrownBy(call)
                .isInstanceOfSatisfying(
                        RdmaException.class, e -> assertThat(e.reason()).isEqualTo(reason));
    }
}
