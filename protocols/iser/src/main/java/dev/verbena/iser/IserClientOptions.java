package dev.verbena.iser;

import dev.verbena.common.Patience;
import dev.verbena.common.Timeouts;
import dev.verbena.iser.client.InitiatorConfig;
import dev.verbena.iser.wire.ChapSecrets;
import dev.verbena.iser.wire.IscsiNames;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** How an {@link IserClient} reaches its target, and as whom. Immutable. */
public final class IserClientOptions {
    private static final IserClientOptions DEFAULTS = new IserClientOptions();

    // Set only on a fresh copy, before it is returned.
    private boolean tcp;
    private String name = "iqn.2026-01.dev.verbena:initiator";
    private ChapSecrets secrets = ChapSecrets.NONE;
    private Duration attemptTimeout = Duration.ofSeconds(15);
    private Duration loginTimeout = Timeouts.SILENCE_LIMIT;
    private Patience patience = Patience.DEFAULT;

    private IserClientOptions() {}

    /** Returns RDMA, no secret, 15 seconds to connect, 150 to log in, and a patience of 180, in which a silent connection is kept for 150. */
    public static IserClientOptions defaults() {
        return DEFAULTS;
    }

    /** Uses plain iSCSI in place of iSER. */
    public IserClientOptions overTcp() {
        return copy(copy -> copy.tcp = true);
    }

    /** Sets the initiator's name, which is otherwise {@code iqn.2026-01.dev.verbena:initiator}. */
    public IserClientOptions withInitiatorName(String initiator) {
        return copy(copy -> copy.name = IscsiNames.check(initiator));
    }

    /** Proves a secret if the target asks. */
    public IserClientOptions withChap(ChapSecret initiator) {
        return copy(copy -> copy.secrets = new ChapSecrets(initiator.chap, null));
    }

    /** Also insists that the target proves another. */
    public IserClientOptions withChap(ChapSecret initiator, ChapSecret target) {
        return copy(copy -> copy.secrets = new ChapSecrets(initiator.chap, target.chap));
    }

    /** Sets how long connecting and logging in may take together, up to a day. */
    public IserClientOptions withLoginTimeout(Duration limit) {
        return copy(copy -> {
            copy.attemptTimeout = check(limit);
            copy.loginTimeout = limit;
        });
    }

    /**
     * Sets how long commands may go without any response before they fail, up to a day. Meanwhile the client logs in again whenever
     * its connection breaks, or has been silent for half of this.
     */
    public IserClientOptions withPatience(Duration limit) {
        return copy(copy -> copy.patience = Patience.of(check(limit)));
    }

    private static Duration check(Duration limit) {
        if (!limit.isPositive() || limit.compareTo(Duration.ofDays(1)) > 0) {
            throw new IllegalArgumentException("a time limit must be above zero and at most a day, not " + limit);
        }
        return limit;
    }

    InitiatorConfig configFor(InetSocketAddress server, @Nullable String target) {
        return new InitiatorConfig(server, tcp, name, target, secrets, attemptTimeout, loginTimeout, patience);
    }

    private IserClientOptions copy(Consumer<IserClientOptions> change) {
        IserClientOptions copy = new IserClientOptions();
        copy.tcp = tcp;
        copy.name = name;
        copy.secrets = secrets;
        copy.attemptTimeout = attemptTimeout;
        copy.loginTimeout = loginTimeout;
        copy.patience = patience;
        change.accept(copy);
        return copy;
    }
}
