package dev.verbena.testkit.suite;

import static java.net.StandardProtocolFamily.INET;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Acceptor;
import dev.verbena.AcceptorOptions;
import dev.verbena.Access;
import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.ConnectParameters;
import dev.verbena.ConnectRequest;
import dev.verbena.ConnectionOptions;
import dev.verbena.DatagramService;
import dev.verbena.Destination;
import dev.verbena.Event;
import dev.verbena.Feature;
import dev.verbena.Limit;
import dev.verbena.Opcode;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.Status;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.EnumSet;
import java.util.Set;
import org.junit.jupiter.api.Test;

/** What only an InfiniBand transport has: each works where the capabilities say so, and is refused elsewhere. */
abstract class InfiniBandFeatureTests extends ProviderTestBase {
    private static final int QUEUE_KEY = 0x1234_5678;
    private static final int NETWORK_HEADER = 40;

    @Test
    void datagramArrivesBehindItsNetworkHeader() throws Exception {
        InetAddress address = acceptor.localAddress().getAddress();
        if (!supports(Feature.DATAGRAMS)) {
            assertLacks(Feature.DATAGRAMS, () -> datagramQueuePair(near, QUEUE_KEY));
            assertLacks(Feature.DATAGRAMS, () -> near.domain.createAddressHandle(address));
            return;
        }
        QueuePair sender = datagramQueuePair(near, QUEUE_KEY);
        QueuePair receiver = datagramQueuePair(far, QUEUE_KEY);
        Region source = near.random(100);
        Region target = far.blank(NETWORK_HEADER + 100);
        receiver.receiveQueue().receive(1, target, 0, target.length());
        receiver.receiveQueue().flush();

        Destination to = new Destination(keep(near.domain.createAddressHandle(address)), receiver.number(), QUEUE_KEY);
        sender.sendQueue().sendTo(2, source, 0, 100, to);
        sender.sendQueue().flush();

        assertThat(near.take()).isEqualTo(Completion.success(2, Opcode.SEND, 100));
        far.assertReceived(1, NETWORK_HEADER + 100);
        assertSameBytes(target.segment().asSlice(NETWORK_HEADER), source.segment());
    }

    @Test
    void datagramsGoInlineAndMayBeEmpty() throws Exception {
        if (lacks(Feature.DATAGRAMS, () -> datagramQueuePair(near, QUEUE_KEY))) {
            return;
        }
        QueuePair sender = datagramQueuePair(near, QUEUE_KEY);
        QueuePair bare = ready(near, QueuePairOptions.datagram(near.completions).withInlineSize(0), QUEUE_KEY);
        QueuePair receiver = datagramQueuePair(far, QUEUE_KEY);
        Region target = far.blank(2 * 100);
        TestQueuePair.postReceives(receiver.receiveQueue(), target, 2, 100);
        MemorySegment message = Bytes.random(20, 1);

        sender.sendQueue().sendInlineTo(1, message, 4, 16, destinationOf(receiver));
        sender.sendQueue().flush();
        far.assertReceived(0, NETWORK_HEADER + 16);
        bare.sendQueue().sendInlineTo(2, MemorySegment.NULL, 0, 0, destinationOf(receiver));
        bare.sendQueue().flush();

        far.assertReceived(1, NETWORK_HEADER);
        assertSameBytes(target.segment().asSlice(NETWORK_HEADER, 16), message.asSlice(4));
    }

    @Test
    void longDatagramFailsOnlyItsReceiveWithLengthErrors() throws Exception {
        QueuePairOptions options = QueuePairOptions.datagram(far.completions).withLengthErrors();
        if (lacks(Feature.DATAGRAMS, () -> ready(far, options, QUEUE_KEY))
                || lacks(Feature.RESPONDER_CONTROLS, () -> ready(far, options, QUEUE_KEY))) {
            return;
        }
        QueuePair sender = datagramQueuePair(near, QUEUE_KEY);
        QueuePair receiver = ready(far, options, QUEUE_KEY);
        TestQueuePair.postReceives(receiver.receiveQueue(), far.blank(100), 2, NETWORK_HEADER + 1);

        sender.sendQueue().sendTo(1, near.random(2), 0, 2, destinationOf(receiver));
        sender.sendQueue().sendTo(2, near.random(1), 0, 1, destinationOf(receiver));
        sender.sendQueue().flush();

        assertThat(far.take()).isEqualTo(Completion.failed(0, Opcode.RECEIVE, Status.LOCAL_LENGTH_ERROR));
        far.assertReceived(1, NETWORK_HEADER + 1);
        assertThat(receiver.state()).isEqualTo(QueuePairState.READY_TO_SEND);
    }

    @Test
    void datagramQueuePairTakesLocalRequests() throws Exception {
        if (lacks(Feature.DATAGRAMS, () -> datagramQueuePair(near, QUEUE_KEY))
                || lacks(Feature.LOCAL_REQUESTS, () -> near.sends.nop(1))) {
            return;
        }
        QueuePair sender = datagramQueuePair(near, QUEUE_KEY);
        QueuePair receiver = datagramQueuePair(far, QUEUE_KEY);
        receiver.receiveQueue().receive(1).failing(Status.LOCAL_PROTECTION_ERROR);
        receiver.receiveQueue().flush();

        sender.sendQueue().sendTo(1, near.random(1), 0, 1, destinationOf(receiver));
        sender.sendQueue().nop(2);
        sender.sendQueue().nop(3).failing(Status.LOCAL_OPERATION_ERROR);
        sender.sendQueue().flush();

        assertThat(near.take(3))
                .containsExactly(
                        Completion.success(1, Opcode.SEND, 1),
                        Completion.success(2, Opcode.NOP, 0),
                        Completion.failed(3, Opcode.NOP, Status.LOCAL_OPERATION_ERROR));
        assertThat(far.take()).isEqualTo(Completion.failed(1, Opcode.RECEIVE, Status.LOCAL_PROTECTION_ERROR));
        assertThat(receiver.state()).isEqualTo(QueuePairState.ERROR);
    }

    private Destination destinationOf(QueuePair receiver) throws RdmaException {
        InetAddress address = acceptor.localAddress().getAddress();
        return new Destination(keep(near.domain.createAddressHandle(address)), receiver.number(), QUEUE_KEY);
    }

    @Test
    void lookUpFindsTheQueuePairThatAnswers() throws Exception {
        AcceptorOptions options = AcceptorOptions.defaults().forDatagrams();
        if (!supports(Feature.DATAGRAMS)) {
            assertLacks(Feature.DATAGRAMS, () -> listen(options));
            assertLacks(Feature.DATAGRAMS, () -> client.connectionManager().lookUp(acceptor.localAddress(), DEFAULTS));
            return;
        }
        Acceptor service = listen(options);
        QueuePair receiver = datagramQueuePair(far, DatagramService.STANDARD_QUEUE_KEY);
        byte[] question = Bytes.array((int) limit(Limit.LOOK_UP_PRIVATE_DATA), 1);
        byte[] answer = Bytes.array((int) limit(Limit.ANSWER_PRIVATE_DATA), 2);

        Call<DatagramService> found = Call.start(
                () -> client.connectionManager().lookUp(service.localAddress(), DEFAULTS.withPrivateData(question)));
        ConnectRequest request = service.next(PATIENCE);
        assertPadded(request.peer().privateData(), question);
        request.answer(receiver, answer);

        DatagramService result = found.result();
        assertThat(result.queuePair()).isEqualTo(receiver.number());
        assertThat(result.queueKey()).isEqualTo(DatagramService.STANDARD_QUEUE_KEY);
        assertPadded(result.privateData(), answer);
    }

    private QueuePair datagramQueuePair(TestQueuePair side, int queueKey) throws RdmaException {
        return ready(side, QueuePairOptions.datagram(side.completions), queueKey);
    }

    private QueuePair ready(TestQueuePair side, QueuePairOptions options, int queueKey) throws RdmaException {
        QueuePair queuePair = keep(side.domain.createQueuePair(options));
        queuePair.modify(QueuePairState.READY_TO_RECEIVE, Attributes.of(Attribute.QUEUE_KEY, queueKey));
        queuePair.modify(QueuePairState.READY_TO_SEND, Attributes.of(Attribute.SEND_PSN, 0));
        return queuePair;
    }

    @Test
    void reliableQueuePairJoinsNoMulticastGroup() {
        Call.Action join = () -> near.queuePair.joinGroup(InetAddress.ofLiteral("ff01::114"));
        if (!lacks(Feature.MULTICAST, join)) {
            assertIllegalState("DATAGRAM", join);
        }
    }

    @Test
    void queuePairsConnectByHand() throws Exception {
        InetSocketAddress serverAddress = fixture.listenAddress(INET);
        if (lacks(Feature.MANUAL_CONNECTION, () -> connectByHand(near, far, serverAddress))) {
            assertThat(near.queuePair.state()).isEqualTo(QueuePairState.INIT);
            return;
        }
        connectByHand(near, far, serverAddress);
        connectByHand(far, near, clientAddress());

        near.assertReaches(far);
        far.assertReaches(near);
        assertThat(near.queuePair.query().get(Attribute.PEER_QUEUE_PAIR)).contains(far.queuePair.number());
    }

    @Test
    void responderAnnouncesItsFirstPacketAndHonoursItsAccessFlags() throws Exception {
        Attributes readOnly = Attributes.of(Attribute.REMOTE_ACCESS, Set.of(Access.REMOTE_READ));
        if (lacks(Feature.RESPONDER_CONTROLS, () -> far.queuePair.modify(QueuePairState.INIT, readOnly))) {
            return;
        }
        far.queuePair.modify(QueuePairState.INIT, readOnly);
        connectByHand(near, far, fixture.listenAddress(INET));
        receiveByHand(far, near, clientAddress());
        Region region = far.random(8);
        RemoteRegion remote = readWritable(region);
        assertNoEvent("before any packet", far.events);

        near.assertReads(remote, region.segment());
        near.assertReaches(far);
        assertThat(far.next(Event.CommunicationEstablished.class).queuePair()).isEqualTo(far.queuePair);
        near.sends.write(1, near.random(8), 0, 8, remote, 0);

        near.assertFailed(Completion.failed(1, Opcode.WRITE, Status.REMOTE_INVALID_REQUEST));
        far.assertEnds(Reason.ACCESS_VIOLATION);
        assertThat(far.queuePair.refusal()).contains(Status.REMOTE_INVALID_REQUEST);
        assertThat(far.queuePair.query().get(Attribute.REMOTE_ACCESS)).contains(Set.of(Access.REMOTE_READ));
        far.queuePair.modify(QueuePairState.RESET);
        assertThat(far.queuePair.refusal()).isEmpty();
        assertThat(far.queuePair.query().get(Attribute.REMOTE_ACCESS)).contains(EnumSet.allOf(Access.class));
    }

    @Test
    void unreliableConnectionCarriesMoreThanASocketHolds() throws Exception {
        QueuePairOptions options = QueuePairOptions.unreliable(near.completions);
        if (lacks(Feature.UNRELIABLE_CONNECTIONS, () -> near.domain.createQueuePair(options))) {
            return;
        }
        QueuePair sender = keep(near.domain.createQueuePair(options));
        QueuePair receiver = keep(far.domain.createQueuePair(QueuePairOptions.unreliable(far.completions)));
        connectUnreliable(sender, receiver, fixture.listenAddress(INET));
        connectUnreliable(receiver, sender, clientAddress());
        int size = scaled(32) * MIB;
        Region source = near.random(size);
        Region written = far.blank(size);
        Region received = far.blank(size);
        receiver.receiveQueue().receive(1);
        receiver.receiveQueue().receive(2, received, 0, size);
        receiver.receiveQueue().flush();

        sender.sendQueue().write(1, source, 0, size, writable(written), 0).withImmediate(7);
        sender.sendQueue().nop(2);
        sender.sendQueue().send(3, source, 0, size);
        sender.sendQueue().flush();

        assertThat(near.take(3)).extracting(Completion::id).containsExactly(1L, 2L, 3L);
        assertThat(far.take(2))
                .containsExactly(
                        new Completion(1, Opcode.RECEIVE_WRITE_WITH_IMMEDIATE, Status.SUCCESS, size, 7),
                        Completion.success(2, Opcode.RECEIVE, size));
        assertSameBytes(written.segment(), source.segment());
        assertSameBytes(received.segment(), source.segment());
        assertIllegalState("RELIABLE", () -> sender.sendQueue().read(4, source, 0, 1, readable(written), 0));
        assertIllegalState(
                "invalidation", () -> sender.sendQueue().send(5, source, 0, 1).invalidating(RemoteRegion.EMPTY));
    }

    private static void connectUnreliable(QueuePair own, QueuePair peer, InetSocketAddress address)
            throws RdmaException {
        own.modify(QueuePairState.READY_TO_RECEIVE, pathTo(peer, address));
        own.modify(QueuePairState.READY_TO_SEND, Attributes.of(Attribute.SEND_PSN, 77));
    }

    private InetSocketAddress clientAddress() throws RdmaException {
        return new InetSocketAddress(
                client.connectionManager().resolve(acceptor.localAddress()).localAddress(), 0);
    }

    private static Attributes pathTo(QueuePair peer, InetSocketAddress address) {
        return Attributes.of(Attribute.PEER_ADDRESS, address)
                .with(Attribute.PEER_QUEUE_PAIR, peer.number())
                .with(Attribute.PATH_MTU, 1024)
                .with(Attribute.RECEIVE_PSN, 77);
    }

    private static void receiveByHand(TestQueuePair side, TestQueuePair peer, InetSocketAddress address)
            throws RdmaException {
        side.queuePair.modify(
                QueuePairState.READY_TO_RECEIVE,
                pathTo(peer.queuePair, address)
                        .with(Attribute.INBOUND_READS, 1)
                        .with(Attribute.NOT_READY_DELAY, Duration.ofMillis(1)));
    }

    private static void connectByHand(TestQueuePair side, TestQueuePair peer, InetSocketAddress address)
            throws RdmaException {
        receiveByHand(side, peer, address);
        side.queuePair.modify(
                QueuePairState.READY_TO_SEND,
                Attributes.of(Attribute.SEND_PSN, 77)
                        .with(Attribute.ACK_TIMEOUT, Duration.ofMillis(500))
                        .with(Attribute.RETRIES, 7)
                        .with(Attribute.NOT_READY_RETRIES, 7)
                        .with(Attribute.OUTBOUND_READS, 1));
    }

    @Test
    void serviceIdTakesThePlaceOfThePort() throws Exception {
        ConnectionOptions options = OPTIONS.withParameters(DEFAULTS.withServiceId(0x1000_0000_0000_0042L));
        if (!lacks(
                Feature.SERVICE_IDS, () -> listen(options), () -> client.connect(acceptor.localAddress(), options))) {
            ends(options, options).assertWorks();
        }
    }

    @Test
    void serviceIdLeavesAllThePrivateDataToTheApplication() throws Exception {
        long id = 0x1000_0000_0000_0043L;
        if (lacks(Feature.SERVICE_IDS, () -> askFor(id, new byte[0]))) {
            return;
        }
        Acceptor service = listen(AcceptorOptions.defaults().withServiceId(id));
        int most = (int) limit(Limit.SERVICE_ID_PRIVATE_DATA);
        assertThat(most).isGreaterThan((int) limit(Limit.CONNECT_PRIVATE_DATA));
        byte[] data = Bytes.array(most, 3);

        assertOneTooMany(Limit.SERVICE_ID_PRIVATE_DATA, most, () -> askFor(id, new byte[most + 1]));
        askFor(id, data);

        assertPadded(service.next(PATIENCE).peer().privateData(), data);
    }

    private void askFor(long serviceId, byte[] privateData) {
        ConnectParameters parameters = DEFAULTS.withServiceId(serviceId).withPrivateData(privateData);
        client.connectionManager().startConnect(near.queuePair, acceptor.localAddress(), parameters);
    }
}
