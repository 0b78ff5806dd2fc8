package dev.verbena.soft.net;

import java.io.IOException;
import java.lang.foreign.Arena;

/** A UDP socket that moves many datagrams in each system call, and GSO and GRO batches of them through the kernel in one piece. */
final class LinuxPort implements DatagramPort, Epoll.Probe {
    private static final int BUFFERS = 4;
    private static final int BUFFER_BYTES = 65_536;
    private static final int BYTES_PER_POLL = 128 * 1024;
    private static final int CALLS_PER_POLL = 16;
    private static final int ERRORS_PER_POLL = 16;
    private static final int QUOTED_BYTES = 64;
    private static final int MSG_ERRQUEUE = 0x2000;

    private final Libc libc;
    private final Epoll epoll;
    private final UdpAddress local;
    private final Receiver receiver;
    private final int socket;
    private final int receiveRoom;
    private final Arena arena;
    private final Messages inbound;
    private final Messages outbound;
    private final Messages errors;
    private final Incoming quoted;
    private final UdpSockets udpSockets;
    private final Incoming incoming;
    private final Senders senders = new Senders();

    /** For each outbound message, its first datagram and how many it has. */
    private final int[] firsts = new int[Outgoing.MAX_DATAGRAMS];

    private final int[] counts = new int[Outgoing.MAX_DATAGRAMS];
    private boolean segments;
    private boolean wasEmpty;

    /** Takes over a bound socket. */
    LinuxPort(LinuxNetwork network, UdpSockets.Bound bound, Receiver receiver) throws IOException {
        udpSockets = network.udpSockets;
        libc = network.libc;
        epoll = network.epoll;
        local = bound.local();
        this.receiver = receiver;
        socket = bound.socket();
        segments = bound.segments();
        receiveRoom = bound.receiveRoom();
        epoll.add(socket, Epoll.IN, this::onReady);
        arena = Arena.ofShared();
        inbound = new Messages(arena, BUFFERS);
        outbound = new Messages(arena, Outgoing.MAX_DATAGRAMS);
        incoming = new Incoming(arena.allocate((long) BUFFERS * BUFFER_BYTES, 64), local);
        for (int index = 0; index < BUFFERS; index++) {
            inbound.setBuffer(index, incoming.memory().address() + (long) index * BUFFER_BYTES, BUFFER_BYTES);
            inbound.prepareReceive(index);
        }
        errors = new Messages(arena, ERRORS_PER_POLL);
        quoted = new Incoming(arena.allocate((long) ERRORS_PER_POLL * QUOTED_BYTES, 8), local);
        for (int index = 0; index < ERRORS_PER_POLL; index++) {
            errors.setBuffer(index, quoted.memory().address() + (long) index * QUOTED_BYTES, QUOTED_BYTES);
        }
    }

    private void onReady(int events) {
        if ((events & Epoll.ERROR_OR_HANG_UP) != 0) {
            takeErrors();
        } else {
            epoll.onReadable(socket, this);
            probe();
        }
    }

    private void takeErrors() {
        for (int index = 0; index < ERRORS_PER_POLL; index++) {
            errors.prepareReceive(index);
        }
        int count = Libc.callWithoutErrno(Libc.RECVMMSG, socket, errors.address(0), ERRORS_PER_POLL, MSG_ERRQUEUE);
        // What a peer sent before it closed its port must be heard first. If more is waiting, the next send brings the
        // error again.
        boolean hasMore = probe();
        hasMore = hasMore && probe();
        for (int index = 0; index < count && !hasMore; index++) {
            if (errors.receivedError(index) == Libc.ECONNREFUSED) {
                receiver.onPortUnreachable(
                        quoted.set(errors.sender(index, senders), index * QUOTED_BYTES, errors.received(index), 0));
            }
        }
    }

    @Override
    public boolean probe() {
        int bytes = 0;
        int calls = 0;
        int filled;
        do {
            // After a lull a second datagram is unlikely, and looking for it would delay the first.
            filled = Libc.callWithoutErrno(Libc.RECVMMSG, socket, inbound.address(0), wasEmpty ? 1 : BUFFERS, 0);
            wasEmpty = filled <= 0;
            if (wasEmpty && calls == 0) {
                return false;
            }
            for (int index = 0; index < filled; index++) {
                bytes += deliver(index);
            }
        } while (filled == BUFFERS && bytes < BYTES_PER_POLL && ++calls < CALLS_PER_POLL);
        receiver.onPause();
        return true;
    }

    @Override
    public boolean isFreeWhenEmpty() {
        return true;
    }

    private int deliver(int index) {
        int length = inbound.received(index);
        int size = Math.max(1, inbound.receivedSegmentSize(index));
        UdpAddress from = inbound.sender(index, senders);
        inbound.prepareReceive(index);
        int at = 0;
        int id = 0;
        do {
            receiver.onDatagram(incoming.set(from, index * BUFFER_BYTES + at, Math.min(size, length - at), id++));
            at += size;
        } while (at < length);
        return length;
    }

    @Override
    public int send(Outgoing batch) {
        return sendFrom(batch, 0);
    }

    private int sendFrom(Outgoing batch, int first) {
        int messages = prepare(batch, first);
        int unsent = 0;
        for (int next = 0; next < messages; ) {
            int sent = Libc.callWithoutErrno(Libc.SENDMMSG, socket, outbound.address(next), messages - next, 0);
            if (sent > 0) {
                next += sent;
                continue;
            }
            int result = libc.call(Libc.SENDMMSG, socket, outbound.address(next), 1, 0, 0);
            if (result == -Libc.EIO && counts[next] > 1) {
                // The route's interface cannot take GSO batches.
                segments = false;
                return unsent + sendFrom(batch, firsts[next]);
            }
            // Older kernels refuse a GSO batch of datagrams that are too long with EINVAL.
            boolean tooLong = result == -Libc.EMSGSIZE || (result == -Libc.EINVAL && counts[next] > 1);
            unsent += result > 0 ? 0 : tooLong && batch.mayFragment() ? sendInFragments(batch, next) : counts[next];
            next++;
        }
        return unsent;
    }

    /** Sends the datagrams of one message singly, and returns how many the system did not take. */
    private int sendInFragments(Outgoing batch, int message) {
        int unsent = 0;
        udpSockets.forbidFragments(socket, local, false);
        for (int index = firsts[message]; index < firsts[message] + counts[message]; index++) {
            batch.seal(index, 0);
            outbound.setBuffer(message, batch.memory().address() + batch.offset(index), batch.length(index));
            outbound.prepareSend(message, batch.to(index), 0);
            unsent += Libc.callWithoutErrno(Libc.SENDMMSG, socket, outbound.address(message), 1, 0) > 0 ? 0 : 1;
        }
        udpSockets.forbidFragments(socket, local, true);
        return unsent;
    }

    private int prepare(Outgoing batch, int start) {
        int messages = 0;
        for (int first = start, end; first < batch.count(); first = end) {
            end = first + 1;
            if (batch.isWithheld(first)) {
                continue;
            }
            if (segments) {
                end = batch.sealGsoBatch(first);
            } else {
                batch.seal(first, 0);
            }
            int offset = batch.offset(first);
            outbound.setBuffer(messages, batch.memory().address() + offset, batch.offset(end) - offset);
            outbound.prepareSend(messages, batch.to(first), end - first > 1 ? batch.length(first) : 0);
            firsts[messages] = first;
            counts[messages++] = end - first;
        }
        return messages;
    }

    @Override
    public UdpAddress localAddress() {
        return local;
    }

    @Override
    public int receiveRoom() {
        return receiveRoom;
    }

    @Override
    public void close() {
        epoll.closeDescriptor(socket);
        arena.close();
    }
}
