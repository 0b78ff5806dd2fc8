package dev.verbena.nfs.client;

import org.jspecify.annotations.Nullable;

/**
 * What a call changes or depends on, as far as that decides which earlier changes it must wait for.
 *
 * @param file whose contents or attributes it changes, if any
 * @param start the first byte of the file that it changes
 * @param end the byte behind the last
 * @param changesNames whether it makes, removes or moves a directory entry
 */
record Scope(@Nullable RemoteNode file, long start, long end, boolean changesNames) {
    /** A lookup or a listing. */
    static final Scope READS_NAMES = new Scope(null, 0, 0, false);

    static Scope bytes(RemoteNode file, long start, long end) {
        return new Scope(file, start, end, false);
    }

    /** A write changes the size, the times and the set-ID bits, so attributes overlap every range. */
    static Scope attributes(RemoteNode file) {
        return bytes(file, 0, Long.MAX_VALUE);
    }

    static Scope names(RemoteNode directory) {
        return new Scope(directory, 0, Long.MAX_VALUE, true);
    }

    boolean isChange() {
        return file != null;
    }

    /** A late remove or rename can undo a change to any file, since nothing tells which file has the name by then. */
    boolean mustPrecede(Scope later) {
        return changesNames
                || (file != null
                        && later.file != null
                        && start < later.end
                        && later.start < end
                        && file.isSameFile(later.file));
    }
}
