package dev.verbena.iser.client;

import dev.verbena.Addresses;
import dev.verbena.Device;
import dev.verbena.Feature;
import dev.verbena.ProtectionDomain;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Verbena;
import dev.verbena.common.Failures;
import dev.verbena.common.Log;
import dev.verbena.common.TcpSockets;
import dev.verbena.common.Threads;
import dev.verbena.common.Timeouts;
import dev.verbena.iser.wire.RdmaLink;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.SocketTimeoutException;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** One login, with all the connections that it takes, under one deadline. It goes where it is sent, and comes again if it is told to. */
final class Connector {
    private static final int MAX_REDIRECTS = 8;
    private static final Duration FIRST_PAUSE = Duration.ofMillis(100);
    private static final Duration LONGEST_PAUSE = Duration.ofSeconds(2);

    private final Device device;
    private final ProtectionDomain domain;
    private final Duration limit;
    private final long began = Verbena.nanoTime();

    Connector(Device device, ProtectionDomain domain, Duration limit) {
        this.device = device;
        this.domain = domain;
        this.limit = limit;
    }

    /** Logs in, and then does one more thing by the same deadline. */
    Line open(Plan plan, long sessionId, Step then) throws IOException {
        for (Duration pause = FIRST_PAUSE; ; pause = Collections.min(List.of(pause.multipliedBy(2), LONGEST_PAUSE))) {
            try {
                return follow(plan, sessionId, then);
            } catch (Refusal refusal) {
                // The next attempt needs some time of its own.
                if (!refusal.isTemporary() || remaining().compareTo(pause.multipliedBy(2)) < 0) {
                    return openElsewhere(plan, sessionId, then, refusal);
                }
                if (pause.equals(FIRST_PAUSE)) {
                    Log.info(describe(plan, refusal) + "; trying again");
                }
                sleep(pause);
            }
        }
    }

    private static void sleep(Duration pause) throws IOException {
        try {
            Thread.sleep(pause);
        } catch (InterruptedException e) {
            throw Threads.interrupted();
        }
    }

    private Duration remaining() {
        return limit.minusNanos(Verbena.nanoTime() - began);
    }

    /** A portal may list a target that only other portals serve (RFC 7143, appendix C). */
    private List<InetSocketAddress> otherPortals(Plan plan) {
        Discovery discovery = new Discovery();
        try (Line line = follow(plan.forDiscovery(), Handshake.newSessionId(), discovery::ask)) {
            return discovery.portalsOf(String.valueOf(plan.target()), line.portal, MAX_REDIRECTS);
        } catch (IOException noDiscovery) {
            return List.of();
        }
    }

    /** Logs in at the first other portal that has the target, or else reports the refusal. */
    private Line openElsewhere(Plan plan, long sessionId, Step then, Refusal refusal) throws IOException {
        List<InetSocketAddress> portals =
                refusal.isNotFound() && plan.target() != null ? otherPortals(plan) : List.of();
        String others = "";
        for (InetSocketAddress portal : portals) {
            try {
                if (!portal.equals(plan.server()) && remaining().isPositive()) {
                    Line line = follow(plan.at(portal), sessionId, then);
                    line.home = plan;
                    return line;
                }
            } catch (IOException e) {
                others = "; it is listed at " + Addresses.format(portal) + ", but: " + e.getMessage();
            }
        }
        throw new RdmaException(Reason.REJECTED, describe(plan, refusal) + others);
    }

    private static String describe(Plan plan, Refusal refusal) {
        return "cannot log in to " + plan + ": " + refusal.getMessage();
    }

    private Line follow(Plan plan, long sessionId, Step then) throws IOException {
        Plan home = plan;
        Plan current = plan;
        for (int redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
            try {
                Line line = logIn(current, sessionId, then);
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

    private Line logIn(Plan plan, long sessionId, Step then) throws IOException {
        Line line = plan.tcp() ? overTcp(plan) : overRdma(plan);
        CompletableFuture<Boolean> inTime =
                Timeouts.schedule(remaining(), () -> line.link.abort("the login took too long"));
        try {
            new Handshake(line, plan, sessionId).run();
            then.run(line);
            return line;
        } catch (Redirect | Refusal answer) {
            line.close();
            throw answer;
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

    private Line overTcp(Plan plan) throws IOException {
        try {
            SocketChannel socket = TcpSockets.open(device.localAddress());
            try {
                TcpSockets.connect(socket, plan.server(), plan.attemptTimeout());
                return new Line(plan, socket);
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

    private Line overRdma(Plan plan) throws RdmaException {
        RdmaLink link = new RdmaLink(device, domain);
        try {
            device.connectionManager()
                    .connect(
                            link.queuePair,
                            plan.server(),
                            link.parameters(device.capabilities().supports(Feature.SEND_WITH_INVALIDATE))
                                    .withTimeout(plan.attemptTimeout()));
            return new Line(plan, link);
        } catch (RdmaException | RuntimeException e) {
            link.close();
            throw e;
        }
    }

    interface Step {
        void run(Line line) throws IOException;
    }
}
