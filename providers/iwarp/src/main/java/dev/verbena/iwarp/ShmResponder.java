package dev.verbena.iwarp;

import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.SharedMemory;
import dev.verbena.soft.net.UnixSocket;
import dev.verbena.soft.shm.ShmStream;
import java.io.IOException;
import java.time.Duration;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/** The passive side of the {@link ShmHandshake}. It creates the memory, so a server never takes a descriptor from a client. */
final class ShmResponder extends ShmHandshake {
    private final BiConsumer<BufferedSocket, byte[]> next;
    private final byte[] secret = new byte[SECRET_BYTES];

    /** How much of the secret has come, or -1 while a mark is due. */
    private int filled = -1;

    private byte[] startOfFpdu = {};

    /** {@code next} is given the stream for RDMAP, and what has been read from it, unless the queue pair ends first. */
    ShmResponder(
            IwarpQueuePair queuePair,
            BufferedSocket wire,
            UnixSocket ownName,
            Duration timeout,
            BiConsumer<BufferedSocket, byte[]> next) {
        super(queuePair, wire, ownName, RdmapStream.noReadyToReceive(timeout));
        this.next = next;
    }

    /** Returns the socket with this end's name, if the Reply is to have the flag. */
    static @Nullable UnixSocket offer(IwarpWorker worker, ByteStream stream, MpaParameters negotiated) {
        // Only in peer-to-peer mode is the initiator sure to send a byte next.
        return negotiated.readyToReceive() != null
                        && !negotiated.crc()
                        && isPossible(worker, stream)
                        && UnixSocket.exists(peersName(stream))
                ? bindOwnName(stream)
                : null;
    }

    @Override
    void receive() throws IOException {
        if (filled < 0) {
            byte[] first = new byte[1];
            if (wire.read(first, 0, 1) == 0) {
                return;
            }
            if (first[0] != MARK) {
                startOfFpdu = first;
                finishOnTcp();
                return;
            }
            if (memory != null) {
                finishOn(memory, false);
                return;
            }
            filled = 0;
        }
        filled += wire.read(secret, filled, secret.length - filled);
        if (filled == secret.length) {
            filled = -1;
            sendMemory();
        }
    }

    private void sendMemory() {
        try {
            memory = SharedMemory.createAndSend(ShmStream.MEMORY_BYTES, unixSocket, inboxName(secret));
        } catch (IOException e) {
            wire.enqueue(new byte[] {0});
            finishOnTcp();
            return;
        }
        send(MARK);
    }

    @Override
    void onFinished(BufferedSocket chosen) {
        next.accept(chosen, startOfFpdu);
    }
}
