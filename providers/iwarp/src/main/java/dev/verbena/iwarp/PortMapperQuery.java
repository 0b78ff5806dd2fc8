package dev.verbena.iwarp;

import static dev.verbena.iwarp.PortMapperMessage.UDP_PORT;

import dev.verbena.iwarp.PortMapperMessage.MessageType;
import dev.verbena.soft.Timer;
import dev.verbena.soft.net.ControlSocket;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.PortUnreachableException;
import java.time.Duration;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One question to the port mapper of a peer's host: at which TCP port is this listener?
 *
 * <p>iwpmd answers from whichever of its addresses the route prefers, so the socket that asks is not connected, and an answer is known by
 * its random handle. But only a connected socket hears from ICMP that there is no mapper. So a second socket sends a probe: an ack for
 * no mapping, which a mapper ignores.
 */
final class PortMapperQuery implements ControlSocket.Handler {
    private static final Duration INTERVAL = Duration.ofMillis(250);
    private static final int REQUESTS = 3;

    final InetSocketAddress listener;

    private final IwarpWorker worker;
    private final InetAddress from;
    private final InetSocketAddress mapper;
    private final Consumer<Result> onResult;
    private final Timer repeat;
    private @Nullable ControlSocket socket;
    private @Nullable ControlSocket probe;
    private long firstHandle;
    private int sent;

    PortMapperQuery(IwarpWorker worker, InetAddress from, InetSocketAddress listener, Consumer<Result> onResult) {
        this.worker = worker;
        this.from = from;
        this.listener = listener;
        this.onResult = onResult;
        mapper = new InetSocketAddress(listener.getAddress(), UDP_PORT);
        repeat = worker.soft.newTimer(this::request);
    }

    void start() {
        InetSocketAddress local = new InetSocketAddress(from, 0);
        try {
            socket = worker.soft.network().openControlSocket(local, null, this);
            probe = worker.soft.network().openControlSocket(local, mapper, this);
        } catch (IOException e) {
            finish(Result.of(Outcome.NOT_ASKED));
            return;
        }
        firstHandle = worker.soft.network().random().nextLong();
        probe.send(mapper, new PortMapperMessage(MessageType.ACK, 0, local, new InetSocketAddress(from, 0)).encode());
        request();
    }

    private void request() {
        if (socket == null || sent == REQUESTS) {
            finish(Result.of(Outcome.SILENT));
            return;
        }
        // iwpmd ignores a handle that it has answered, and repeats a lost answer only after a second or two.
        long handle = firstHandle + sent++;
        InetSocketAddress own = new InetSocketAddress(from, socket.localPort());
        socket.send(mapper, new PortMapperMessage(MessageType.REQUEST, handle, own, listener).encode());
        repeat.start(INTERVAL);
    }

    @Override
    public void onDatagram(InetSocketAddress sender, byte[] datagram) {
        PortMapperMessage answer = PortMapperMessage.parse(datagram);
        if (socket == null
                || answer == null
                || sender.getPort() != UDP_PORT
                || Long.compareUnsigned(answer.handle() - firstHandle, sent) >= 0) {
            return;
        }
        if (answer.type() == MessageType.REJECT) {
            finish(Result.of(Outcome.NOT_MOVED));
        } else if (answer.type() == MessageType.ACCEPT && answer.accepting().getPort() != 0) {
            socket.send(mapper, answer.as(MessageType.ACK).encode());
            finish(new Result(outcomeOf(answer.accepting()), answer.accepting().getPort(), socket.localPort()));
        }
    }

    private Outcome outcomeOf(InetSocketAddress mapped) {
        // Linux too reads a wildcard as the host that was asked.
        if (!mapped.getAddress().isAnyLocalAddress() && !mapped.getAddress().equals(listener.getAddress())) {
            return Outcome.OTHER_HOST;
        }
        return mapped.getPort() == listener.getPort() ? Outcome.NOT_MOVED : Outcome.MOVED;
    }

    @Override
    public void onError(IOException error) {
        finish(Result.of(error instanceof PortUnreachableException ? Outcome.NO_MAPPER : Outcome.SILENT));
    }

    void finish(Result result) {
        close();
        onResult.accept(result);
        worker.portMapperClient.remove(this);
    }

    void close() {
        repeat.cancel();
        if (socket != null) {
            socket.close();
            socket = null;
        }
        if (probe != null) {
            probe.close();
            probe = null;
        }
    }

    enum Outcome {
        MOVED,
        /** The mapper knows no such listener, or knows it at the port that was asked for. */
        NOT_MOVED,
        /** The answer names another host. Nothing authenticates it, so it is not followed. */
        OTHER_HOST,
        NO_MAPPER,
        SILENT,
        /** The system gave no socket. */
        NOT_ASKED
    }

    /**
     * The ports count only if the listener has moved.
     *
     * @param sourcePort the TCP port that the request said the connection will come from
     */
    record Result(Outcome outcome, int mappedPort, int sourcePort) {
        static Result of(Outcome outcome) {
            return new Result(outcome, 0, 0);
        }
    }
}
