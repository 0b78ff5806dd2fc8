package dev.verbena.iser.client;

import dev.verbena.Addresses;
import dev.verbena.Device;
import dev.verbena.Feature;
import dev.verbena.ProtectionDomain;
import dev.verbena.QueuePair;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Verbena;
import dev.verbena.common.Failures;
import dev.verbena.common.TcpSockets;
import dev.verbena.common.Timeouts;
import dev.verbena.iser.wire.Link;
import dev.verbena.iser.wire.Pdu;
import dev.verbena.iser.wire.RdmaLink;
import dev.verbena.iser.wire.StreamLink;
import java.io.IOException;
import java.net.ProtocolException;
import java.net.SocketTimeoutException;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** One connection that has logged in, with its numbers and its terms. The thread that makes it receives from it, and closes it. */
final class Line implements AutoCloseable {
    /** Pings, logouts and texts use it. No command does. */
    static final int OWN_TAG = 0;

    private static final Duration LINGER = Duration.ofMillis(250);

    private static final int MAX_REDIRECTS = 8;

    final Link link;
    final @Nullable QueuePair queuePair;

    int nextCommand = 1;
    int highestCommand;
    int nextStatus;
    int maxImmediate;
    int targetReceives = Link.SHORT_DATA;

    /** Where the next login starts: at the portal that was given, unless the target has moved for good. */
    Plan home;

    private Line(Plan plan, Link link, @Nullable QueuePair queuePair) {
        home = plan;
        this.link = link;
        this.queuePair = queuePair;
    }

    /** Connects and logs in, at whichever portal it is sent to, and then does one more thing by the same deadline. */
    static Line open(Device device, ProtectionDomain domain, Plan plan, long sessionId, Duration limit, Step then)
            throws IOException {
        long began = Verbena.nanoTime();
        Plan home = plan;
        Plan current = plan;
        for (int redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
            try {
                Line line = logIn(device, domain, current, sessionId, began, limit, then);
                line.home = home;
                return line;
            } catch (Redirect redirect) {
                Plan next = current.at(redirect.portal);
                home = redirect.isPermanent && home.equals(current) ? next : home;
                current = next;
            }
        }
        throw new RdmaException(
                Reason.REJECTED,
                "cannot log in to " + plan + ": it redirects more than " + MAX_REDIRECTS + " times, last to "
                        + Addresses.format(current.server()));
    }

    private static Line logIn(
            Device device, ProtectionDomain domain, Plan plan, long sessionId, long began, Duration limit, Step then)
            throws IOException {
        Line line = plan.tcp() ? overTcp(plan) : overRdma(device, domain, plan);
        CompletableFuture<Boolean> inTime = Timeouts.schedule(
                limit.minusNanos(Verbena.nanoTime() - began), () -> line.link.abort("the login took too long"));
        try {
            new Handshake(line, plan, sessionId).run();
            then.run(line);
            return line;
        } catch (Redirect redirect) {
            line.close();
            throw redirect;
        } catch (IOException | RuntimeException e) {
            line.close();
            if (!inTime.getNow(true)) {
                throw silence(plan, limit, e);
            }
            throw e instanceof RdmaException known && known.reason() == Reason.REJECTED
                    ? known
                    : Failures.withMessage(
                            "cannot log in to " + plan + ": " + e.getMessage()
                                    + (e instanceof ProtocolException || Failures.isOutOfResources(e)
                                            ? ""
                                            : "; its log may say why"),
                            e);
        } finally {
            inTime.complete(true);
        }
    }

    private static RdmaException silence(Plan plan, Duration limit, Exception cause) {
        return new RdmaException(
                Reason.UNREACHABLE,
                plan + " is unreachable: it has not answered within " + limit.toMillis() + " ms",
                cause);
    }

    private static Line overTcp(Plan plan) throws IOException {
        try {
            SocketChannel socket = TcpSockets.open();
            try {
                TcpSockets.connect(socket, plan.server(), plan.attemptTimeout());
                return new Line(plan, new StreamLink(socket, Thread::startVirtualThread), null);
            } catch (IOException | RuntimeException | OutOfMemoryError e) {
                socket.close();
                throw e;
            }
        } catch (SocketTimeoutException e) {
            throw silence(plan, plan.attemptTimeout(), e);
        } catch (IOException e) {
            throw Failures.withMessage("cannot connect to " + plan + ": " + e.getMessage(), e);
        }
    }

    private static Line overRdma(Device device, ProtectionDomain domain, Plan plan) throws RdmaException {
        RdmaLink link = new RdmaLink(device, domain);
        try {
            device.connectionManager()
                    .connect(
                            link.queuePair,
                            plan.server(),
                            link.parameters(device.capabilities().supports(Feature.SEND_WITH_INVALIDATE))
                                    .withTimeout(plan.attemptTimeout()));
            return new Line(plan, link, link.queuePair);
        } catch (RdmaException | RuntimeException e) {
            link.close();
            throw e;
        }
    }

    boolean hasRoom() {
        return highestCommand - nextCommand >= 0;
    }

    Pdu stamp(Pdu request) {
        return request.set(Pdu.Field.COMMAND_NUMBER, request.isImmediate() ? nextCommand : nextCommand++)
                .set(Pdu.Field.EXPECTED_STATUS, nextStatus);
    }

    /** Takes the numbers of any PDU from the target (RFC 7143, 4.2.2). */
    Pdu note(Pdu pdu) {
        int highest = pdu.get(Pdu.Field.MAX_COMMAND);
        if (highest - pdu.get(Pdu.Field.EXPECTED_COMMAND) >= -1 && highest - highestCommand > 0) {
            highestCommand = highest;
        }
        boolean isAcknowledged = switch (pdu.opcode()) {
            case Pdu.READY_TO_TRANSFER -> false;
            // Linux 6.12's iSER target frees a text twice if it is acknowledged at once. Only discovery has any.
            case Pdu.TEXT_RESPONSE -> false;
            case Pdu.DATA_IN -> pdu.has(Pdu.HAS_STATUS);
            case Pdu.NOP_IN -> pdu.tag() != Pdu.NO_TAG;
            default -> true;
        };
        nextStatus = isAcknowledged ? pdu.get(Pdu.Field.STATUS_NUMBER) + 1 : nextStatus;
        return pdu;
    }

    /** Sends a request while nothing else is going on, and returns its response. */
    Pdu exchange(Pdu request, int opcode) throws IOException {
        link.send(stamp(request));
        Pdu response = note(link.receive());
        if (response.opcode() != opcode) {
            throw new ProtocolException(
                    "it answers with a PDU of type " + response.opcode() + " in place of " + opcode);
        }
        return response;
    }

    /**
     * For after a Logout Response. Linux's target warns, and leaves a freed command on a list, if a disconnect overtakes the acknowledgement of
     * that response. So it gets a moment to hang up first.
     */
    void linger() {
        if (queuePair == null || !queuePair.device().capabilities().supports(Feature.ACKNOWLEDGED_COMPLETIONS)) {
            return;
        }
        CompletableFuture<Boolean> inTime = Timeouts.schedule(LINGER, () -> link.abort("it is logged out"));
        link.awaitEnd();
        inTime.complete(true);
    }

    static Pdu logOut() {
        return Pdu.of(Pdu.LOGOUT | Pdu.IMMEDIATE, Pdu.FINAL, OWN_TAG);
    }

    @Override
    public void close() {
        link.close();
    }

    interface Step {
        void run(Line line) throws IOException;
    }
}
