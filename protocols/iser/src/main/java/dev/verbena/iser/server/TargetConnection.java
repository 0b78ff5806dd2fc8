package dev.verbena.iser.server;

import static java.util.Objects.requireNonNull;

import dev.verbena.LimitExceededException;
import dev.verbena.RdmaException;
import dev.verbena.common.Failures;
import dev.verbena.common.Log;
import dev.verbena.common.PeerEvent;
import dev.verbena.common.Threads;
import dev.verbena.common.Timeouts;
import dev.verbena.iser.IserSession;
import dev.verbena.iser.wire.LoginStatus;
import dev.verbena.iser.wire.Pdu;
import dev.verbena.iser.wire.PduTransport;
import java.io.IOException;
import java.net.ProtocolException;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * One iSCSI connection of the target: its login phase, and then its session.
 *
 * <p>Its thread owns the transport, and does what must wait: the login, the logout and the closing. On iSER that is a virtual thread,
 * which is parked while a worker serves the session. Other threads check the timeouts or abort it, through volatile fields.
 */
final class TargetConnection {
    /** For a connection that has not logged in to a disk, while it keeps others out. */
    static final Duration LIMIT_WHEN_FULL = Duration.ofSeconds(15);

    static final Duration PING_AFTER = Duration.ofSeconds(30);
    static final Duration PARTING_LIMIT = Duration.ofSeconds(5);

    final Thread thread;
    volatile @Nullable TargetSession session;

    private final Target target;
    private final ConnectionOrigin origin;
    private final Datamover.Opener opener;
    private volatile @Nullable Datamover datamover;
    private volatile @Nullable String aborted;

    /** Until the login is done, when it began. */
    private volatile long heardAt;

    private volatile boolean isAwaitingHangUp;
    private volatile boolean hasLoggedOut;
    private long pingedFor;

    TargetConnection(Target target, ConnectionOrigin origin, Datamover.Opener opener) {
        this.target = target;
        this.origin = origin;
        this.opener = opener;
        thread = PduTransport.ownerThread(origin.rdma())
                .name("verbena-iser-session")
                .unstarted(this::run);
        heardAt = target.clock.getAsLong();
        pingedFor = heardAt - 1;
    }

    private void run() {
        try {
            Datamover opened = opener.open();
            datamover = opened;
            try (PduTransport transport = opened.transport()) {
                if (aborted == null && logIn(opened)) {
                    serve(transport, requireNonNull(session));
                }
                if (origin.rdma()) {
                    // Linux posts a receive after each response, even the last, and logs an error if the
                    // connection has ended by then.
                    isAwaitingHangUp = true;
                    transport.awaitEnd();
                } else {
                    transport.drain();
                }
            }
        } catch (ProtocolException e) {
            target.counters.increment("malformed");
            drop(String.valueOf(e.getMessage()));
        } catch (IOException e) {
            if (!hasLoggedOut && (session != null || Failures.isOutOfResources(e))) {
                TargetSession lost = session;
                String who = lost == null ? "" : lost.initiator.name() + " at ";
                Log.event(
                        PeerEvent.DISCONNECT,
                        origin.peer(),
                        aborted == null
                                ? "lost " + who + origin + ": " + e.getMessage()
                                : "disconnected " + who + origin + ": " + aborted);
            }
        } catch (RuntimeException | OutOfMemoryError e) {
            Log.failure(origin.peer(), e);
        } finally {
            Optional.ofNullable(session).ifPresent(TargetSession::close);
            target.onEnded(this);
        }
    }

    private boolean logIn(Datamover opened) throws IOException {
        TargetLogin login = new TargetLogin(target, origin, known -> target.reinstate(known, this));
        PduTransport transport = opened.transport();
        while (true) {
            Pdu request = transport.receive();
            // A check of permissions may block in native code, which would pin a virtual thread's carrier.
            Pdu response = Threads.await(CompletableFuture.supplyAsync(() -> login.answer(request), target.pool));
            if (login.isDone() || login.isRefused) {
                heardAt = target.clock.getAsLong();
            }
            if (login.isDone()) {

                try {
                    session = new TargetSession(target, origin, opened, login);
                    login.onSessionBegun();
                    transport.useDigests(login.parameters.digests);
                } catch (RdmaException | LimitExceededException e) {
                    transport.send(login.refuse(response, LoginStatus.OUT_OF_RESOURCES.code, e));
                    return false;
                }
            }
            transport.send(response);
            if (login.isDone() || login.isRefused) {
                return login.isDone();
            }
        }
    }

    private void serve(PduTransport transport, TargetSession current) throws IOException {
        try {
            Pdu logout = transport.receiveUntil(pdu -> {
                heardAt = target.clock.getAsLong();
                return current.take(pdu);
            });
            current.await(TaskSet::isUsingADisk);
            heardAt = target.clock.getAsLong();
            hasLoggedOut = true;
            if (!current.isDiscovery()) {
                Log.event(PeerEvent.LOGOUT, origin.peer(), "logged out " + current.initiator.name() + " at " + origin);
            }
            current.answerLogout(logout);
        } catch (ProtocolException e) {
            // A Reject may be waiting.
            transport.drain();
            throw e;
        }
    }

    /** Returns the session, between its login and its logout. */
    Optional<IserSession> describe() {
        return Optional.ofNullable(hasLoggedOut ? null : session)
                .map(current -> new IserSession(
                        current.initiator.name(),
                        current.initiator.isid(),
                        origin.address(),
                        origin.transport(),
                        current.isDiscovery(),
                        current.commandCount(),
                        Duration.ofNanos(target.clock.getAsLong() - heardAt)));
    }

    /** Pings or drops a silent initiator. Called under the target's monitor. */
    void checkTimeouts(long now, boolean isFull) {

        TargetSession current = session;
        long heard = heardAt;
        Duration silence = Duration.ofNanos(now - heard);
        if (isAwaitingHangUp) {
            if (now - heardAt > PARTING_LIMIT.toNanos()) {
                abort("it has had its last response");
            }
        } else if (current == null) {
            requireWithin(isFull ? LIMIT_WHEN_FULL : Timeouts.SILENCE_LIMIT, silence, "it has not logged in within ");
        } else if (current.isDiscovery()) {
            // It cannot be pinged, so the keep-alives of its transport find a dead initiator.
            if (isFull) {
                requireWithin(
                        LIMIT_WHEN_FULL, silence, "the target is full, and its discovery session has been idle for ");
            }
        } else {
            requireWithin(PING_AFTER.plus(Timeouts.SILENCE_LIMIT), silence, "it has been silent for ");
            if (silence.compareTo(PING_AFTER) > 0 && pingedFor != heard) {
                pingedFor = heard;
                current.sendNopIn();
            }
        }
    }

    private void requireWithin(Duration limit, Duration silence, String complaint) {
        if (silence.compareTo(limit) > 0 && aborted == null) {
            drop(complaint + limit.toSeconds() + " s");
        }
    }

    private void drop(String why) {
        target.counters.increment("connections_dropped");
        Log.event(PeerEvent.DROP, origin.peer(), "dropped " + origin + ": " + why);
        abort(why);
    }

    void abort(String why) {
        aborted = why;
        Datamover current = datamover;
        if (current != null) {
            current.transport().abort(why);
        }
    }

    boolean awaitEnd() {
        return Threads.awaitEnd(thread);
    }
}
