package dev.verbena.iser.client;

import dev.verbena.Addresses;
import dev.verbena.common.Patience;
import dev.verbena.iser.wire.Secrets;
import java.net.InetSocketAddress;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * Whom an initiator logs in to, and how.
 *
 * @param target null for discovery
 * @param attemptTimeout for connecting, and for the whole of a later login, which is repeated if it fails
 * @param loginTimeout for the whole of the first login, whose failure is final
 */
public record Plan(
        InetSocketAddress server,
        boolean tcp,
        String initiator,
        @Nullable String target,
        Secrets secrets,
        Duration attemptTimeout,
        Duration loginTimeout,
        Patience patience) {
    Plan at(InetSocketAddress portal) {
        return new Plan(portal, tcp, initiator, target, secrets, attemptTimeout, loginTimeout, patience);
    }

    Plan forDiscovery() {
        return new Plan(server, tcp, initiator, null, secrets, attemptTimeout, loginTimeout, patience);
    }

    @Override
    public String toString() {
        return (target == null ? "" : target + " at ") + Addresses.format(server);
    }
}
