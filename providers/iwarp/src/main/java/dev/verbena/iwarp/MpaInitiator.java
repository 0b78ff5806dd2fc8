package dev.verbena.iwarp;

import dev.verbena.ConnectParameters;
import dev.verbena.Failure;
import dev.verbena.Reason;
import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.UnixSocket;
import java.io.IOException;
import java.net.ConnectException;
import java.net.NoRouteToHostException;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The active side of start-up on one TCP connection: sends the MPA Request, and reads the Reply (RFC 5044, 7.1.2). */
final class MpaInitiator implements ByteStream.Handler {
    private final IwarpWorker worker;
    private final Connector connector;
    private final IwarpQueuePair queuePair;
    private final ConnectParameters parameters;
    private final BufferedSocket wire;
    private final MpaReader reader = new MpaReader(true);
    private final boolean wantsCrc;
    private boolean connected;

    /** Shows a Verbena responder that this end can do the {@link ShmHandshake}. It is closed once the Reply has come. */
    private @Nullable UnixSocket ownName;

    /** Takes over a stream that has begun to connect. */
    MpaInitiator(Connector connector, ByteStream stream) {
        this.connector = connector;
        queuePair = connector.queuePair;
        worker = queuePair.worker;
        parameters = connector.parameters;
        wire = new BufferedSocket(stream, worker.buffers);
        wantsCrc = worker.settings.wantsCrc(stream);
        stream.setHandler(this);
    }

    static Failure connectFailure(IOException e, Failure otherwise) {
        String message = String.valueOf(e.getMessage());
        if (e instanceof NoRouteToHostException || message.contains("timed out")) {
            return new Failure(Reason.UNREACHABLE, "the host does not answer (" + message + "); is it up?");
        }
        return e instanceof ConnectException
                ? new Failure(
                        Reason.REFUSED,
                        "connection refused; is a server listening on that port, with the same provider?")
                : otherwise;
    }

    @Override
    public void onWritable() {
        try {
            if (!connected) {
                if (!wire.stream.finishConnect()) {
                    return;
                }
                connected = true;
                connector.onTcpConnected();
                ownName = ShmHandshake.isPossible(worker, wire.stream) ? ShmHandshake.bindOwnName(wire.stream) : null;
                wire.enqueue(MpaParameters.request(worker.settings, wantsCrc, parameters)
                        .encode());
            }
            wire.drain();
            wire.stream.watchWritable(wire.hasBacklog());
        } catch (IOException e) {
            connector.onFailure(connectFailure(e, new Failure(Reason.CONNECTION_LOST, String.valueOf(e.getMessage()))));
        }
    }

    @Override
    public void onReadable() {
        if (!connected) {
            return;
        }
        try {
            MpaFrame reply = reader.read(wire);
            if (reply != null) {
                onReply(reply);
            }
        } catch (MpaFrame.MalformedException e) {
            connector.onFailure(new Failure(Reason.PROTOCOL_ERROR, String.valueOf(e.getMessage())));
        } catch (IOException e) {
            connector.onFailure(
                    new Failure(
                            Reason.CONNECTION_LOST,
                            "the connection ended without an MPA reply"
                                    + (e.getMessage() == null ? "" : " (" + e.getMessage() + ")")
                                    + (worker.settings.revision() == 1
                                            ? ""
                                            : "; check that this port is for iWARP and not for plain TCP, or if the peer knows only revision 1, set iwarp.mpaRevision=1")));
        }
    }

    private void onReply(MpaFrame reply) {
        connector.onReply();
        closeOwnName();
        if (reply.rejected()) {
            fail(Failure.rejected(reply.privateData()));
            return;
        }
        if (reply.markers()) {
            fail(new Failure(Reason.PROTOCOL_ERROR, "the peer needs MPA markers, which this device does not send"));
            return;
        }
        try {
            MpaParameters negotiated = MpaParameters.asInitiator(worker.settings, wantsCrc, parameters, reply);
            Consumer<BufferedSocket> next = chosen ->
                    RdmapStream.asInitiator(queuePair, chosen, connector.peer, negotiated, reply.privateData());
            if (ownName != null && reply.sharedMemory()) {
                ShmInitiator.start(queuePair, wire, connector.deadlineNanos, next);
            } else {
                next.accept(wire);
            }
        } catch (ProtocolViolation violation) {
            wire.enqueue(Terminate.of(violation).toFpdu(wantsCrc || reply.crc()));
            worker.lingering.add(wire);
            queuePair.end(violation.failure());
        }
    }

    private void fail(Failure failure) {
        close();
        queuePair.end(failure);
    }

    boolean isConnected() {
        return connected;
    }

    void close() {
        closeOwnName();
        wire.close(false);
    }

    private void closeOwnName() {
        if (ownName != null) {
            ownName.close();
        }
    }
}
