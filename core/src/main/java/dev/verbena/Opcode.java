package dev.verbena;

/** What a request does, and what a completion reports. */
public enum Opcode {
    SEND,
    SEND_WITH_IMMEDIATE,
    SEND_WITH_INVALIDATE,
    WRITE,
    WRITE_WITH_IMMEDIATE,
    READ,
    FETCH_AND_ADD,
    COMPARE_AND_SWAP,
    /** Nothing was sent. See {@link SendQueue#nop}. */
    NOP,
    /** A Send arrived. A receive that fails or is flushed has this opcode too. */
    RECEIVE,
    /** A Send arrived with immediate data. */
    RECEIVE_WITH_IMMEDIATE,
    /** A Send arrived and invalidated a grant, whose key is the completion's immediate value. */
    RECEIVE_WITH_INVALIDATE,
    /** A Write with immediate data landed. It used up a receive, and left that receive's buffer alone. */
    RECEIVE_WRITE_WITH_IMMEDIATE;

    /** Returns whether this completes a request of a receive queue. */
    public boolean isReceive() {
        return compareTo(RECEIVE) >= 0;
    }

    /** Returns whether the peer answers with data, so that the request counts against the Read depth. */
    public boolean isReadOrAtomic() {
        return this == READ || this == FETCH_AND_ADD || this == COMPARE_AND_SWAP;
    }
}
