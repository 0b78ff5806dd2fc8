package dev.verbena.iser.client;

import dev.verbena.Feature;
import dev.verbena.QueuePair;
import dev.verbena.Verbena;
import dev.verbena.common.QueuePairs;
import dev.verbena.common.Timeouts;
import dev.verbena.iser.wire.IserTransport;
import dev.verbena.iser.wire.Pdu;
import dev.verbena.iser.wire.PduTransport;
import dev.verbena.iser.wire.TcpTransport;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.StandardSocketOptions;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * One iSCSI connection of the initiator, with its sequence numbers and negotiated parameters.
 *
 * <p>The thread that creates it receives from it and closes it. After login, the {@link CommandDispatcher}'s monitor guards its
 * state. Any thread may call {@link #abort}.
 */
final class InitiatorConnection implements AutoCloseable {
    /** Logins, logouts and discovery use it. No command does. */
    static final int OWN_TAG = 0;

    static final Duration LOGOUT_PATIENCE = Duration.ofSeconds(2);

    private static final Duration LINGER = Duration.ofMillis(250);
    private static final int MAX_RESENDS = 16;

    final PduTransport transport;
    final @Nullable QueuePair queuePair;
    final InetSocketAddress portal;
    final UnsolicitedPduHandler unsolicited = new UnsolicitedPduHandler(this);

    int cmdSn = 1;
    int maxCmdSn;
    int expStatSn;
    int maxImmediate;
    int targetMaxRecvDataSegmentLength = PduTransport.SHORT_DATA;

    /** Where the next login starts: at the portal that was given, unless the target has moved for good. */
    InitiatorConfig nextLoginConfig;

    /** How long the target wants to be left alone after this connection has broken. */
    Duration timeToWait = Duration.ZERO;

    /** Either makes the callers' commands wait. */
    volatile boolean needsCheck = true;

    boolean mustLogOut;

    private final @Nullable SocketChannel socket;
    private boolean isLoggingOut;
    private boolean hasDeadline;
    private long deadline;

    InitiatorConnection(InitiatorConfig config, IserTransport link) {
        this(config, link, link.queuePair, null);
    }

    InitiatorConnection(InitiatorConfig config, SocketChannel socket) {
        this(config, new TcpTransport(socket, Thread::startVirtualThread), null, socket);
    }

    private InitiatorConnection(
            InitiatorConfig config,
            PduTransport transport,
            @Nullable QueuePair queuePair,
            @Nullable SocketChannel socket) {
        nextLoginConfig = config;
        portal = config.server();
        this.transport = transport;
        this.queuePair = queuePair;
        this.socket = socket;
    }

    /** Says whether closing drops the unsent bytes. Otherwise the system goes on delivering a write after it was given up. */
    void setResetOnClose(boolean resets) throws IOException {
        if (socket != null) {
            socket.setOption(StandardSocketOptions.SO_LINGER, resets ? 0 : -1);
        }
    }

    boolean hasRoom() {
        return maxCmdSn - cmdSn >= 0 && !isLoggingOut;
    }

    boolean isPaused() {
        return needsCheck || mustLogOut;
    }

    Pdu stamp(Pdu request) {
        return stamp(request, request.isImmediate() ? cmdSn : cmdSn++);
    }

    Pdu stamp(Pdu request, int commandNumber) {
        return request.set(Pdu.Field.COMMAND_NUMBER, commandNumber).set(Pdu.Field.EXPECTED_STATUS, expStatSn);
    }

    /** Updates the sequence numbers from any PDU from the target (RFC 7143, 4.2.2). */
    Pdu updateSequenceNumbers(Pdu pdu) {
        int highest = pdu.get(Pdu.Field.MAX_COMMAND);
        if (highest - pdu.get(Pdu.Field.EXPECTED_COMMAND) >= -1 && highest - maxCmdSn > 0) {
            maxCmdSn = highest;
        }
        boolean isAcknowledged = switch (pdu.opcode()) {
            case Pdu.READY_TO_TRANSFER -> false;
            // Linux 6.12's iSER target frees a text twice if it is acknowledged at once. The next status does it.
            case Pdu.TEXT_RESPONSE -> false;
            case Pdu.DATA_IN -> pdu.has(Pdu.HAS_STATUS);
            case Pdu.NOP_IN -> pdu.tag() != Pdu.NO_TAG;
            default -> true;
        };
        expStatSn = isAcknowledged ? pdu.get(Pdu.Field.STATUS_NUMBER) + 1 : expStatSn;
        return pdu;
    }

    /** Sends a request while there are no commands, and returns its response. */
    Pdu exchange(Pdu request, int opcode) throws IOException {
        while (!request.isImmediate() && !hasRoom()) {
            unsolicited.take(updateSequenceNumbers(transport.receive()));
        }
        transport.send(stamp(request));
        for (int resends = 0; ; ) {
            Pdu pdu = updateSequenceNumbers(transport.receive());
            if (pdu.opcode() == opcode) {
                return pdu;
            }
            if (pdu.opcode() == Pdu.REJECT) {
                RejectPdu reject = RejectPdu.of(pdu);
                if (!reject.allowsResend() || reject.opcode() != request.opcode() || ++resends > MAX_RESENDS) {
                    throw reject.toException();
                }
                transport.send(request);
            } else if (opcode == Pdu.LOGIN_RESPONSE) {
                throw new ProtocolException("it answers with a PDU of type " + pdu.opcode() + " in place of " + opcode);
            } else {
                unsolicited.take(pdu);
            }
        }
    }

    static Pdu logoutRequest() {
        return Pdu.of(Pdu.LOGOUT | Pdu.IMMEDIATE, Pdu.FINAL, OWN_TAG);
    }

    /** Sends a Logout Request, once. No command follows it. */
    void logOut() {
        if (!isLoggingOut) {
            isLoggingOut = true;
            transport.send(stamp(logoutRequest()));
            hasDeadline = false;
            logOutWithin(LOGOUT_PATIENCE);
        }
    }

    /** Limits how long a pause waits for the commands in flight. */
    void logOutWithin(Duration limit) {
        long latest = Verbena.nanoTime() + limit.toNanos();
        deadline = hasDeadline && deadline - latest < 0 ? deadline : latest;
        hasDeadline = true;
    }

    /** Returns whether it has queued a Logout Request. */
    boolean checkLogoutDeadline() {
        boolean isLate = hasDeadline && Verbena.nanoTime() - deadline >= 0;
        if (isLate && isLoggingOut) {
            transport.abort("it does not answer the logout");
        } else if (isLate) {
            logOut();
        }
        return isLate;
    }

    void onDrained() {
        hasDeadline &= mustLogOut || isLoggingOut;
    }

    /**
     * For after a Logout Response. Linux's target warns, and leaves a freed command on a list, if a disconnect overtakes the acknowledgement of
     * that response. So it gets a moment to hang up first.
     */
    void linger() throws IOException {
        timeToWait = Duration.ZERO;
        setResetOnClose(false);
        if (queuePair == null || !queuePair.device().capabilities().supports(Feature.ACKNOWLEDGED_COMPLETIONS)) {
            return;
        }
        CompletableFuture<Boolean> inTime = Timeouts.schedule(LINGER, () -> transport.abort("it is logged out"));
        transport.awaitEnd();
        inTime.complete(true);
    }

    /** Ends the connection from any thread. Afterwards no byte of a command's memory reaches the target, or comes from it. */
    void abort(String why) {
        transport.abort(why);
        if (queuePair != null) {
            QueuePairs.abort(queuePair);
        } else if (transport instanceof TcpTransport stream) {
            // This only waits for a thread that is writing, since the transport has failed.
            stream.drain();
        }
    }

    @Override
    public void close() {
        transport.close();
    }
}
