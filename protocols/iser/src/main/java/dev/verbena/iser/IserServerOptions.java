package dev.verbena.iser;

import static java.util.Objects.requireNonNull;

import dev.verbena.common.AllowList;
import dev.verbena.common.TcpListener;
import dev.verbena.iser.wire.ChapSecrets;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/** Where an {@link IserServer} listens, and whom it admits. Immutable. */
public final class IserServerOptions {
    private static final IserServerOptions DEFAULTS = new IserServerOptions();

    // Set only on a fresh copy, before it is returned.
    InetSocketAddress address = new InetSocketAddress(InetAddress.getLoopbackAddress(), IserServer.PORT);
    AllowList allowed = AllowList.THIS_MACHINE;
    ChapSecrets secrets = ChapSecrets.NONE;
    boolean readOnly;
    int maxConnections = 64;

    @Nullable
    Path stateDirectory;

    @Nullable
    LongSupplier clock;

    private IserServerOptions() {}

    /** Returns loopback, port 3260, and this machine's initiators alone, who need no secret. A user who is neither root nor the
     * server's own gets a disk only as far as that user could open its file. */
    public static IserServerOptions defaults() {
        return DEFAULTS;
    }

    /** Listens elsewhere. Port 0 picks a free one. Other hosts still need {@link #allowing}. */
    public IserServerOptions withLocalAddress(InetSocketAddress local) {
        return copy(copy -> copy.address = TcpListener.requireResolved(local));
    }

    /** Also admits an address, or a network such as {@code 192.0.2.0/24}. Naming loopback gives every local user all disks. */
    public IserServerOptions allowing(String network) {
        return copy(copy -> copy.allowed = allowed.plus(network));
    }

    public IserServerOptions readOnly() {
        return copy(copy -> copy.readOnly = true);
    }

    /** Has each initiator prove a secret, for discovery too. */
    public IserServerOptions withChap(ChapSecret initiator) {
        return copy(copy -> copy.secrets = new ChapSecrets(initiator.chap, null));
    }

    /** Also proves another secret to the initiators that ask. */
    public IserServerOptions withChap(ChapSecret initiator, ChapSecret target) {
        return copy(copy -> copy.secrets = new ChapSecrets(initiator.chap, target.chap));
    }

    /** Sets how many connections there may be, over both transports together. The default is 64. */
    public IserServerOptions withMaxConnections(int count) {
        if (count < 1) {
            throw new IllegalArgumentException("the most connections must be at least 1, not " + count);
        }
        return copy(copy -> copy.maxConnections = count);
    }

    /**
     * Sets where the server records which serial number belongs to which disk. Any number of servers may share it. The default
     * is {@code verbena/iser} under {@code $XDG_STATE_HOME} or {@code ~/.local/state}.
     */
    public IserServerOptions withStateDirectory(Path directory) {
        return copy(copy -> copy.stateDirectory = requireNonNull(directory));
    }

    /** Sets what deadlines are kept by, in place of the device's clock. */
    IserServerOptions withClock(LongSupplier nanos) {
        return copy(copy -> copy.clock = nanos);
    }

    private IserServerOptions copy(Consumer<IserServerOptions> change) {
        IserServerOptions copy = new IserServerOptions();
        copy.address = address;
        copy.allowed = allowed;
        copy.secrets = secrets;
        copy.readOnly = readOnly;
        copy.maxConnections = maxConnections;
        copy.clock = clock;
        copy.stateDirectory = stateDirectory;
        change.accept(copy);
        return copy;
    }
}
