package dev.verbena;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.spi.WorkRequest;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class DatagramTest extends OnFakeDevice {
    private static final InetAddress GROUP = InetAddress.ofLiteral("ff01::114");

    private QueuePair queuePair;
    private SendQueue sends;
    private AddressHandle path;
    private Destination destination;

    @BeforeEach
    void makeReady() throws RdmaException {
        queuePair =
                domain.createQueuePair(QueuePairOptions.datagram(completions).withSegments(2, 1));
        queuePair.modify(QueuePairState.READY_TO_RECEIVE, Attributes.of(Attribute.QUEUE_KEY, 5));
        queuePair.modify(QueuePairState.READY_TO_SEND, Attributes.of(Attribute.SEND_PSN, 0));
        sends = queuePair.sendQueue();
        path = domain.createAddressHandle(HOST);
        destination = new Destination(path, 42, 0x8001_0000);
    }

    @Test
    void providerSeesTheDestinationAndTheData() {
        sends.sendTo(1, region, 8, 100, destination).and(region, 0, 4).withImmediate(9);
        sends.flush();

        WorkRequest request = driverOf(queuePair).send(0);
        assertThat(request.addressHandle()).isSameAs(path.driver);
        assertThat(request.remoteQueuePair()).isEqualTo(42);
        assertThat(request.remoteKey()).isEqualTo(0x8001_0000);
        assertThat(request.opcode()).isEqualTo(Opcode.SEND_WITH_IMMEDIATE);
        assertThat(request.immediate()).isEqualTo(9);
        assertThat(request.length()).isEqualTo(104);
    }

    @Test
    void postedDatagramKeepsItsAddressHandleOpen() {
        sends.sendTo(1, region, 0, 8, destination);
        sends.flush();
        assertThatIllegalStateException().isThrownBy(path::close).withMessageContaining("address handle for");

        driverOf(queuePair).completeSend(0);
        assertThat(poll()).containsExactly(1L);
        path.close();

        assertThat(provider.closed).containsExactly("address handle");
        assertThatIllegalStateException()
                .isThrownBy(() -> sends.sendTo(2, region, 0, 8, destination))
                .withMessageContaining("is closed");
        assertThat(sends.flush()).isZero();
    }

    @Test
    void datagramAboveOnePacketIsRefusedAndHoldsNothing() {
        assertThatThrownBy(() -> sends.sendTo(1, region, 0, FakeProvider.DATAGRAM_SIZE, destination)
                        .and(region, 0, 1))
                .isInstanceOf(LimitExceededException.class)
                .hasMessageContainingAll("DATAGRAM_SIZE", "1024", "1025");

        assertThat(sends.available()).isEqualTo(sends.depth());
        path.close();
        region.close();
    }

    @Test
    void receivedDatagramNamesItsSenderAndAFailedOneDoesNot() {
        queuePair.receiveQueue().receive(1, region, 0, 140);
        queuePair.receiveQueue().receive(2, region, 140, 140);
        queuePair.receiveQueue().flush();
        driverOf(queuePair).completeReceive(0, Status.SUCCESS, 90, 42);
        driverOf(queuePair).completeReceive(1, Status.LOCAL_LENGTH_ERROR, 500, 43);
        List<String> seen = new ArrayList<>();

        completions.poll(
                new CompletionHandler() {
                    @Override
                    public void onCompletion(
                            QueuePair on, long id, Opcode opcode, Status status, long length, int immediate) {
                        seen.add(id + " " + status + " " + length);
                    }

                    @Override
                    public void onDatagram(
                            QueuePair on, long id, Opcode opcode, long length, int immediate, int sender) {
                        seen.add(id + " from " + sender + " " + length);
                    }
                },
                8);

        assertThat(seen).containsExactly("1 from 42 90", "2 LOCAL_LENGTH_ERROR 0");
    }

    @Test
    void plainHandlerGetsDatagramsAsCompletions() {
        queuePair.receiveQueue().receive(7, region, 0, 140);
        queuePair.receiveQueue().flush();
        driverOf(queuePair).completeReceive(0, Status.SUCCESS, 90, 42);

        assertThat(poll()).containsExactly(7L);
    }

    @Test
    void eachTypeOfQueuePairRefusesTheWorkOfTheOther() throws RdmaException {
        SendQueue reliable = connected().sendQueue();

        assertThatIllegalStateException()
                .isThrownBy(() -> reliable.sendTo(1, region, 0, 8, destination))
                .withMessageContaining("needs a DATAGRAM");
        assertThatIllegalStateException()
                .isThrownBy(() -> sends.write(1, region, 0, 8, REMOTE, 0))
                .withMessageContaining("needs a RELIABLE");
        assertThatIllegalStateException()
                .isThrownBy(() -> sends.sendTo(1, region, 0, 8, destination).invalidating(REMOTE))
                .withMessageContaining("an invalidation");
        assertThatIllegalStateException()
                .isThrownBy(() -> device.connectionManager()
                        .startConnect(queuePair, new InetSocketAddress(HOST, 1), ConnectParameters.defaults()))
                .withMessageContaining("only a RELIABLE");
    }

    @Test
    void addressHandleOfAnotherDomainIsRefused() throws RdmaException {
        Destination foreign = new Destination(device.createProtectionDomain().createAddressHandle(HOST), 1, 1);

        assertThatIllegalArgumentException()
                .isThrownBy(() -> sends.sendTo(1, region, 0, 8, foreign))
                .withMessageContaining("another protection domain");
        assertThat(sends.flush()).isZero();
    }

    @Test
    void queuePairNumberHas24Bits() {
        assertThat(new Destination(path, Destination.MULTICAST, 1).queuePair()).isEqualTo(0xFFFFFF);
        assertThatIllegalArgumentException().isThrownBy(() -> new Destination(path, 1 << 24, 1));
        assertThatIllegalArgumentException().isThrownBy(() -> new Destination(path, -1, 1));
    }

    @Test
    void groupIsJoinedAndLeft() throws RdmaException {
        queuePair.joinGroup(GROUP);
        assertThat(driverOf(queuePair).groups).containsExactly(GROUP);

        queuePair.leaveGroup(GROUP);
        assertThat(driverOf(queuePair).groups).isEmpty();
    }

    @Test
    void onlyAnOpenDatagramQueuePairJoinsAndOnlyAGroup() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> queuePair.joinGroup(HOST))
                .withMessageContaining("not a multicast address");
        assertThatIllegalStateException()
                .isThrownBy(() -> reliable().joinGroup(GROUP))
                .withMessageContaining("DATAGRAM");
        queuePair.close();
        assertThatIllegalStateException()
                .isThrownBy(() -> queuePair.joinGroup(GROUP))
                .withMessageContaining("closed");
    }

    @Test
    void datagramsDoNotImplyMulticast() throws RdmaException {
        try (Device unicast = new FakeProvider(Set.of(Feature.DATAGRAMS)).open()) {
            QueuePair other = unicast.defaultDomain()
                    .createQueuePair(QueuePairOptions.datagram(unicast.createCompletionQueue(1)));

            assertThatThrownBy(() -> other.joinGroup(GROUP))
                    .isInstanceOf(UnsupportedFeatureException.class)
                    .hasMessageContainingAll("fake0", "MULTICAST");
        }
    }
}
