package dev.verbena.iser.client;

import dev.verbena.Addresses;
import dev.verbena.ConnectParameters;
import dev.verbena.Device;
import dev.verbena.Feature;
import dev.verbena.Isolation;
import dev.verbena.ProtectionDomain;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Task;
import dev.verbena.Worker;
import dev.verbena.common.Failures;
import dev.verbena.common.Log;
import dev.verbena.common.TcpSockets;
import dev.verbena.common.Threads;
import dev.verbena.iser.wire.IserTransport;
import dev.verbena.iser.wire.LoginException;
import dev.verbena.iser.wire.LoginStatus;
import dev.verbena.iser.wire.TcpTransport;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.SocketTimeoutException;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.Collections;
import java.util.List;

/**
 * Performs one login under one deadline, over as many connections as that takes. It follows redirects, and retries when the target
 * says to.
 */
final class LoginConnector {
    private static final int MAX_REDIRECTS = 8;
    private static final Duration FIRST_PAUSE = Duration.ofMillis(100);
    private static final Duration LONGEST_PAUSE = Duration.ofSeconds(2);

    private final Worker worker;
    private final Device device;
    private final ProtectionDomain domain;
    private final Duration limit;
    private final long began;

    LoginConnector(Worker worker, ProtectionDomain domain, Duration limit) {
        this.worker = worker;
        this.domain = domain;
        this.limit = limit;
        device = worker.device();
        began = device.nanoTime();
    }

    static Duration nextPause(Duration pause) {
        return Collections.min(List.of(pause.multipliedBy(2), LONGEST_PAUSE));
    }

    /** Logs in, and then does one more thing by the same deadline. */
    InitiatorConnection open(InitiatorConfig config, long sessionId, Step then) throws IOException {
        for (Duration pause = FIRST_PAUSE; ; pause = nextPause(pause)) {
            try {
                return follow(config, sessionId, then);
            } catch (LoginException refusal) {
                // The next attempt needs some time of its own.
                if (!refusal.isTemporary() || remaining().compareTo(pause.multipliedBy(2)) < 0) {
                    return openElsewhere(config, sessionId, then, refusal);
                }
                if (pause.equals(FIRST_PAUSE)) {
                    Log.info(config.loginFailure(refusal.getMessage()) + "; trying again");
                }
                Threads.sleep(pause);
            }
        }
    }

    private Duration remaining() {
        return limit.minusNanos(device.nanoTime() - began);
    }

    /** A portal may list a target that only other portals serve (RFC 7143, appendix C). */
    private List<InetSocketAddress> otherPortals(InitiatorConfig config) {
        DiscoverySession discovery = new DiscoverySession();
        try (InitiatorConnection connection = follow(config.forDiscovery(), InitiatorLogin.newIsid(), discovery::ask)) {
            return discovery.portalsOf(String.valueOf(config.target()), connection.portal, MAX_REDIRECTS);
        } catch (IOException noDiscovery) {
            return List.of();
        }
    }

    /** Logs in at the first other portal that has the target, or else reports the refusal. */
    private InitiatorConnection openElsewhere(InitiatorConfig config, long sessionId, Step then, LoginException refusal)
            throws IOException {
        List<InetSocketAddress> portals = refusal.status == LoginStatus.NOT_FOUND.code && config.target() != null
                ? otherPortals(config)
                : List.of();
        String others = "";
        for (InetSocketAddress portal : portals) {
            try {
                if (!portal.equals(config.server()) && remaining().isPositive()) {
                    InitiatorConnection connection = follow(config.at(portal), sessionId, then);
                    connection.nextLoginConfig = config;
                    return connection;
                }
            } catch (IOException e) {
                others = "; it is listed at " + Addresses.format(portal) + ", but: " + e.getMessage();
            }
        }
        throw config.rejection(refusal.getMessage() + others);
    }

    private InitiatorConnection follow(InitiatorConfig config, long sessionId, Step then) throws IOException {
        InitiatorConfig home = config;
        InitiatorConfig current = config;
        for (int redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
            try {
                InitiatorConnection connection = logIn(current, sessionId, then);
                connection.nextLoginConfig = home;
                return connection;
            } catch (LoginException answer) {
                if (answer.redirect == null) {
                    throw answer;
                }
                InitiatorConfig next = current.at(answer.redirect);
                home = answer.status == LoginStatus.MOVED_FOR_GOOD.code && home.equals(current) ? next : home;
                current = next;
            }
        }
        throw config.rejection(
                "it redirects more than " + MAX_REDIRECTS + " times, last to " + Addresses.format(current.server()));
    }

    private InitiatorConnection logIn(InitiatorConfig config, long sessionId, Step then) throws IOException {
        InitiatorConnection connection = config.tcp() ? overTcp(config) : overRdma(config);
        Task timer = connection.abortAfter(remaining(), "the login took too long");
        try {
            new InitiatorLogin(connection, config, sessionId).run();
            then.run(connection);
            return connection;
        } catch (LoginException answer) {
            connection.close();
            throw answer;
        } catch (IOException | RuntimeException e) {
            connection.close();
            if (!remaining().isPositive()) {
                throw silence(config, limit, e);
            }
            String hint = e instanceof ProtocolException || Failures.isOutOfResources(e) ? "" : "; its log may say why";
            throw e instanceof RdmaException known && known.reason() == Reason.REJECTED
                    ? known
                    : Failures.withMessage(config.loginFailure(e.getMessage() + hint), e);
        } finally {
            timer.cancel();
        }
    }

    private static RdmaException silence(InitiatorConfig config, Duration limit, Exception cause) {
        return new RdmaException(
                Reason.UNREACHABLE,
                config + " is unreachable: it has not answered within " + limit.toMillis() + " ms",
                cause);
    }

    private InitiatorConnection overTcp(InitiatorConfig config) throws IOException {
        try {
            SocketChannel socket = TcpSockets.open(device.localAddress());
            try {
                TcpSockets.connect(socket, config.server(), config.attemptTimeout());
                return new InitiatorConnection(
                        worker, config, new TcpTransport(socket, Thread::startVirtualThread), socket);
            } catch (IOException | RuntimeException | OutOfMemoryError e) {
                socket.close();
                throw e;
            }
        } catch (SocketTimeoutException e) {
            throw silence(config, config.attemptTimeout(), e);
        } catch (IOException e) {
            throw Failures.withMessage("cannot connect to " + config + ": " + e.getMessage(), e);
        }
    }

    private InitiatorConnection overRdma(InitiatorConfig config) throws RdmaException {
        IserTransport link = new IserTransport(worker, domain, Isolation.NEVER);
        try {
            ConnectParameters parameters = link.parameters(device.capabilities().supports(Feature.SEND_WITH_INVALIDATE))
                    .withTimeout(config.attemptTimeout());
            device.connectionManager().connect(link.queuePair, config.server(), parameters);
            return new InitiatorConnection(worker, config, link, null);
        } catch (RdmaException | RuntimeException e) {
            link.close();
            throw e;
        }
    }

    interface Step {
        void run(InitiatorConnection connection) throws IOException;
    }
}
