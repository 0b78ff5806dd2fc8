package dev.verbena.nfs.rpc;

import dev.verbena.nfs.xdr.XdrException;

/** One version of an RPC program. Many threads call it at once. */
public abstract class RpcProgram {
    final int number;
    final int version;

    /** How many there are, from 0. */
    final int procedures;

    protected RpcProgram(int number, int version, int procedures) {
        this.number = number;
        this.version = version;
        this.procedures = procedures;
    }

    /**
     * Runs a procedure. It may block.
     *
     * @throws XdrException if the arguments are garbage, in which case it has done nothing
     */
    public abstract void serve(RpcCall call);

    /** Runs a procedure only if that needs no waiting. If it returns false or throws an {@link XdrException}, it has done nothing. */
    public boolean tryServe(RpcCall call) {
        return false;
    }
}
