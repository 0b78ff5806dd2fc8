package dev.verbena;

/**
 * How a request ended. After any but {@link #SUCCESS} the queue pair has ended, and {@link QueuePair#failure} tells the whole story. The one
 * exception is {@link QueuePairOptions#withLengthErrors}.
 */
public enum Status {
    SUCCESS,
    /** The queue pair ended first. The request may have been carried out in part, or in full. */
    FLUSHED,
    /** The message was longer than this receive. */
    LOCAL_LENGTH_ERROR,
    /** The request's own memory could not be used. */
    LOCAL_PROTECTION_ERROR,
    /** The peer refused the key, the range or the access. */
    REMOTE_ACCESS_ERROR,
    /** The peer found the request invalid: too long for its receive, misaligned, or of a kind that it lacks. */
    REMOTE_INVALID_REQUEST,
    /** The peer failed to carry out a valid request. */
    REMOTE_OPERATION_ERROR,
    /** The peer had no receive posted. */
    RECEIVER_NOT_READY,
    /** The peer stopped answering. */
    RETRY_EXCEEDED,
    /** A memory window could not be bound. */
    WINDOW_BIND_ERROR,
    /** The request was malformed, or is one that its queue pair cannot carry out. */
    LOCAL_OPERATION_ERROR
}
