package dev.verbena.iser.client;

import dev.verbena.Addresses;
import dev.verbena.iser.wire.Secrets;
import java.net.InetSocketAddress;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * Whom an initiator logs in to, and how.
 *
 * @param target null for discovery
 */
public record Plan(
        InetSocketAddress server,
        boolean tcp,
        String initiator,
        @Nullable String target,
        Secrets secrets,
        Duration loginTimeout,
        Duration patience) {
    @Override
    public String toString() {
        return (target == null ? "" : target + " at ") + Addresses.format(server);
    }
}
