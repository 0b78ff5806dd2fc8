package dev.verbena.testkit.sim;

import dev.verbena.soft.net.DatagramPort;
import dev.verbena.soft.net.Incoming;
import dev.verbena.soft.net.Outgoing;
import dev.verbena.soft.net.UdpAddress;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;

/** A {@link Mailbox} as a device sees it. */
final class SimulatedPort implements DatagramPort, SimulatedNetwork.Watched {
    private static final int BUDGET = 64;
    private static final int BUFFER_BYTES = 8192;

    private final Mailbox mailbox;
    private final Receiver receiver;
    private final boolean formsBatches;
    private final Incoming incoming;
    private boolean open = true;

    SimulatedPort(Mailbox mailbox, Receiver receiver, boolean formsBatches) {
        this.mailbox = mailbox;
        this.receiver = receiver;
        this.formsBatches = formsBatches;
        incoming = new Incoming(MemorySegment.ofArray(new byte[BUFFER_BYTES]), mailbox.local);
    }

    @Override
    public boolean tellIfReady() {
        if (mailbox.isEmpty() && mailbox.resets.isEmpty()) {
            return false;
        }
        for (InetAddress peer; (peer = mailbox.resets.poll()) != null; ) {
            receiver.onReset(peer);
        }
        Mailbox.Datagram next;
        for (int count = 0; count < BUDGET && (next = mailbox.receive()) != null; count++) {
            int length = Math.min(next.bytes().length, BUFFER_BYTES);
            incoming.bytes().put(0, next.bytes(), 0, length);
            // As with a real socket, the ID does not show.
            receiver.onDatagram(incoming.set(new UdpAddress(next.from()), 0, length, 0));
        }
        receiver.onPause();
        return true;
    }

    @Override
    public int send(Outgoing batch) {
        for (int index = 0, sealed = 0; index < batch.count(); index++) {
            if (batch.isWithheld(index)) {
                continue;
            }
            if (!formsBatches) {
                batch.seal(index, 0);
            } else if (index >= sealed) {
                sealed = batch.sealGsoBatch(index);
            }
            mailbox.send(batch.to(index).socketAddress(), batch.id(index), batch.copyOf(index));
        }
        return 0;
    }

    @Override
    public UdpAddress localAddress() {
        return mailbox.local;
    }

    @Override
    public int receiveRoom() {
        return mailbox.room;
    }

    @Override
    public boolean isOpen() {
        return open;
    }

    @Override
    public void close() {
        open = false;
        mailbox.close();
    }
}
