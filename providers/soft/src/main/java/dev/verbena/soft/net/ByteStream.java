package dev.verbena.soft.net;

import java.io.IOException;
import java.net.ConnectException;
import java.net.InetSocketAddress;
import java.net.SocketException;
import java.nio.channels.ByteChannel;

/**
 * A TCP connection. If the process ends before {@link #shutdownOutput} or {@link #close}, the peer gets a reset, so that a crash does
 * not pass for the end of the stream.
 */
public interface ByteStream {
    /** Sets whom {@link Network#dispatch} tells. A new stream watches for reading, and a connecting one for writing. */
    void setHandler(Handler handler);

    void watchWritable(boolean watch);

    /**
     * Returns whether connecting has finished.
     *
     * @throws ConnectException if the peer refused
     */
    boolean finishConnect() throws IOException;

    /** Fills the vector as far as there are bytes. Returns how many, or -1 at the end of the stream. */
    int read(IoVector into) throws IOException;

    /** Returns how many bytes of the vector were taken. */
    int write(IoVector from) throws IOException;

    /** Returns the most bytes that are worth laying out for one {@link #write}. If it is 0, wait until the stream is writable. */
    default int writableBytes() {
        return Integer.MAX_VALUE;
    }

    /** Returns how many written bytes the peer has yet to acknowledge, or 0 if that cannot be known. */
    default int unacknowledgedBytes() {
        return 0;
    }

    /** Returns whether {@link #unacknowledgedBytes} is known. */
    default boolean countsUnacknowledgedBytes() {
        return false;
    }

    /** Returns the most bytes in a TCP segment right now, or 0 if there is no such limit. Does not allocate. */
    default int segmentBytes() {
        return 0;
    }

    /** Sets whether each write starts a new TCP segment, as far as the system can be told so. */
    default void alignWrites(boolean align) {}

    void shutdownOutput() throws IOException;

    /** Takes the socket, to which nothing was written, out of the network's hands, and makes it block. */
    default ByteChannel detach() throws IOException {
        throw new SocketException("this network has no real sockets");
    }

    /** Takes an accepted stream, to which nothing was written, away from its worker. The next call must be {@link #join}. */
    void leave();

    /**
     * Gives a stream that has left to a {@linkplain Network#newSibling sibling} of its network, or to that itself, under the new worker's lock.
     * It then watches for reading. If this fails, the stream must still be closed.
     */
    void join(Network target) throws IOException;

    InetSocketAddress localAddress();

    InetSocketAddress remoteAddress();

    /**
     * Closes, once or more often.
     *
     * @param reset whether to drop what is unsent, so that the peer sees an error and not an end
     */
    void close(boolean reset);

    /** Is told again and again, for as long as a condition lasts. An error counts as both. */
    interface Handler {
        void onReadable();

        void onWritable();
    }
}
