package dev.verbena.nfs.client;

import dev.verbena.nfs.rpc.CallRefusedException;
import dev.verbena.nfs.rpc.Rpc;

/** The most bytes that a server takes in one READ, or in one WRITE. Thread-safe. */
final class TransferSize {
    /** Stands in for a maximum of 0. A server that refuses a chunk this small does not mind its size. */
    private static final int SMALL = 4096;

    private volatile int bytes;

    TransferSize(long maximum) {
        bytes = maximum == 0 ? SMALL : (int) Math.min(maximum, Rpc.MAX_DATA);
    }

    int bytes() {
        return bytes;
    }

    /** Halves the size after ERR_CHUNK, since FSINFO need not know the transport's limit. Otherwise throws the refusal. */
    synchronized void shrinkOrThrow(int refusedBytes, CallRefusedException refusal) throws CallRefusedException {
        if (refusal.kind != CallRefusedException.Kind.CHUNKS || refusedBytes <= SMALL) {
            throw refusal;
        }
        bytes = Math.min(bytes, Math.max(SMALL, Integer.highestOneBit(refusedBytes - 1)));
    }
}
