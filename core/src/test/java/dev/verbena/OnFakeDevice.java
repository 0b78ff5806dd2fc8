package dev.verbena;

import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;

/** What the tests of the verbs start with: a fake device that has every feature. */
abstract class OnFakeDevice {
    static final InetAddress HOST = InetAddress.getLoopbackAddress();
    static final RemoteRegion REMOTE = new RemoteRegion(0x1000, 64, 77);

    static final Attributes TO_RECEIVE = Attributes.of(Attribute.PEER_ADDRESS, new InetSocketAddress(HOST, 0))
            .with(Attribute.PEER_QUEUE_PAIR, 9)
            .with(Attribute.PATH_MTU, 1024)
            .with(Attribute.RECEIVE_PSN, 1)
            .with(Attribute.INBOUND_READS, 4)
            .with(Attribute.NOT_READY_DELAY, Duration.ofMillis(1));
    static final Attributes TO_SEND = Attributes.of(Attribute.SEND_PSN, 2)
            .with(Attribute.ACK_TIMEOUT, Duration.ofMillis(100))
            .with(Attribute.RETRIES, 7)
            .with(Attribute.NOT_READY_RETRIES, 7)
            .with(Attribute.OUTBOUND_READS, 4);

    final FakeProvider provider = new FakeProvider();
    Device device;
    ProtectionDomain domain;
    CompletionQueue completions;
    Region region;

    @BeforeEach
    final void openDevice() throws RdmaException {
        device = provider.open();
        domain = device.defaultDomain();
        completions = device.createCompletionQueue(16);
        region = domain.allocate(4096);
    }

    @AfterEach
    final void closeDevice() {
        device.close();
    }

    /** Creates a reliable queue pair in INIT, whose queues are 4 deep with 2 segments. */
    final QueuePair reliable() throws RdmaException {
        return domain.createQueuePair(
                QueuePairOptions.reliable(completions).withDepths(4, 4).withSegments(2, 2));
    }

    final QueuePair connected() throws RdmaException {
        QueuePair queuePair = reliable();
        queuePair.modify(QueuePairState.READY_TO_RECEIVE, TO_RECEIVE);
        queuePair.modify(QueuePairState.READY_TO_SEND, TO_SEND);
        return queuePair;
    }

    final FakeQueuePair driverOf(QueuePair queuePair) {
        return provider.queuePairs.get(queuePair.number() - 1);
    }

    /** Polls, and returns the ids. */
    final List<Long> poll() {
        List<Long> ids = new ArrayList<>();
        completions.poll((_, id, _, _, _, _) -> ids.add(id), 16);
        return ids;
    }
}
