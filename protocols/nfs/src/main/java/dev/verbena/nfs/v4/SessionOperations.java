package dev.verbena.nfs.v4;

import dev.verbena.nfs.rpc.Credentials;
import dev.verbena.nfs.rpc.Rpc;
import dev.verbena.nfs.state.ChannelAttributes;
import dev.verbena.nfs.state.ClientRecord;
import dev.verbena.nfs.state.ClientTable;
import dev.verbena.nfs.state.Nfs4Exception;
import dev.verbena.nfs.state.Nfs4Status;
import dev.verbena.nfs.state.OpaqueOwner;
import dev.verbena.nfs.state.Session;
import dev.verbena.nfs.xdr.XdrException;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;

/** The operations on client IDs and sessions. The server makes no callbacks, so it declines a backchannel. */
final class SessionOperations {
    private static final int UPDATE = 0x4000_0000;
    private static final int CONFIRMED = 0x8000_0000;
    private static final int NOT_PNFS = 0x1_0000;
    private static final int CLIENT_FLAGS = UPDATE | 0x7_0103;
    private static final int SESSION_FLAGS = 0x7;
    private static final int PROTECTION_BY_SSV = 2;
    private static final int RPCSEC_GSS = 6;
    private static final int MAX_FLAVORS = 16;
    private static final int FORE = 1;
    private static final int BACK = 2;
    private static final int FORE_OR_BOTH = 3;
    private static final int BACK_OR_BOTH = 7;
    private static final int SEQUENCE_RESULT_BYTES = 36;
    private static final int FINGERPRINTED_BYTES = 128;

    private SessionOperations() {}

    static void exchangeId(CompoundContext context) {
        XdrReader in = context.in;
        long verifier = in.getLong();
        OpaqueOwner owner = OpaqueOwner.decode(in);
        int flags = in.getInt();
        // The other kinds of protection need RPCSEC_GSS.
        Nfs4Status.INVAL.when(in.getAtMost(PROTECTION_BY_SSV) != 0);
        if (in.getBoolean()) {
            // The client's maker, name and date.
            in.getSlice();
            in.getSlice();
            in.skip(Long.BYTES + Integer.BYTES);
        }
        Nfs4Status.INVAL.when((flags & ~CLIENT_FLAGS) != 0);
        ClientTable.Registration client = context.clients.register(
                new ClientRecord.Identity(owner, verifier, principal(context)), (flags & UPDATE) != 0);
        context.out
                .putLong(client.clientId())
                .putInt(client.nextSequence())
                .putInt(NOT_PNFS | (client.confirmed() ? CONFIRMED : 0))
                .putInt(0);
        String server = context.clients.serverId;
        // The server's owner and its scope, and nothing on its maker.
        context.out.putLong(0).putString(server).putString(server).putInt(0);
    }

    static void createSession(CompoundContext context) {
        XdrReader in = context.in;
        long clientId = in.getLong();
        int sequence = in.getInt();
        int flags = in.getInt();
        ChannelAttributes fore = getChannel(in);
        ChannelAttributes back = getChannel(in);
        skipCallbackSettings(in);
        Nfs4Status.INVAL.when((flags & ~SESSION_FLAGS) != 0);
        requireOwnIfLocal(context, clientId);
        Session session =
                context.clients.createSession(clientId, sequence, principal(context), fore, context.rpc.peer());
        session.id.encode(context.out).putInt(sequence).putInt(0);
        putChannel(context.out, session.channel);
        putChannel(context.out, back);
    }

    static void destroyClient(CompoundContext context) {
        long clientId = context.in.getLong();
        requireOwnIfLocal(context, clientId);
        context.clients.destroyClient(clientId);
    }

    private static void requireOwnIfLocal(CompoundContext context, long clientId) {
        if (context.caller.localUser() != null) {
            context.clients.requirePrincipal(clientId, principal(context));
        }
    }

    private static int principal(CompoundContext context) {
        return context.rpc.credentials().uid();
    }

    private static ChannelAttributes getChannel(XdrReader in) {
        // Padding of headers, and then a Read depth, neither of which is used.
        in.getInt();
        ChannelAttributes channel =
                new ChannelAttributes(getSize(in), getSize(in), getSize(in), getSize(in), getSize(in));
        in.skip(in.getBoolean() ? Integer.BYTES : 0);
        return channel;
    }

    private static int getSize(XdrReader in) {
        return (int) Math.min(in.getUnsigned(), Integer.MAX_VALUE);
    }

    private static void putChannel(XdrWriter out, ChannelAttributes channel) {
        out.putInt(0).putInt(channel.maxRequest()).putInt(channel.maxReply()).putInt(channel.maxCachedReply());
        out.putInt(channel.maxOperations()).putInt(channel.slots()).putInt(0);
    }

    static void skipCallbackSettings(XdrReader in) {
        in.getInt();
        for (int left = in.getAtMost(MAX_FLAVORS); left > 0; left--) {
            switch (in.getInt()) {
                case Rpc.AUTH_NONE -> {}
                case Rpc.AUTH_SYS -> Credentials.decode(in);
                // Its handle cannot be one of this server's.
                case RPCSEC_GSS -> throw new Nfs4Exception(Nfs4Status.NOENT);
                default -> throw new XdrException("a callback has an unknown kind of security");
            }
        }
    }

    static void bindConnection(CompoundContext context) {
        Session.Id id = Session.Id.decode(context.in);
        int direction = switch (context.in.getInt()) {
            case FORE, FORE_OR_BOTH -> FORE;
            case BACK, BACK_OR_BOTH -> BACK;
            default -> throw new XdrException("a channel has an unknown direction");
        };
        boolean wantsRdma = context.in.getBoolean();
        Nfs4Status.NOT_ONLY_OP.when(context.operations > 1);
        context.clients.bind(id, context.rpc.peer());
        id.encode(context.out)
                .putInt(direction)
                .putBoolean(wantsRdma && context.rpc.peer().transport.equals("rdma"));
    }

    static void destroySession(CompoundContext context) {
        Session.Id id = Session.Id.decode(context.in);
        Nfs4Status.NOT_ONLY_OP.when(context.slotUse != null
                && context.slotUse.session().id.equals(id)
                && context.begun < context.operations);
        context.clients.destroySession(id, context.rpc.peer());
    }

    static void sequence(CompoundContext context) {
        XdrReader in = context.in;
        Session.Id id = Session.Id.decode(in);
        int sequence = in.getInt();
        int slot = in.getInt();
        // The highest slot in use, which matters only to a server that takes slots back.
        in.getInt();
        boolean mustCache = in.getBoolean();
        int size = in.position() + in.remaining();
        int replyBytes = context.out.position() + SEQUENCE_RESULT_BYTES;
        Session.SlotUse slotUse = context.clients.begin(
                id, new Session.Request(slot, sequence, fingerprint(context)), context.rpc.peer(), channel -> {
                    Nfs4Status.REQ_TOO_BIG.when(size > channel.maxRequest());
                    Nfs4Status.TOO_MANY_OPS.when(context.operations > channel.maxOperations());
                    Nfs4Status.REP_TOO_BIG.when(replyBytes > channel.maxReply());
                    Nfs4Status.REP_TOO_BIG_TO_CACHE.when(mustCache && replyBytes > channel.maxCachedReply());
                });
        context.slotUse = slotUse;
        context.mustCache = mustCache;
        int highest = slotUse.session().channel.slots() - 1;
        id.encode(context.out)
                .putInt(sequence)
                .putInt(slot)
                .putInt(highest)
                .putInt(highest)
                .putInt(0);
    }

    /** Tells a false retry from a true one (2.10.6.1.3.1). */
    private static long fingerprint(CompoundContext context) {
        XdrReader rest = new XdrReader(context.in.rest());
        int hash = rest.remaining();
        while (rest.remaining() >= Integer.BYTES && rest.position() < FINGERPRINTED_BYTES) {
            hash = 0x0100_0193 * hash + rest.getInt();
        }
        return (long) context.caller.uid() << Integer.SIZE | Integer.toUnsignedLong(hash);
    }

    static void completeReclaim(CompoundContext context) {
        if (context.in.getBoolean()) {
            // It concerns one file system, and none migrates (18.51.3).
            context.file();
        } else {
            context.clients.completeReclaim(context.client());
        }
    }
}
