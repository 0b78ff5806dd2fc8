package dev.verbena.iwarp;

import dev.verbena.ConnectParameters;
import dev.verbena.Failure;
import dev.verbena.Reason;
import dev.verbena.soft.Timer;
import dev.verbena.soft.net.ByteStream;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NoRouteToHostException;

/** The active side of start-up: connects, sends the MPA Request, and reads the Reply (RFC 5044, 7.1.2). */
final class Initiator implements Transport, ByteStream.Handler {
    private final IwarpDevice device;
    private final IwarpQueuePair queuePair;
    private final ConnectParameters parameters;
    private final Wire wire;
    private final MpaReader reader = new MpaReader(true);
    private final Timer deadline;
    private final boolean wantsCrc;
    private boolean connected;

    private Initiator(IwarpDevice device, IwarpQueuePair queuePair, ConnectParameters parameters, ByteStream stream) {
        this.device = device;
        this.queuePair = queuePair;
        this.parameters = parameters;
        wire = new Wire(stream, device.buffers);
        wantsCrc = device.settings.wantsCrc(stream);
        deadline = device.engine().newTimer(this::onDeadline);
    }

    static void start(
            IwarpDevice device,
            IwarpQueuePair queuePair,
            InetAddress from,
            InetSocketAddress peer,
            ConnectParameters parameters) {
        try {
            ByteStream stream = device.network().connect(from, peer);
            Initiator initiator = new Initiator(device, queuePair, parameters, stream);
            stream.setHandler(initiator);
            queuePair.attach(initiator);
            initiator.deadline.start(parameters.timeout());
        } catch (IOException e) {
            queuePair.end(
                    connectFailure(e, IwarpDevice.outOfResources("connect", e).failure()));
        }
    }

    private static Failure connectFailure(IOException e, Failure otherwise) {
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
                wire.promise(
                        Agreement.request(device.settings, wantsCrc, parameters).encode());
            }
            wire.drain();
            wire.stream.watchWritable(wire.hasBacklog());
        } catch (IOException e) {
            fail(connectFailure(e, new Failure(Reason.CONNECTION_LOST, String.valueOf(e.getMessage()))));
        }
    }

    @Override
    public void onReadable() {
        if (!connected) {
            return;
        }
        try {
            MpaFrame reply = reader.read(wire.stream, device.buffers.in);
            if (reply != null) {
                onReply(reply);
            }
        } catch (MpaFrame.MalformedException e) {
            fail(new Failure(Reason.PROTOCOL_ERROR, String.valueOf(e.getMessage())));
        } catch (IOException e) {
            fail(
                    new Failure(
                            Reason.CONNECTION_LOST,
                            "the connection ended without an MPA reply"
                                    + (e.getMessage() == null ? "" : " (" + e.getMessage() + ")")
                                    + (device.settings.revision() == 1
                                            ? ""
                                            : "; check that this port is for iWARP and not for plain TCP, or if the peer knows only revision 1, set iwarp.mpaRevision=1")));
        }
    }

    private void onReply(MpaFrame reply) {
        if (reply.rejected()) {
            fail(Failure.rejected(reply.privateData()));
            return;
        }
        if (reply.markers()) {
            fail(new Failure(Reason.PROTOCOL_ERROR, "the peer needs MPA markers, which this device does not send"));
            return;
        }
        deadline.cancel();
        try {
            Agreement agreement = Agreement.asInitiator(device.settings, wantsCrc, parameters, reply);
            RdmaStream.asInitiator(device, queuePair, wire, agreement, reply.privateData());
        } catch (Violation violation) {
            wire.promise(Terminate.of(violation).toFpdu(wantsCrc || reply.crc()));
            device.lingering.add(wire);
            queuePair.end(violation.failure());
        }
    }

    private void onDeadline() {
        String silence =
                connected ? "the peer took the TCP connection, but sent no MPA reply" : "the host did not answer";
        fail(new Failure(
                Reason.UNREACHABLE, silence + " within " + parameters.timeout().toMillis() + " ms"));
    }

    private void fail(Failure failure) {
        stop(false);
        queuePair.end(failure);
    }

    @Override
    public void transmit() {
        // The core takes no sends before the connection is up.
    }

    @Override
    public void stop(boolean orderly) {
        deadline.cancel();
        wire.close(false);
    }
}
