package dev.verbena.nfs.rpc;

import dev.verbena.nfs.xdr.XdrException;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;

/** One version of an RPC program. Many threads call it at once, and it may block. */
public interface RpcProgram {
    int number();

    int version();

    /** Returns how many procedures there are, from 0. */
    int procedures();

    /**
     * Runs a procedure.
     *
     * @throws XdrException if the arguments are garbage, in which case it has done nothing
     */
    void serve(CallHeader call, XdrReader arguments, XdrWriter results);
}
