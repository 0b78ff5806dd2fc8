package dev.verbena.iser;

import dev.verbena.Device;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.iser.client.Discovery;
import dev.verbena.iser.client.Initiator;
import dev.verbena.iser.client.Unit;
import dev.verbena.iser.wire.Names;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.List;

/**
 * A session with an iSCSI target. When its connection breaks, it logs in again and sends its commands again. Thread-safe.
 *
 * {@snippet :
 * try (IserClient client = IserClient.logIn(device, server, "iqn.2026-01.org.example:disk", IserClientOptions.defaults())) {
 *     client.disk(0).read(0, firstBlock);
 * }
 * }
 */
public final class IserClient implements AutoCloseable {
    private final Initiator initiator;

    private IserClient(Initiator initiator) {
        this.initiator = initiator;
    }

    /** Asks a server for the names of its targets. It fails as {@link #logIn} does. */
    public static List<String> discover(Device device, InetSocketAddress server, IserClientOptions options)
            throws IOException {
        return Discovery.run(device, options.planFor(server, null));
    }

    /**
     * Logs in to a target.
     *
     * @throws RdmaException with {@link Reason#UNREACHABLE} if the server stays silent, or {@link Reason#REJECTED} if it refuses
     */
    public static IserClient logIn(Device device, InetSocketAddress server, String target, IserClientOptions options)
            throws IOException {
        return new IserClient(new Initiator(device, options.planFor(server, Names.checkForeign(target))));
    }

    /** Returns the numbers of the target's disks. */
    public List<Integer> luns() throws IOException {
        return Unit.listDisks(initiator);
    }

    /** Returns a disk, which needs no closing. */
    public RemoteDisk disk(int lun) throws IOException {
        return new RemoteDisk(initiator, initiator.open(lun));
    }

    /** Allocates memory for {@link RemoteDisk#startRead} and {@link RemoteDisk#startWrite}. It closes with the client. */
    public Region allocate(long bytes) throws IOException {
        return initiator.allocate(bytes);
    }

    /**
     * Logs out, after up to 2 s for the writes in flight. Commands that have no response fail. It flushes nothing. If a write is among
     * them, the next login of this process to the same target makes the target end it first.
     */
    @Override
    public void close() {
        initiator.close();
    }
}
