package dev.verbena.nfs.state;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.verbena.nfs.xdr.XdrReader;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;

/**
 * How a client names itself, or one of its users or processes.
 *
 * @param name one character for each byte
 */
public record OpaqueOwner(String name) implements Comparable<OpaqueOwner> {
    public static final int MAX_BYTES = 1024;

    public static OpaqueOwner decode(XdrReader in) {
        return new OpaqueOwner(new String(in.getOpaque(MAX_BYTES), ISO_8859_1));
    }

    public byte[] toBytes() {
        return name.getBytes(ISO_8859_1);
    }

    /** Keeps a hash map logarithmic when the names of a client collide. */
    @Override
    public int compareTo(OpaqueOwner other) {
        return name.compareTo(other.name);
    }

    /** Returns the name of a client in the {@link RecoveryStore}. */
    String key() {
        try {
            return HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(toBytes()));
        } catch (NoSuchAlgorithmException e) {
            throw new LinkageError("every JDK has SHA-256", e);
        }
    }
}
