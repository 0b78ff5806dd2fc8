package dev.verbena.nfs.rpc;

import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;

/**
 * A call that is being served.
 *
 * @param in the message, from the arguments on
 * @param out the reply, which takes the results
 */
public record RpcCall(
        CallTimer timer,
        RpcServerTransport peer,
        int xid,
        int procedure,
        Credentials credentials,
        XdrReader in,
        XdrWriter out) {}
