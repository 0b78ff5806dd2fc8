package dev.verbena.nfs.rpc;

/**
 * The header of a call that is being served.
 *
 * @param size the bytes of the whole message
 */
public record CallHeader(RpcServerTransport peer, int xid, int procedure, Credentials credentials, int size) {}
