package dev.verbena.nfs.client;

import dev.verbena.nfs.FileName;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What a call changes or depends on, as far as that decides which earlier changes it must wait for.
 *
 * @param file the file or directory that it changes, if any
 * @param start the first byte of the file that it changes
 * @param end the byte behind the last
 * @param names the entries that it changes or looks up, in whichever directory
 * @param isInOneFile false for a rename into another directory
 */
record ChangeScope(@Nullable RemoteNode file, long start, long end, List<FileName> names, boolean isInOneFile) {
    static ChangeScope bytes(RemoteNode file, long start, long end) {
        return new ChangeScope(file, start, end, List.of(), true);
    }

    /** A write changes the size, the times and the set-ID bits, so attributes overlap every range. */
    static ChangeScope attributes(RemoteNode file) {
        return bytes(file, 0, Long.MAX_VALUE);
    }

    static ChangeScope entries(RemoteNode directory, FileName... names) {
        return new ChangeScope(directory, 0, Long.MAX_VALUE, List.of(names), true);
    }

    static ChangeScope rename(RemoteNode from, FileName name, RemoteNode to, FileName newName) {
        return new ChangeScope(
                from, 0, Long.MAX_VALUE, List.of(name, newName), from.handle().equals(to.handle()));
    }

    /** A lookup, or without a name a listing. */
    static ChangeScope lookingUp(FileName... names) {
        return new ChangeScope(null, 0, 0, List.of(names), true);
    }

    boolean isChange() {
        return file != null;
    }

    boolean changesEntries() {
        return isChange() && !names.isEmpty();
    }

    /** Returns whether both concern the same name, or the same bytes of one file. */
    boolean overlaps(ChangeScope other) {
        if (!names.isEmpty() && !other.names.isEmpty()) {
            return !Collections.disjoint(names, other.names);
        }
        return file != null
                && other.file != null
                && start < other.end
                && other.start < end
                && file.isSameFile(other.file);
    }
}
