package dev.verbena.nfs;

import static java.util.Objects.requireNonNullElse;

import com.sun.security.auth.module.UnixSystem;
import dev.verbena.common.Patience;
import dev.verbena.nfs.rpc.Credentials;
import java.time.Duration;
import java.util.Arrays;
import java.util.OptionalInt;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** How an {@link NfsClient} reaches its server, and as whom. Immutable. */
public final class NfsClientOptions {
    private static final NfsClientOptions DEFAULTS = new NfsClientOptions();

    // Set only on a fresh copy, before it is returned.
    boolean tcp;
    int rpcbindPort = 111;
    OptionalInt mountPort = OptionalInt.empty();
    Patience patience = Patience.DEFAULT;
    private @Nullable Credentials user;

    private NfsClientOptions() {}

    /** Returns RDMA, this process's user and groups, and a patience of 180 seconds, in which a silent connection is kept for 150. */
    public static NfsClientOptions defaults() {
        return DEFAULTS;
    }

    /** Uses TCP in place of RDMA. */
    public NfsClientOptions overTcp() {
        return copy(copy -> copy.tcp = true);
    }

    /** Names MOUNT's TCP port. Otherwise rpcbind is asked, and if that has no answer it is 20048. */
    public NfsClientOptions withMountPort(int port) {
        return copy(copy -> copy.mountPort = OptionalInt.of(NfsServerOptions.checkPort(port)));
    }

    /** Names rpcbind's TCP port, which is otherwise 111. */
    public NfsClientOptions withRpcbindPort(int port) {
        return copy(copy -> copy.rpcbindPort = NfsServerOptions.checkPort(port));
    }

    /** Calls as another user, with up to 16 further groups. A server takes the client's word for it. */
    public NfsClientOptions withUser(int uid, int gid, int... groups) {
        if (groups.length > Credentials.MAX_GROUPS) {
            throw new IllegalArgumentException(
                    "NFS carries " + Credentials.MAX_GROUPS + " groups, not " + groups.length);
        }
        return copy(copy -> copy.user =
                new Credentials(uid, gid, Arrays.stream(groups).boxed().toList()));
    }

    /**
     * Sets how long calls may go without any reply before they fail, up to a day. Meanwhile the client connects again
     * whenever its connection breaks, or has been silent for half of this.
     */
    public NfsClientOptions withPatience(Duration limit) {
        if (!limit.isPositive() || limit.compareTo(Duration.ofDays(1)) > 0) {
            throw new IllegalArgumentException("the patience must be above zero and at most a day, not " + limit);
        }
        return copy(copy -> copy.patience = Patience.of(limit));
    }

    Credentials user() {
        if (user != null) {
            return user;
        }
        try {
            UnixSystem self = new UnixSystem();
            long[] groups = requireNonNullElse(self.getGroups(), new long[0]);
            return new Credentials(
                    (int) self.getUid(),
                    (int) self.getGid(),
                    Arrays.stream(groups)
                            .limit(Credentials.MAX_GROUPS)
                            .mapToObj(id -> (int) id)
                            .toList());
        } catch (LinkageError notUnix) {
            return Credentials.ANONYMOUS;
        }
    }

    private NfsClientOptions copy(Consumer<NfsClientOptions> change) {
        NfsClientOptions copy = new NfsClientOptions();
        copy.tcp = tcp;
        copy.rpcbindPort = rpcbindPort;
        copy.mountPort = mountPort;
        copy.patience = patience;
        copy.user = user;
        change.accept(copy);
        return copy;
    }
}
