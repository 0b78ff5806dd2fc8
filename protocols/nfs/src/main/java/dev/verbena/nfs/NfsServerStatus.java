package dev.verbena.nfs;

import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;

/**
 * Who uses an {@link NfsServer} at one moment.
 *
 * @param connections of both versions. NFSv3 keeps no state, so they are all that shows of its clients
 * @param clients those of NFSv4.1
 */
public record NfsServerStatus(List<Connection> connections, List<Client> clients) {
    /**
     * An open connection.
     *
     * @param transport {@code rdma} or {@code tcp}
     * @param idle how long ago it last moved a message
     */
    public record Connection(InetSocketAddress address, String transport, Duration idle) {}

    /**
     * An NFSv4.1 client whose lease has not ended.
     *
     * @param name what it calls itself, with one character for each byte. It may hold any character
     * @param address where it last called from
     * @param idle how long ago it last renewed its lease
     * @param opens one for each file and open-owner
     */
    public record Client(
            long id,
            String name,
            InetSocketAddress address,
            Duration idle,
            int opens,
            List<Session> sessions,
            List<Lock> locks) {}

    /**
     * A session.
     *
     * @param id in hexadecimal
     * @param slots how many requests it may have at once
     */
    public record Session(String id, int slots) {}

    /**
     * A byte-range lock.
     *
     * @param owner the client's name for the process that holds it, in hexadecimal
     * @param first the first byte, unsigned
     * @param last the last byte, unsigned. So -1 is a lock to the end of the file
     */
    public record Lock(FileHandle file, String owner, long first, long last, boolean exclusive) {}
}
