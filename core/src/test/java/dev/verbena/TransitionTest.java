package dev.verbena;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.EnumSet;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class TransitionTest extends OnFakeDevice {
    @Test
    void manualStepsReachTheProviderWithTheirAttributes() throws RdmaException {
        QueuePair queuePair = connected();

        assertThat(queuePair.state()).isEqualTo(QueuePairState.READY_TO_SEND);
        assertThat(driverOf(queuePair).transitions)
                .containsExactly(QueuePairState.READY_TO_RECEIVE, QueuePairState.READY_TO_SEND);
        assertThat(queuePair.query()).isEqualTo(TO_SEND);
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "RESET            | [RESET, INIT, ERROR]",
                "INIT             | [RESET, INIT, READY_TO_RECEIVE, ERROR]",
                "READY_TO_RECEIVE | [READY_TO_SEND, ERROR]",
                "READY_TO_SEND    | [READY_TO_SEND, ERROR]",
                "ERROR            | [RESET, ERROR]"
            })
    void everyOtherStepIsRefusedWithTheLegalOnes(QueuePairState from, String legal) throws RdmaException {
        for (QueuePairState to : QueuePairState.values()) {
            try (QueuePair queuePair = inState(from)) {
                if (legal.contains(to.name())) {
                    step(queuePair, to);
                    assertThat(queuePair.state()).isEqualTo(to);
                } else {
                    assertThatIllegalStateException()
                            .isThrownBy(() -> step(queuePair, to))
                            .withMessage(
                                    "a queue pair cannot go from %s to %s; from there it can go to %s",
                                    from, to, legal);
                    assertThat(queuePair.state()).isEqualTo(from);
                }
            }
        }
    }

    private QueuePair inState(QueuePairState state) throws RdmaException {
        QueuePair queuePair = reliable();
        if (state == QueuePairState.READY_TO_SEND) {
            step(queuePair, QueuePairState.READY_TO_RECEIVE);
        }
        step(queuePair, state);
        return queuePair;
    }

    private static void step(QueuePair queuePair, QueuePairState to) throws RdmaException {
        if (to == QueuePairState.READY_TO_RECEIVE) {
            queuePair.modify(to, TO_RECEIVE);
        } else if (to == QueuePairState.READY_TO_SEND && queuePair.state() != to) {
            queuePair.modify(to, TO_SEND);
        } else {
            queuePair.modify(to);
        }
    }

    @Test
    void missingAndSurplusAttributesAreAllNamed() throws RdmaException {
        QueuePair queuePair = inState(QueuePairState.READY_TO_RECEIVE);
        Attributes wrong =
                Attributes.of(Attribute.SEND_PSN, 1).with(Attribute.RETRIES, 3).with(Attribute.PATH_MTU, 256);

        assertThatIllegalArgumentException()
                .isThrownBy(() -> queuePair.modify(QueuePairState.READY_TO_SEND, wrong))
                .withMessage("wrong attributes to go from READY_TO_RECEIVE to READY_TO_SEND;"
                        + " missing: [ACK_TIMEOUT, NOT_READY_RETRIES, OUTBOUND_READS]; surplus: [PATH_MTU]");
        assertThat(driverOf(queuePair).transitions).containsExactly(QueuePairState.READY_TO_RECEIVE);
    }

    @Test
    void datagramQueuePairNeedsItsKeyAndNoPeer() throws RdmaException {
        QueuePair queuePair = domain.createQueuePair(QueuePairOptions.datagram(completions));

        assertThatIllegalArgumentException()
                .isThrownBy(() ->
                        queuePair.modify(QueuePairState.READY_TO_RECEIVE, Attributes.of(Attribute.PEER_QUEUE_PAIR, 1)))
                .withMessageEndingWith("missing: [QUEUE_KEY]; surplus: [PEER_QUEUE_PAIR]");
    }

    @Test
    void unreliableQueuePairNeedsItsPeerAndNothingOfRetries() throws RdmaException {
        QueuePair queuePair = domain.createQueuePair(QueuePairOptions.unreliable(completions));

        assertThatIllegalArgumentException()
                .isThrownBy(() ->
                        queuePair.modify(QueuePairState.READY_TO_RECEIVE, Attributes.of(Attribute.INBOUND_READS, 1)))
                .withMessageEndingWith(
                        "missing: [PEER_ADDRESS, PEER_QUEUE_PAIR, PATH_MTU, RECEIVE_PSN]; surplus: [INBOUND_READS]");
    }

    @Test
    void remoteAccessIsCopiedAndGoesWithEachStepOfAConnectedQueuePair() throws RdmaException {
        Set<Access> rights = EnumSet.of(Access.REMOTE_READ);
        Attributes access = Attributes.of(Attribute.REMOTE_ACCESS, rights);
        QueuePair queuePair = reliable();

        queuePair.modify(QueuePairState.INIT, access);
        queuePair.modify(QueuePairState.READY_TO_RECEIVE, TO_RECEIVE.with(Attribute.REMOTE_ACCESS, rights));
        queuePair.modify(QueuePairState.READY_TO_SEND, TO_SEND.with(Attribute.REMOTE_ACCESS, rights));
        rights.clear();
        queuePair.modify(QueuePairState.READY_TO_SEND, access);

        assertThat(queuePair.query().get(Attribute.REMOTE_ACCESS)).contains(Set.of(Access.REMOTE_READ));
        QueuePair datagram = domain.createQueuePair(QueuePairOptions.datagram(completions));
        assertThatIllegalArgumentException()
                .isThrownBy(() -> datagram.modify(QueuePairState.INIT, access))
                .withMessageEndingWith("surplus: [REMOTE_ACCESS]");
    }

    @Test
    void theNotReadyDelayChangesOnALiveConnectionAndTheRetriesDoNot() throws RdmaException {
        QueuePair queuePair = connected();
        Attributes delay = Attributes.of(Attribute.NOT_READY_DELAY, Duration.ofMillis(5));

        queuePair.modify(QueuePairState.READY_TO_SEND, delay);

        assertThat(queuePair.query()).isEqualTo(delay);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> queuePair.modify(QueuePairState.READY_TO_SEND, delay.with(Attribute.RETRIES, 1)))
                .withMessageEndingWith("READY_TO_SEND; surplus: [RETRIES]");
    }

    @Test
    void readDepthIsBoundedByTheDeviceAndZeroForbidsReads() throws RdmaException {
        QueuePair queuePair = inState(QueuePairState.READY_TO_RECEIVE);
        assertThatThrownBy(() ->
                        queuePair.modify(QueuePairState.READY_TO_SEND, TO_SEND.with(Attribute.OUTBOUND_READS, 17)))
                .isInstanceOf(LimitExceededException.class)
                .hasMessageContainingAll("16", "17", "lower OUTBOUND_READS");

        queuePair.modify(QueuePairState.READY_TO_SEND, TO_SEND.with(Attribute.OUTBOUND_READS, 0));

        assertThatThrownBy(() -> queuePair.sendQueue().read(1, region, 0, 8, REMOTE, 0))
                .isInstanceOf(LimitExceededException.class)
                .hasMessageContaining("READ_DEPTH");
    }

    @Test
    void stepThatTheProviderRefusesChangesNothing() throws RdmaException {
        QueuePair queuePair = reliable();
        driverOf(queuePair).refusal = new RdmaException(Reason.NO_ROUTE, "no path");

        assertThatThrownBy(() -> step(queuePair, QueuePairState.READY_TO_RECEIVE))
                .hasMessage("no path");
        assertThat(queuePair.state()).isEqualTo(QueuePairState.INIT);
    }

    @Test
    void queuePairThatIsConnectingCannotBeMovedByHandOrConnectedAgain() throws RdmaException {
        QueuePair queuePair = reliable();
        startConnect(queuePair);

        assertThatIllegalStateException()
                .isThrownBy(() -> step(queuePair, QueuePairState.READY_TO_RECEIVE))
                .withMessageContaining("is connecting");
        assertThatIllegalStateException()
                .isThrownBy(() -> startConnect(queuePair))
                .withMessageContaining("already connecting");
    }

    @Test
    void connectingWithReceivesThatWereNeverFlushedIsRefused() throws RdmaException {
        QueuePair queuePair = reliable();
        queuePair.receiveQueue().receive(1, region, 0, 8);

        assertThatIllegalStateException()
                .isThrownBy(() -> startConnect(queuePair))
                .withMessageContaining("flush()");
    }

    private void startConnect(QueuePair queuePair) {
        device.connectionManager()
                .startConnect(queuePair, new InetSocketAddress(HOST, 1), ConnectParameters.defaults());
    }
}
