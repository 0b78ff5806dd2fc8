package dev.verbena.iser.server;

import static java.util.Objects.requireNonNull;

import dev.verbena.LimitExceededException;
import dev.verbena.RdmaException;
import dev.verbena.common.Failures;
import dev.verbena.common.Log;
import dev.verbena.common.Threads;
import dev.verbena.common.Timeouts;
import dev.verbena.iser.wire.Link;
import dev.verbena.iser.wire.Pdu;
import java.io.IOException;
import java.net.ProtocolException;
import java.time.Duration;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** One connection to the target from start to end, on a thread of its own: a login, and then a session. */
final class Visit {
    /** For a connection that has not logged in to a disk, while it keeps others out. */
    static final Duration LIMIT_WHEN_FULL = Duration.ofSeconds(15);

    static final Duration PING_AFTER = Duration.ofSeconds(30);
    static final Duration PARTING_LIMIT = Duration.ofSeconds(5);

    private final Target target;
    private final Caller caller;
    private final Mover.Opener opener;
    private final Thread thread =
            Thread.ofPlatform().name("verbena-iser-session").daemon().unstarted(this::run);
    private volatile @Nullable Mover mover;
    private volatile @Nullable Session session;
    private volatile @Nullable String aborted;

    /** Until the login is done, when it began. */
    private volatile long heardAt;

    private volatile boolean isDiscovery;
    private volatile boolean isParting;
    private long pingedFor;

    /** Whose session this is, once it has logged in to the disks. For its own thread. */
    Login.@Nullable Initiator initiator;

    Visit(Target target, Caller caller, Mover.Opener opener) {
        this.target = target;
        this.caller = caller;
        this.opener = opener;
        heardAt = target.clock.getAsLong();
        pingedFor = heardAt - 1;
    }

    void start() {
        thread.start();
    }

    @Nullable
    Session session() {
        return session;
    }

    private void run() {
        try {
            Mover opened = opener.open();
            mover = opened;
            try (Link link = opened.link()) {
                if (aborted == null && logIn(opened)) {
                    serve(link, requireNonNull(session));
                }
                if (caller.rdma()) {
                    awaitHangUp(link);
                } else {
                    link.drain();
                }
            }
        } catch (ProtocolException e) {
            target.counters.increment("malformed");
            drop(String.valueOf(e.getMessage()));
        } catch (IOException e) {
            if (aborted == null && (session != null || Failures.isOutOfResources(e))) {
                Log.info("lost " + caller + ": " + e.getMessage());
            }
        } catch (RuntimeException | OutOfMemoryError e) {
            Log.warn("serving " + caller + " failed", e);
        } finally {
            Optional.ofNullable(session).ifPresent(Session::close);
            target.onEnded(this);
        }
    }

    private boolean logIn(Mover opened) throws IOException {
        Login login = new Login(target, caller, known -> target.reinstate(known, this));
        Link link = opened.link();
        while (true) {
            Pdu response = login.answer(link.receive());
            if (login.isDone()) {
                heardAt = target.clock.getAsLong();
                isDiscovery = login.isDiscovery();
                try {
                    session = new Session(target, caller, opened, login);
                    login.onSessionBegun();
                    link.useDigests(login.terms.digests());
                } catch (RdmaException | LimitExceededException e) {
                    link.send(login.refuseForLackOfResources(response, String.valueOf(e.getMessage())));
                    return false;
                }
            }
            link.send(response);
            if (login.isDone() || login.isRefused()) {
                return login.isDone();
            }
        }
    }

    private void serve(Link link, Session current) throws IOException {
        try {
            for (boolean open = true; open; ) {
                Pdu pdu = link.receive();
                heardAt = target.clock.getAsLong();
                open = current.take(pdu);
            }
        } catch (ProtocolException e) {
            // A Reject may be waiting.
            link.drain();
            throw e;
        }
    }

    /** Linux posts a receive after each response, even the last, and logs an error if the connection has ended by then. */
    private void awaitHangUp(Link link) {
        heardAt = target.clock.getAsLong();
        isParting = true;
        link.awaitEnd();
    }

    /** Under the portal's lock. */
    void keepDeadlines(long now, boolean isFull) {
        if (isParting) {
            if (now - heardAt > PARTING_LIMIT.toNanos()) {
                abort("it has had its last response");
            }
            return;
        }
        Session current = session;
        long heard = heardAt;
        Duration silence = Duration.ofNanos(now - heard);
        if (current == null) {
            requireWithin(isFull ? LIMIT_WHEN_FULL : Timeouts.SILENCE_LIMIT, silence, "it has not logged in within ");
        } else if (isDiscovery) {
            // It cannot be pinged, so the keep-alives of its transport find a dead initiator.
            if (isFull) {
                requireWithin(
                        LIMIT_WHEN_FULL, silence, "the target is full, and its discovery session has been idle for ");
            }
        } else {
            requireWithin(PING_AFTER.plus(Timeouts.SILENCE_LIMIT), silence, "it has been silent for ");
            if (silence.compareTo(PING_AFTER) > 0 && pingedFor != heard) {
                pingedFor = heard;
                current.ping();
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
        Log.info("dropped " + caller + ": " + why);
        abort(why);
    }

    void abort(String why) {
        aborted = why;
        Mover current = mover;
        if (current != null) {
            current.link().abort(why);
        }
    }

    boolean awaitEnd() {
        return Threads.awaitEnd(thread);
    }
}
