package dev.verbena.iser.client;

import dev.verbena.Feature;
import dev.verbena.QueuePair;
import dev.verbena.Verbena;
import dev.verbena.common.QueuePairs;
import dev.verbena.common.Timeouts;
import dev.verbena.iser.wire.Link;
import dev.verbena.iser.wire.Pdu;
import dev.verbena.iser.wire.RdmaLink;
import dev.verbena.iser.wire.StreamLink;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.StandardSocketOptions;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * One connection, with its numbers and its terms. The thread that makes it receives from it, and closes it. Once {@link Commands} has
 * it, that lock guards its state.
 */
final class Line implements AutoCloseable {
    /** Logins, logouts and discovery use it. No command does. */
    static final int OWN_TAG = 0;

    static final Duration LOGOUT_PATIENCE = Duration.ofSeconds(2);

    private static final Duration LINGER = Duration.ofMillis(250);
    private static final int MAX_RESENDS = 16;

    final Link link;
    final @Nullable QueuePair queuePair;
    final InetSocketAddress portal;
    final Notices notices = new Notices(this);

    int nextCommand = 1;
    int highestCommand;
    int nextStatus;
    int maxImmediate;
    int targetReceives = Link.SHORT_DATA;

    /** Where the next login starts: at the portal that was given, unless the target has moved for good. */
    Plan home;

    /** How long the target wants to be left alone after this connection has broken. */
    Duration timeToWait = Duration.ZERO;

    /** Either makes the callers' commands wait. */
    volatile boolean needsCheck = true;

    boolean mustLogOut;

    private final @Nullable SocketChannel socket;
    private boolean isLoggingOut;
    private boolean hasDeadline;
    private long deadline;

    Line(Plan plan, RdmaLink link) {
        this(plan, link, link.queuePair, null);
    }

    Line(Plan plan, SocketChannel socket) {
        this(plan, new StreamLink(socket, Thread::startVirtualThread), null, socket);
    }

    private Line(Plan plan, Link link, @Nullable QueuePair queuePair, @Nullable SocketChannel socket) {
        home = plan;
        portal = plan.server();
        this.link = link;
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
        return highestCommand - nextCommand >= 0 && !isLoggingOut;
    }

    boolean isPaused() {
        return needsCheck || mustLogOut;
    }

    Pdu stamp(Pdu request) {
        return stamp(request, request.isImmediate() ? nextCommand : nextCommand++);
    }

    Pdu stamp(Pdu request, int commandNumber) {
        return request.set(Pdu.Field.COMMAND_NUMBER, commandNumber).set(Pdu.Field.EXPECTED_STATUS, nextStatus);
    }

    /** Takes the numbers of any PDU from the target (RFC 7143, 4.2.2). */
    Pdu note(Pdu pdu) {
        int highest = pdu.get(Pdu.Field.MAX_COMMAND);
        if (highest - pdu.get(Pdu.Field.EXPECTED_COMMAND) >= -1 && highest - highestCommand > 0) {
            highestCommand = highest;
        }
        boolean isAcknowledged = switch (pdu.opcode()) {
            case Pdu.READY_TO_TRANSFER -> false;
            // Linux 6.12's iSER target frees a text twice if it is acknowledged at once. The next status does it.
            case Pdu.TEXT_RESPONSE -> false;
            case Pdu.DATA_IN -> pdu.has(Pdu.HAS_STATUS);
            case Pdu.NOP_IN -> pdu.tag() != Pdu.NO_TAG;
            default -> true;
        };
        nextStatus = isAcknowledged ? pdu.get(Pdu.Field.STATUS_NUMBER) + 1 : nextStatus;
        return pdu;
    }

    /** Sends a request while there are no commands, and returns its response. */
    Pdu exchange(Pdu request, int opcode) throws IOException {
        while (!request.isImmediate() && !hasRoom()) {
            notices.take(note(link.receive()));
        }
        link.send(stamp(request));
        for (int resends = 0; ; ) {
            Pdu pdu = note(link.receive());
            if (pdu.opcode() == opcode) {
                return pdu;
            }
            if (pdu.opcode() == Pdu.REJECT) {
                Reject reject = Reject.of(pdu);
                if (!reject.allowsResend() || reject.opcode() != request.opcode() || ++resends > MAX_RESENDS) {
                    throw reject.toException();
                }
                link.send(request);
            } else if (opcode == Pdu.LOGIN_RESPONSE) {
                throw new ProtocolException("it answers with a PDU of type " + pdu.opcode() + " in place of " + opcode);
            } else {
                notices.take(pdu);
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
            link.send(stamp(logoutRequest()));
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
    boolean keepDeadline() {
        boolean isLate = hasDeadline && Verbena.nanoTime() - deadline >= 0;
        if (isLate && isLoggingOut) {
            link.abort("it does not answer the logout");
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
        CompletableFuture<Boolean> inTime = Timeouts.schedule(LINGER, () -> link.abort("it is logged out"));
        link.awaitEnd();
        inTime.complete(true);
    }

    /** Ends the connection from any thread. Afterwards no byte of a command's memory reaches the target, or comes from it. */
    void cut(String why) {
        link.abort(why);
        if (queuePair != null) {
            QueuePairs.abort(queuePair);
        } else if (link instanceof StreamLink stream) {
            // This only waits for a thread that is writing, since the link has failed.
            stream.drain();
        }
    }

    @Override
    public void close() {
        link.close();
    }
}
