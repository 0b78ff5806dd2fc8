package dev.verbena.testkit.sim;

import dev.verbena.soft.net.ControlSocket;
import java.net.InetSocketAddress;
import java.net.PortUnreachableException;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** A {@link Mailbox} as a control socket. It never shares its port. */
final class SimulatedControlSocket implements ControlSocket, SimulatedNetwork.Watched {
    /** Whether it serves a known port, and does not just wait for an answer. */
    final boolean serves;

    private final Mailbox mailbox;
    private final @Nullable InetSocketAddress peer;
    private final Handler handler;
    private boolean refused;
    private boolean open = true;

    SimulatedControlSocket(Mailbox mailbox, boolean serves, @Nullable InetSocketAddress peer, Handler handler) {
        this.mailbox = mailbox;
        this.serves = serves;
        this.peer = peer;
        this.handler = handler;
    }

    @Override
    public boolean tellIfReady() {
        boolean ready = refused || !mailbox.isEmpty();
        mailbox.resets.clear();
        if (refused) {
            refused = false;
            handler.onError(new PortUnreachableException());
        }
        Mailbox.Datagram next;
        for (int count = 0; count < BUDGET && open && (next = mailbox.receive()) != null; count++) {
            if (peer == null || peer.equals(next.from())) {
                handler.onDatagram(next.from(), Arrays.copyOf(next.bytes(), Math.min(next.bytes().length, MAX_BYTES)));
            }
        }
        return ready;
    }

    @Override
    public int localPort() {
        return mailbox.local.port();
    }

    @Override
    public void send(InetSocketAddress to, byte[] datagram) {
        mailbox.send(to, 0, datagram);
        refused |= peer != null && mailbox.fabric.datagrams.isClosed(mailbox.host, to);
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
