package dev.verbena;

/** Takes completions from {@link CompletionQueue#poll}, on the polling thread. It may post, and must not block. */
@FunctionalInterface
public interface CompletionHandler {
    /**
     * Reports one request. Its memory and its place in the queue are free again.
     *
     * @param id what the request was posted with
     * @param length the bytes that were moved, or 0 unless the status is {@link Status#SUCCESS}
     * @param immediate the immediate data or the invalidated key, where the opcode says that there is one
     */
    void onCompletion(QueuePair queuePair, long id, Opcode opcode, Status status, long length, int immediate);

    /**
     * Reports a received datagram. The buffer starts with a {@link NetworkHeader}, which {@code length} includes.
     * Unless overridden, this calls {@link #onCompletion}.
     *
     * @param sender the number of the queue pair that sent it
     */
    default void onDatagram(QueuePair queuePair, long id, Opcode opcode, long length, int immediate, int sender) {
        onCompletion(queuePair, id, opcode, Status.SUCCESS, length, immediate);
    }
}
