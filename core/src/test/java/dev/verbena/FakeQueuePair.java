package dev.verbena;

import dev.verbena.spi.QueuePairDriver;
import dev.verbena.spi.QueuePairSetup;
import dev.verbena.spi.WorkRequest;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** The queue pair of a {@link FakeProvider}. */
final class FakeQueuePair implements QueuePairDriver {
    final QueuePairSetup setup;
    final List<QueuePairState> transitions = new ArrayList<>();
    final Set<InetAddress> groups = new HashSet<>();
    int doorbells;

    /** What {@link #modify} throws, if anything. */
    RdmaException refusal;

    private final int number;
    private final Runnable onClose;
    private Attributes latest = Attributes.none();

    FakeQueuePair(int number, QueuePairSetup setup, Runnable onClose) {
        this.number = number;
        this.setup = setup;
        this.onClose = onClose;
    }

    WorkRequest send(long sequence) {
        return setup.sends().at(sequence);
    }

    void completeSend(long sequence) {
        WorkRequest request = send(sequence);
        request.complete(setup.events(), request.opcode(), Status.SUCCESS, request.length(), 0);
        ((FakeProvider.FakeCompletionQueue) setup.sendCompletions()).completed.add(request);
    }

    void completeReceive(long sequence, Status status, long length, int sender) {
        WorkRequest request = setup.receives().at(sequence);
        request.setRemoteQueuePair(sender);
        request.complete(setup.events(), Opcode.RECEIVE, status, length, 0);
        ((FakeProvider.FakeCompletionQueue) setup.receiveCompletions()).completed.add(request);
    }

    @Override
    public int number() {
        return number;
    }

    @Override
    public void flushSends() {
        doorbells++;
    }

    @Override
    public void flushReceives() {}

    @Override
    public void connect(InetSocketAddress peer, ConnectParameters parameters) {}

    @Override
    public void disconnect() {}

    @Override
    public void modify(QueuePairState target, Attributes attributes) throws RdmaException {
        if (refusal != null) {
            throw refusal;
        }
        transitions.add(target);
        latest = attributes;
    }

    @Override
    public Attributes query() {
        return latest;
    }

    @Override
    public void setMulticast(InetAddress group, boolean attached) {
        if (attached) {
            groups.add(group);
        } else {
            groups.remove(group);
        }
    }

    @Override
    public void close() {
        onClose.run();
    }
}
