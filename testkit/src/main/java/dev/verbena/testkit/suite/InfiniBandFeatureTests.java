package dev.verbena.testkit.suite;

import static java.net.StandardProtocolFamily.INET;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Acceptor;
import dev.verbena.AcceptorOptions;
import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.ConnectParameters;
import dev.verbena.ConnectRequest;
import dev.verbena.ConnectionOptions;
import dev.verbena.DatagramService;
import dev.verbena.Destination;
import dev.verbena.Feature;
import dev.verbena.Limit;
import dev.verbena.Opcode;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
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
        QueuePair queuePair = keep(side.domain.createQueuePair(QueuePairOptions.datagram(side.completions)));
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
        InetAddress clientAddress =
                client.connectionManager().resolve(acceptor.localAddress()).localAddress();

        connectByHand(near, far, serverAddress);
        connectByHand(far, near, new InetSocketAddress(clientAddress, 0));

        near.assertReaches(far);
        far.assertReaches(near);
        assertThat(near.queuePair.query().get(Attribute.PEER_QUEUE_PAIR)).contains(far.queuePair.number());
    }

    private static void connectByHand(TestQueuePair side, TestQueuePair peer, InetSocketAddress address)
            throws RdmaException {
        side.queuePair.modify(
                QueuePairState.READY_TO_RECEIVE,
                Attributes.of(Attribute.PEER_ADDRESS, address)
                        .with(Attribute.PEER_QUEUE_PAIR, peer.queuePair.number())
                        .with(Attribute.PATH_MTU, 1024)
                        .with(Attribute.RECEIVE_PSN, 77)
                        .with(Attribute.INBOUND_READS, 1)
                        .with(Attribute.NOT_READY_DELAY, Duration.ofMillis(1)));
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
