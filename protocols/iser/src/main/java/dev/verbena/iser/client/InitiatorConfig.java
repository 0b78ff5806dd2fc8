package dev.verbena.iser.client;

import dev.verbena.Addresses;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.common.Patience;
import dev.verbena.iser.wire.ChapSecrets;
import java.net.InetSocketAddress;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * The target that an initiator logs in to, with the credentials and timeouts.
 *
 * @param target null for discovery
 * @param attemptTimeout for connecting, and for the whole of a later login, which is repeated if it fails
 * @param loginTimeout for the whole of the first login, whose failure is final
 */
public record InitiatorConfig(
        InetSocketAddress server,
        boolean tcp,
        String initiator,
        @Nullable String target,
        ChapSecrets secrets,
        Duration attemptTimeout,
        Duration loginTimeout,
        Patience patience) {
    InitiatorConfig at(InetSocketAddress portal) {
        return new InitiatorConfig(portal, tcp, initiator, target, secrets, attemptTimeout, loginTimeout, patience);
    }

    InitiatorConfig forDiscovery() {
        return new InitiatorConfig(server, tcp, initiator, null, secrets, attemptTimeout, loginTimeout, patience);
    }

    String loginFailure(@Nullable String why) {
        return "cannot log in to " + this + ": " + why;
    }

    RdmaException rejection(String why) {
        return new RdmaException(Reason.REJECTED, loginFailure(why));
    }

    @Override
    public String toString() {
        return (target == null ? "" : target + " at ") + Addresses.format(server);
    }
}
