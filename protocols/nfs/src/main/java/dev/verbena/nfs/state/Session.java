package dev.verbena.nfs.state;

import dev.verbena.nfs.rpc.RpcServerTransport;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The slots through which a client's requests run exactly once (2.10.6). Guarded by its {@link ClientTable}. */
public final class Session {
    private static final int MAX_CONNECTIONS = 32;

    public final Id id;
    public final ClientRecord client;
    public final ChannelAttributes channel;

    /** Each holds its running request, or the replay of its last. */
    private final @Nullable SlotUse[] slots;

    /** Weak, since a session outlives its connections by a lease, and each has the memory of a whole queue pair. */
    private final List<WeakReference<RpcServerTransport>> connections = new ArrayList<>(1);

    Session(Id id, ClientRecord client, ChannelAttributes channel) {
        this.id = id;
        this.client = client;
        this.channel = channel;
        slots = new SlotUse[channel.slots()];
    }

    void bind(RpcServerTransport connection) {
        if (!isBoundTo(connection)) {
            connections.removeIf(bound -> {
                RpcServerTransport held = bound.get();
                return held == null || held.isDropped();
            });
            connections.add(new WeakReference<>(connection));
            if (connections.size() > MAX_CONNECTIONS) {
                connections.removeFirst();
            }
        }
    }

    boolean isBoundTo(RpcServerTransport connection) {
        return connections.stream().anyMatch(bound -> bound.refersTo(connection));
    }

    /** A refusal leaves the slot as it was (2.10.6.1.2). */
    SlotUse begin(Request request) {
        Nfs4Status.BADSLOT.when(Integer.compareUnsigned(request.slot, slots.length) >= 0);
        SlotUse last = slots[request.slot];
        if (last != null && last.request.sequence == request.sequence) {
            Nfs4Status.DELAY.when(!last.isReplay);
            Nfs4Status.SEQ_FALSE_RETRY.when(last.request.fingerprint != request.fingerprint);
            return last;
        }
        Nfs4Status.SEQ_MISORDERED.when(request.sequence != (last == null ? 1 : last.request.sequence + 1));
        // Linux gives up on an interrupted call, and goes on to the next number.
        Nfs4Status.DELAY.when(last != null && !last.isReplay);
        SlotUse running = new SlotUse(this, request, false, null);
        slots[request.slot] = running;
        client.runningRequests++;
        return running;
    }

    void end(Request request, @Nullable Result result) {
        slots[request.slot] = new SlotUse(this, request, true, result);
        client.runningRequests--;
    }

    /** The 16 bytes that name a session. */
    public record Id(long high, long low) {
        public static Id decode(XdrReader in) {
            return new Id(in.getLong(), in.getLong());
        }

        public XdrWriter encode(XdrWriter out) {
            return out.putLong(high).putLong(low);
        }
    }

    /**
     * What tells a retry from a new request.
     *
     * @param fingerprint of its caller and its first operations
     */
    public record Request(int slot, int sequence, long fingerprint) {}

    /** The results that follow those of SEQUENCE. */
    public record Result(Nfs4Status status, int operations, XdrWriter.Excerpt bytes) {}

    /**
     * A request that a slot has taken.
     *
     * @param cached the result of the first run, if this is a replay and that was kept
     */
    public record SlotUse(
            Session session,
            Request request,
            boolean isReplay,
            @Nullable Result cached) {}
}
