package dev.verbena.ipoib;

import java.io.IOException;
import java.lang.foreign.MemorySegment;

/**
 * What stands above a link: it gives the packets to send, and takes those that come. Each is a whole IPv4 or IPv6 packet. The link's thread
 * calls these methods, which must not block. The memory is the stack's only during the call.
 */
public interface IpStack {
    /** Is told of its link, once, before any other call. If it throws, the link is closed. */
    default void onOpened(IpoibLink link) throws IOException {}

    /**
     * Writes the next packet to send. A stack that had none calls {@link IpoibLink#wakeUp} once it has one again.
     *
     * @return its length, or 0 if there is none
     */
    int nextToSend(MemorySegment memory, long offset, int capacity);

    /**
     * Takes a packet.
     *
     * @return false if it had to drop it
     */
    boolean receive(MemorySegment memory, long offset, int length);

    /** Is told that the link is about to sleep. A stack may leave out {@link IpoibLink#wakeUp} at all other times. */
    default void beforeSleep() {}
}
