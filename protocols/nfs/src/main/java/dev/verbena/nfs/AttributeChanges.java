package dev.verbena.nfs;

import java.time.Instant;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.OptionalLong;
import java.util.function.Consumer;

/** The attributes to set on a file. Those that are absent stay as they are. Immutable. */
public final class AttributeChanges {
    /** Stands for the time on the volume's own clock. */
    public static final Instant NOW = Instant.MAX;

    private static final AttributeChanges NONE = new AttributeChanges();

    // Set only on a fresh copy, before it is returned.
    private OptionalInt mode = OptionalInt.empty();
    private OptionalInt uid = OptionalInt.empty();
    private OptionalInt gid = OptionalInt.empty();
    private OptionalLong size = OptionalLong.empty();
    private Optional<Instant> accessed = Optional.empty();
    private Optional<Instant> modified = Optional.empty();

    private AttributeChanges() {}

    public static AttributeChanges none() {
        return NONE;
    }

    /** Sets the permissions to the lowest 12 bits. */
    public AttributeChanges withMode(int bits) {
        return copy(copy -> copy.mode = OptionalInt.of(bits & 07777));
    }

    public AttributeChanges withUid(int owner) {
        return copy(copy -> copy.uid = OptionalInt.of(owner));
    }

    public AttributeChanges withGid(int group) {
        return copy(copy -> copy.gid = OptionalInt.of(group));
    }

    /** Cuts a regular file short, or extends it with zeros. */
    public AttributeChanges withSize(long bytes) {
        return copy(copy -> copy.size = OptionalLong.of(bytes));
    }

    public AttributeChanges withAccessed(Instant time) {
        return copy(copy -> copy.accessed = Optional.of(time));
    }

    public AttributeChanges withModified(Instant time) {
        return copy(copy -> copy.modified = Optional.of(time));
    }

    public OptionalInt mode() {
        return mode;
    }

    public OptionalInt uid() {
        return uid;
    }

    public OptionalInt gid() {
        return gid;
    }

    public OptionalLong size() {
        return size;
    }

    /** Returns the time to set, which may be {@link #NOW}. */
    public Optional<Instant> accessed() {
        return accessed;
    }

    /** Returns the time to set, which may be {@link #NOW}. */
    public Optional<Instant> modified() {
        return modified;
    }

    public boolean isEmpty() {
        return mode.isEmpty()
                && uid.isEmpty()
                && gid.isEmpty()
                && size.isEmpty()
                && accessed.isEmpty()
                && modified.isEmpty();
    }

    private AttributeChanges copy(Consumer<AttributeChanges> change) {
        AttributeChanges copy = new AttributeChanges();
        copy.mode = mode;
        copy.uid = uid;
        copy.gid = gid;
        copy.size = size;
        copy.accessed = accessed;
        copy.modified = modified;
        change.accept(copy);
        return copy;
    }
}
