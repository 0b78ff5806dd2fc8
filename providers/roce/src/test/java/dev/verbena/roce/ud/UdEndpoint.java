package dev.verbena.roce.ud;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.CompletionHandler;
import dev.verbena.CompletionQueue;
import dev.verbena.Destination;
import dev.verbena.Device;
import dev.verbena.Opcode;
import dev.verbena.ProtectionDomain;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.ReceiveQueue;
import dev.verbena.Region;
import dev.verbena.SharedReceiveQueue;
import dev.verbena.StagedSend;
import dev.verbena.Status;
import dev.verbena.Worker;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** A datagram queue pair that is ready to send. */
final class UdEndpoint implements CompletionHandler {
    static final int KEY = 0x1234_5678;
    static final Duration PATIENCE = Duration.ofSeconds(20);

    final QueuePair queuePair;

    private final ProtectionDomain domain;
    private final InetAddress address;
    private final CompletionQueue arrivals;
    private final List<Region> buffers = new ArrayList<>();
    private final ReceiveQueue receives;
    private Arrival arrival;

    UdEndpoint(Device device, InetAddress address, int key) throws RdmaException {
        this(device.worker(0), address, key);
    }

    UdEndpoint(Worker worker, InetAddress address, int key) throws RdmaException {
        this.address = address;
        domain = worker.device().defaultDomain();
        arrivals = worker.createCompletionQueue(64);
        queuePair = create(options(worker), key);
        receives = queuePair.receiveQueue();
    }

    /** One that takes its receives from {@code shared}. */
    UdEndpoint(Device device, InetAddress address, SharedReceiveQueue shared) throws RdmaException {
        this.address = address;
        domain = device.defaultDomain();
        arrivals = device.createCompletionQueue(64);
        queuePair = create(options(device.worker(0)).withSharedReceives(shared), KEY);
        receives = shared.receiveQueue();
    }

    private QueuePairOptions options(Worker worker) throws RdmaException {
        return QueuePairOptions.datagram(worker.createCompletionQueue(64))
                .withDepths(16, 16)
                .withReceiveCompletions(arrivals);
    }

    private QueuePair create(QueuePairOptions options, int key) throws RdmaException {
        QueuePair created = domain.createQueuePair(options);
        created.modify(QueuePairState.READY_TO_RECEIVE, Attributes.of(Attribute.QUEUE_KEY, key));
        created.modify(QueuePairState.READY_TO_SEND, Attributes.of(Attribute.SEND_PSN, 0xFFFFFF));
        return created;
    }

    /** Posts a receive with room for so much data. */
    UdEndpoint expect(int length) throws RdmaException {
        Region buffer = domain.allocate(40 + length);
        buffer.segment().fill((byte) 0x66);
        receives.receive(buffers.size(), buffer, 0, buffer.length());
        receives.flush();
        buffers.add(buffer);
        return this;
    }

    Destination to(UdEndpoint other, int key) throws RdmaException {
        return new Destination(domain.createAddressHandle(other.address), other.queuePair.number(), key);
    }

    Destination to(InetAddress group) throws RdmaException {
        return new Destination(domain.createAddressHandle(group), Destination.MULTICAST, KEY);
    }

    StagedSend stage(String text, Destination to) throws RdmaException {
        Region source = domain.allocate(text.length() + 1);
        source.segment().setString(0, text, US_ASCII);
        return queuePair.sendQueue().sendTo(0, source, 0, text.length(), to);
    }

    void send(String text, Destination to) throws RdmaException {
        stage(text, to);
        queuePair.sendQueue().flush();
    }

    Arrival take() throws RdmaException {
        assertThat(arrivals.await(PATIENCE)).as("a datagram arrives").isTrue();
        arrivals.poll(this, 1);
        return arrival;
    }

    @Override
    public void onCompletion(QueuePair on, long id, Opcode opcode, Status status, long length, int immediate) {
        throw new AssertionError("a receive ended with " + status);
    }

    @Override
    public void onDatagram(QueuePair on, long id, Opcode opcode, long length, int immediate, int sender) {
        MemorySegment buffer = buffers.get((int) id).segment();
        String text = new String(buffer.asSlice(40, length - 40).toArray(JAVA_BYTE), US_ASCII);
        arrival = new Arrival(buffer.asSlice(0, 40), text, opcode, immediate, sender);
    }

    record Arrival(MemorySegment header, String text, Opcode opcode, int immediate, int sender) {}
}
