package dev.verbena.soft.shm;

/** Moves the bytes of one read or write between their owner and the shared memory, piece by piece and in order. */
public interface Copier {
    /**
     * Copies one piece.
     *
     * @param position how many bytes came before it
     * @param offset where it lies in the shared memory
     */
    void copy(int position, long offset, int bytes);
}
