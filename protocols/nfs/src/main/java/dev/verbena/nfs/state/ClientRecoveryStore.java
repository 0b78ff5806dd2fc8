package dev.verbena.nfs.state;

import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.time.Duration;
import java.util.Collection;
import java.util.HexFormat;
import java.util.Set;
import java.util.UUID;

/** Stable storage for which clients may reclaim their state after a restart. Each change is durable when it returns. */
public interface ClientRecoveryStore extends AutoCloseable {
    /** Returns a store that keeps nothing, so that no client can reclaim after a restart. */
    static ClientRecoveryStore none() {
        String id = UUID.randomUUID().toString();
        return () -> id;
    }

    static String keyOf(OpaqueOwner client) {
        try {
            return HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(client.toBytes()));
        } catch (NoSuchAlgorithmException e) {
            throw new LinkageError("every JDK has SHA-256", e);
        }
    }

    String serverId();

    /** Returns the keys that the last server left. */
    default Set<String> inherited() {
        return Set.of();
    }

    /** Returns how long those clients may take to notice the restart. */
    default Duration grace() {
        return Duration.ZERO;
    }

    default void add(String key) {}

    default void remove(Collection<String> keys) {}

    @Override
    default void close() {}
}
