package dev.verbena.iser.client;

import dev.verbena.Feature;
import dev.verbena.QueuePair;
import dev.verbena.Task;
import dev.verbena.Worker;
import dev.verbena.iser.wire.IserTransport;
import dev.verbena.iser.wire.Pdu;
import dev.verbena.iser.wire.PduTransport;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.StandardSocketOptions;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * One iSCSI connection of the initiator, with its sequence numbers and negotiated parameters.
 *
 * <p>The thread that creates it owns its transport. After login, the {@link CommandDispatcher}'s monitor guards its state.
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

    boolean hasLoggedOut;

    /** Whether it logs out at a time, or gives up waiting for the Logout Response. */
    boolean hasDeadline;

    private final Worker worker;
    private final @Nullable SocketChannel socket;

    /** A device that closes runs no more tasks, and so no timeouts. */
    private final Runnable onDeviceClosing;

    private boolean isLoggingOut;
    private long deadline;

    InitiatorConnection(Worker worker, InitiatorConfig config, PduTransport transport, @Nullable SocketChannel socket) {
        this.worker = worker;
        this.transport = transport;
        this.socket = socket;
        nextLoginConfig = config;
        portal = config.server();
        queuePair = transport instanceof IserTransport iser ? iser.queuePair : null;
        onDeviceClosing = () -> transport.abort(worker.device() + " is closed");
        worker.device().addCloseHook(onDeviceClosing);
    }

    /** Returns the timer, to cancel. */
    Task abortAfter(Duration limit, String why) {
        Task timer = worker.newTask(() -> transport.abort(why));
        timer.scheduleAfter(limit);
        return timer;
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
        long latest = worker.device().nanoTime() + limit.toNanos();
        deadline = hasDeadline && deadline - latest < 0 ? deadline : latest;
        hasDeadline = true;
    }

    void checkLogoutDeadline() {
        boolean isLate = hasDeadline && worker.device().nanoTime() - deadline >= 0;
        if (isLate && isLoggingOut) {
            transport.abort("it does not answer the logout");
        } else if (isLate) {
            logOut();
        }
    }

    void onDrained() {
        hasDeadline &= mustLogOut || isLoggingOut;
    }

    /**
     * For after a Logout Response. Linux's target warns, and leaves a freed command on a list, if a disconnect overtakes the acknowledgement of
     * that response. So it gets a moment to hang up first.
     */
    void linger() throws IOException {
        hasLoggedOut = true;
        timeToWait = Duration.ZERO;
        setResetOnClose(false);
        if (queuePair != null && worker.device().capabilities().supports(Feature.ACKNOWLEDGED_COMPLETIONS)) {
            Task timer = abortAfter(LINGER, "it is logged out");
            transport.awaitEnd();
            timer.cancel();
        }
    }

    @Override
    public void close() {
        worker.device().removeCloseHook(onDeviceClosing);
        transport.close();
    }
}
