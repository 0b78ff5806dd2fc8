package dev.verbena.iwarp;

import dev.verbena.Failure;
import dev.verbena.Reason;
import dev.verbena.soft.net.SharedMemory;
import dev.verbena.soft.net.UnixSocket;
import dev.verbena.soft.shm.ShmStream;
import java.io.IOException;
import java.util.function.Consumer;

/** The active side of the {@link ShmHandshake}. */
final class ShmInitiator extends ShmHandshake {
    private final Consumer<BufferedSocket> next;

    private ShmInitiator(
            IwarpQueuePair queuePair, BufferedSocket wire, UnixSocket inbox, Consumer<BufferedSocket> next) {
        super(
                queuePair,
                wire,
                inbox,
                new Failure(Reason.UNREACHABLE, "the peer accepted, and then did not answer in time"));
        this.next = next;
    }

    /** Answers an MPA Reply that has the flag. {@code next} is given the stream for RDMAP, unless the queue pair ends first. */
    static void start(
            IwarpQueuePair queuePair, BufferedSocket wire, long deadlineNanos, Consumer<BufferedSocket> next) {
        byte[] secret = new byte[SECRET_BYTES];
        queuePair.worker.soft.network().random().nextBytes(secret);
        UnixSocket inbox;
        try {
            inbox = UnixSocket.receivingFrom(peersName(wire.stream), inboxName(secret));
        } catch (IOException noSuchNameOrNoDescriptor) {
            next.accept(wire);
            return;
        }
        wire.enqueue(new byte[] {MARK});
        wire.enqueue(secret);
        new ShmInitiator(queuePair, wire, inbox, next).start(deadlineNanos);
    }

    @Override
    void receive() throws IOException {
        byte[] answer = new byte[1];
        if (wire.read(answer, 0, 1) == 0) {
            return;
        }
        if (answer[0] != MARK) {
            finishOnTcp();
            return;
        }
        // If this throws, the connection stays on TCP.
        memory = SharedMemory.receive(ShmStream.MEMORY_BYTES, unixSocket);
        send(MARK);
    }

    @Override
    void onSent() {
        if (memory != null) {
            finishOn(memory, true);
        }
    }

    @Override
    void onFinished(BufferedSocket chosen) {
        next.accept(chosen);
    }
}
