package dev.verbena.iwarp;

import dev.verbena.ConnectParameters;
import dev.verbena.Failure;
import dev.verbena.Reason;
import dev.verbena.iwarp.PortMapperQuery.Outcome;
import dev.verbena.iwarp.PortMapperQuery.Result;
import dev.verbena.soft.Timer;
import dev.verbena.soft.net.ByteStream;
import java.io.IOException;
import java.net.BindException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * Finds the TCP port of a peer's listener, and keeps the deadline of a connect.
 *
 * <p>iwpmd moves an adapter's listener to a random port. The port that the program names may then be closed, filtered, or that of a plain
 * TCP service, as when iSCSI runs beside iSER. That port is dialled first, so that other peers lose no time. The host's port mapper is
 * asked once that attempt has failed without an MPA reply, or while it is slow, and a port that it names gets a second and last attempt.
 *
 * <p>Not thread-safe: used under the worker's lock.
 */
final class Connector implements Transport {
    /** How long TCP may take before the mapper is asked. */
    private static final Duration TCP_QUERY_DELAY = Duration.ofMillis(250);

    /**
     * How long the MPA Reply may take before the mapper is asked. Nothing authenticates a mapper, so it must not take over from a
     * listener that is still deciding.
     */
    private static final Duration MPA_QUERY_DELAY = Duration.ofSeconds(5);

    final IwarpQueuePair queuePair;
    final InetSocketAddress peer;
    final ConnectParameters parameters;
    final long deadlineNanos;

    private final IwarpWorker worker;
    private final InetAddress from;
    private final Timer deadline;
    private final Timer queryTimer;
    private @Nullable MpaInitiator attempt;
    private @Nullable PortMapperQuery query;
    private @Nullable Result answer;

    /** Why the first attempt failed, while the mapper is asked. */
    private @Nullable Failure firstFailure;

    Connector(IwarpQueuePair queuePair, InetAddress from, InetSocketAddress peer, ConnectParameters parameters) {
        worker = queuePair.worker;
        this.queuePair = queuePair;
        this.from = from;
        this.peer = peer;
        this.parameters = parameters;
        deadlineNanos = worker.soft.now() + parameters.timeout().toNanos();
        deadline = worker.soft.newTimer(this::onDeadline);
        queryTimer = worker.soft.newTimer(this::queryMapper);
    }

    void start() {
        queuePair.attach(this);
        deadline.startAt(deadlineNanos);
        queryMapperAfter(TCP_QUERY_DELAY);
        dial(0, peer);
    }

    /** Packets for this host never pass through an adapter, so its mapper is of no use. */
    private boolean mayQueryMapper() {
        return worker.settings.portMapper().contains(IwarpSettings.PortMapperRole.ASK)
                && !peer.getAddress().isLoopbackAddress()
                && !peer.getAddress().isAnyLocalAddress()
                && !peer.getAddress().equals(from);
    }

    private void queryMapperAfter(Duration delay) {
        if (mayQueryMapper()) {
            Duration half = parameters.timeout().dividedBy(2);
            queryTimer.start(delay.compareTo(half) < 0 ? delay : half);
        }
    }

    private void dial(int sourcePort, InetSocketAddress target) {
        try {
            attempt = new MpaInitiator(this, connect(sourcePort, target));
        } catch (IOException e) {
            fail(MpaInitiator.connectFailure(
                    e, IwarpDevice.outOfResources("connect", e).failure()));
        }
    }

    /** The peer's kernel keeps a record of each request to its mapper, until a connection comes from the port that the request named. */
    private ByteStream connect(int sourcePort, InetSocketAddress target) throws IOException {
        try {
            return worker.soft.network().connect(new InetSocketAddress(from, sourcePort), target);
        } catch (BindException taken) {
            if (sourcePort == 0) {
                throw taken;
            }
            // Linux accepts the connection from any port.
            return connect(0, target);
        }
    }

    void onTcpConnected() {
        if (queryTimer.isRunning()) {
            queryMapperAfter(MPA_QUERY_DELAY);
        }
    }

    /** The attempt has an MPA reply, so its stream is no longer this connector's to close. */
    void onReply() {
        attempt = null;
        stop(false);
    }

    /** The attempt has failed without an MPA reply. */
    void onFailure(Failure failure) {
        closeAttempt();
        // A host that was silent earlier may have come up since.
        boolean asksAgain = answer != null && answer.outcome() == Outcome.SILENT && showsHostIsUp(failure);
        if (!mayQueryMapper() || (answer != null && !asksAgain)) {
            fail(failure);
            return;
        }
        firstFailure = failure;
        if (query == null) {
            queryMapper();
        }
    }

    private static boolean showsHostIsUp(Failure failure) {
        return failure.reason() != Reason.UNREACHABLE;
    }

    private void queryMapper() {
        queryTimer.cancel();
        query = new PortMapperQuery(worker, from, peer, this::onResult);
        worker.portMapperClient.add(query);
    }

    private void onResult(Result result) {
        query = null;
        answer = result;
        Outcome outcome = result.outcome();
        if (outcome == Outcome.MOVED) {
            closeAttempt();
            firstFailure = null;
            dial(result.sourcePort(), new InetSocketAddress(peer.getAddress(), result.mappedPort()));
            return;
        }
        boolean hostIsUp =
                firstFailure != null ? showsHostIsUp(firstFailure) : attempt != null && attempt.isConnected();
        if (outcome == Outcome.NO_MAPPER || (outcome == Outcome.SILENT && hostIsUp)) {
            worker.portMapperClient.noteAbsence(peer.getAddress(), outcome);
        }
        if (firstFailure != null) {
            fail(firstFailure);
        }
    }

    private void onDeadline() {
        String silence = attempt != null && attempt.isConnected()
                ? "the peer took the TCP connection, but sent no MPA reply"
                : "the host did not answer";
        fail(
                firstFailure != null
                        ? firstFailure
                        : new Failure(
                                Reason.UNREACHABLE,
                                silence + " within " + parameters.timeout().toMillis() + " ms"));
    }

    private void fail(Failure failure) {
        stop(false);
        queuePair.end(
                answer == null
                        ? failure
                        : new Failure(failure.reason(), failure.message() + mapperHint(answer, failure)));
    }

    private static String mapperHint(Result result, Failure failure) {
        return switch (result.outcome()) {
            case MOVED -> " (at TCP port " + result.mappedPort() + ", which the host's port mapper named)";
            case OTHER_HOST -> " (the host's port mapper named another host, which is not followed)";
            case SILENT ->
                showsHostIsUp(failure)
                        ? " (if the peer is an iWARP adapter, let UDP port " + PortMapperMessage.UDP_PORT
                                + " through to its port mapper, which did not answer)"
                        : "";
            case NOT_ASKED -> " (the system gave no socket to ask the host's port mapper)";
            case NOT_MOVED, NO_MAPPER -> "";
        };
    }

    private void closeAttempt() {
        if (attempt != null) {
            attempt.close();
            attempt = null;
        }
    }

    @Override
    public void transmit() {
        // The core takes no sends before the connection is up.
    }

    @Override
    public void stop(boolean orderly) {
        deadline.cancel();
        queryTimer.cancel();
        closeAttempt();
        if (query != null) {
            worker.portMapperClient.remove(query);
            query = null;
        }
    }
}
