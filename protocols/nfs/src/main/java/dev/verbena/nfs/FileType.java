package dev.verbena.nfs;

/** What a {@link Node} is. The constants are in the order of NFS's {@code ftype3}, which the wire depends on. */
public enum FileType {
    REGULAR,
    DIRECTORY,
    BLOCK_DEVICE,
    CHARACTER_DEVICE,
    SYMBOLIC_LINK,
    SOCKET,
    FIFO
}
