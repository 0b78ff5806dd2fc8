package dev.verbena.common;

import dev.verbena.ConnectRequest;
import dev.verbena.PlainStream;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.channels.SocketChannel;

/**
 * How far a server may believe a new peer. Ask once for each connection, before any of its requests is served and before an
 * RDMA request is accepted. Any thread may ask, and the answer needs no name service.
 */
public sealed interface Admission {
    /** Judges an accepted socket. Call it before another thread uses the socket. */
    static Admission of(SocketChannel accepted, AllowList allowed) throws IOException {
        InetSocketAddress local = (InetSocketAddress) accepted.getLocalAddress();
        InetSocketAddress peer = (InetSocketAddress) accepted.getRemoteAddress();
        return of(new PlainStream(accepted, new byte[0], local, peer), allowed);
    }

    /** Judges a TCP connection that came to an iWARP port. Call it before another thread uses the stream. */
    static Admission of(PlainStream stream, AllowList allowed) {
        return new AdmissionPolicy(allowed).judge(stream);
    }

    /** Judges a request that is yet to be accepted. */
    static Admission of(ConnectRequest request, AllowList allowed) {
        return new AdmissionPolicy(allowed).judge(request);
    }

    /** Another host, which is not on the list. */
    record Refused() implements Admission {}

    /**
     * A peer that may say who it is: a listed host, root, the kernel, the server's own user, or any local peer if the list
     * names loopback.
     */
    record Trusted() implements Admission {}

    /** Another user of this machine, who must get nothing that the user could not open directly. */
    record Local(LocalUser user) implements Admission {}

    /**
     * A peer on this machine that could be any user. It must get nothing unless it authenticates.
     *
     * @param reason a clause for a log line, such as "its socket is already closed"
     */
    record UnknownOwner(String reason) implements Admission {}
}
