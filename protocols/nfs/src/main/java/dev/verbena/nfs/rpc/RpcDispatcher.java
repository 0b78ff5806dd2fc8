package dev.verbena.nfs.rpc;

import dev.verbena.common.Counters;
import dev.verbena.common.Log;
import dev.verbena.nfs.xdr.XdrException;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;
import java.lang.foreign.MemorySegment;
import java.util.IntSummaryStatistics;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Turns a call message into its reply, by way of the program that it names. It does no I/O of its own. */
public final class RpcDispatcher {
    private final List<RpcProgram> programs;
    private final Counters counters;

    public RpcDispatcher(List<RpcProgram> programs, Counters counters) {
        this.programs = List.copyOf(programs);
        this.counters = counters;
    }

    /** Writes the reply. Returns false if the message is no call, and so gets none. */
    public boolean answer(RpcServerTransport peer, MemorySegment message, XdrWriter out) {
        XdrReader in = new XdrReader(message);
        if (in.remaining() < 3 * Integer.BYTES) {
            counters.increment("malformed");
            return false;
        }
        int xid = in.getInt();
        if (in.getInt() != Rpc.CALL) {
            counters.increment("malformed");
            return false;
        }
        int start = out.putInt(xid).putInt(Rpc.REPLY).position();
        try {
            answerCall(peer, xid, in, out);
        } catch (XdrException e) {
            counters.increment("malformed");
            out.rewind(start);
            accept(out, Rpc.GARBAGE_ARGS);
        } catch (RuntimeException e) {
            Log.warn("a call from " + peer + " failed", e);
            out.rewind(start);
            accept(out, Rpc.SYSTEM_ERR);
        }
        return true;
    }

    private void answerCall(RpcServerTransport peer, int xid, XdrReader in, XdrWriter out) {
        if (in.getInt() != Rpc.VERSION) {
            out.putInt(Rpc.DENIED).putInt(Rpc.RPC_MISMATCH).putInt(Rpc.VERSION).putInt(Rpc.VERSION);
            return;
        }
        int number = in.getInt();
        int version = in.getInt();
        int procedure = in.getInt();
        Credentials credentials = authenticate(in, out);
        if (credentials == null) {
            return;
        }
        for (RpcProgram program : programs) {
            if (program.number == number && program.version == version) {
                if (Integer.compareUnsigned(procedure, program.procedures) >= 0) {
                    accept(out, Rpc.PROC_UNAVAIL);
                } else {
                    accept(out, Rpc.SUCCESS);
                    program.serve(
                            new CallHeader(
                                    peer, xid, procedure, peer.vouchFor(credentials), in.position() + in.remaining()),
                            in,
                            out);
                }
                return;
            }
        }
        refuseProgram(number, out);
    }

    /** Returns null once it has written the refusal. */
    private @Nullable Credentials authenticate(XdrReader in, XdrWriter out) {
        int refusal = Rpc.AUTH_BADCRED;
        try {
            int flavor = in.getInt();
            byte[] body = in.getOpaque(Rpc.MAX_AUTH_BYTES);
            if (flavor == Rpc.AUTH_NONE || flavor == Rpc.AUTH_SYS) {
                Credentials credentials =
                        flavor == Rpc.AUTH_SYS ? Credentials.decode(new XdrReader(body)) : Credentials.ANONYMOUS;
                refusal = Rpc.AUTH_BADVERF;
                if (in.getInt() == Rpc.AUTH_NONE) {
                    in.getOpaque(Rpc.MAX_AUTH_BYTES);
                    return credentials;
                }
            }
        } catch (XdrException e) {
            counters.increment("malformed");
        }
        out.putInt(Rpc.DENIED).putInt(Rpc.AUTH_ERROR).putInt(refusal);
        return null;
    }

    private void refuseProgram(int number, XdrWriter out) {
        IntSummaryStatistics versions = programs.stream()
                .filter(program -> program.number == number)
                .mapToInt(program -> program.version)
                .summaryStatistics();
        if (versions.getCount() == 0) {
            accept(out, Rpc.PROG_UNAVAIL);
        } else {
            accept(out, Rpc.PROG_MISMATCH);
            out.putInt(versions.getMin()).putInt(versions.getMax());
        }
    }

    private static void accept(XdrWriter out, int status) {
        out.putInt(Rpc.ACCEPTED).putInt(Rpc.AUTH_NONE).putInt(0).putInt(status);
    }
}
