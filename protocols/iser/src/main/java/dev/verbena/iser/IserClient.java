package dev.verbena.iser;

import dev.verbena.Device;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.iser.client.DiscoverySession;
import dev.verbena.iser.client.InitiatorSession;
import dev.verbena.iser.wire.IscsiNames;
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
    private final InitiatorSession initiator;

    private IserClient(InitiatorSession initiator) {
        this.initiator = initiator;
    }

    /** Asks a server for the names of its targets. It fails as {@link #logIn} does. */
    public static List<String> discover(Device device, InetSocketAddress server, IserClientOptions options)
            throws IOException {
        return DiscoverySession.run(device, options.configFor(server, null));
    }

    /**
     * Logs in to a target.
     *
     * @throws RdmaException with {@link Reason#UNREACHABLE} if the server stays silent, or {@link Reason#REJECTED} if it refuses
     */
    public static IserClient logIn(Device device, InetSocketAddress server, String target, IserClientOptions options)
            throws IOException {
        return new IserClient(new InitiatorSession(device, options.configFor(server, IscsiNames.checkForeign(target))));
    }

    /** Returns the numbers of the target's disks. */
    public List<Integer> luns() throws IOException {
        return initiator.luns();
    }

    /** Returns a disk, which needs no closing. */
    public RemoteDisk disk(int lun) throws IOException {
        return new RemoteDisk(initiator.open(lun));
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
