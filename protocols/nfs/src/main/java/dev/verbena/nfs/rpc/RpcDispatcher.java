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
public record RpcDispatcher(List<RpcProgram> programs, Counters counters) {

    /**
     * Writes the reply. Returns false if the message is no call, and so gets none.
     *
     * @param mayBlock if not, it also returns false for a call that may have to wait, and has done nothing
     */
    public boolean answer(
            CallTimer timer, RpcServerTransport peer, MemorySegment message, XdrWriter out, boolean mayBlock) {
        XdrReader in = new XdrReader(message);
        boolean isLongEnough = in.remaining() >= 3 * Integer.BYTES;
        int xid = isLongEnough ? in.getInt() : 0;
        if (!isLongEnough || in.getInt() != Rpc.CALL) {
            counters.add("malformed", mayBlock ? 1 : 0);
            return false;
        }
        int start = out.putInt(xid).putInt(Rpc.REPLY).position();
        try {
            return answerCall(timer, peer, xid, in, out, mayBlock);
        } catch (XdrException e) {
            if (!mayBlock) {
                return false;
            }
            counters.increment("malformed");
            out.rewind(start);
            accept(out, Rpc.GARBAGE_ARGS);
        } catch (RuntimeException e) {
            Log.failure(peer.identity, e);
            out.rewind(start);
            accept(out, Rpc.SYSTEM_ERR);
        }
        return true;
    }

    private boolean answerCall(
            CallTimer timer, RpcServerTransport peer, int xid, XdrReader in, XdrWriter out, boolean mayBlock) {
        if (in.getInt() != Rpc.VERSION) {
            out.putInt(Rpc.DENIED).putInt(Rpc.RPC_MISMATCH).putInt(Rpc.VERSION).putInt(Rpc.VERSION);
            return true;
        }
        int number = in.getInt();
        int version = in.getInt();
        int procedure = in.getInt();
        Credentials credentials = authenticate(in, out);
        if (credentials == null) {
            return true;
        }
        for (RpcProgram program : programs) {
            if (program.number == number && program.version == version) {
                if (Integer.compareUnsigned(procedure, program.procedures) >= 0) {
                    accept(out, Rpc.PROC_UNAVAIL);
                    return true;
                }
                accept(out, Rpc.SUCCESS);
                RpcCall call = new RpcCall(timer, peer, xid, procedure, peer.vouchFor(credentials), in, out);
                if (mayBlock) {
                    program.serve(call);
                }
                return mayBlock || program.tryServe(call);
            }
        }
        refuseProgram(number, out);
        return true;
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
            accept(out, Rpc.PROG_MISMATCH).putInt(versions.getMin()).putInt(versions.getMax());
        }
    }

    private static XdrWriter accept(XdrWriter out, int status) {
        return out.putInt(Rpc.ACCEPTED).putInt(Rpc.AUTH_NONE).putInt(0).putInt(status);
    }
}
