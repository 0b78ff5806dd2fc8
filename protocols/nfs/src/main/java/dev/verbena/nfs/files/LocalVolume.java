package dev.verbena.nfs.files;

import dev.verbena.nfs.FileName;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.Volume;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A volume whose files are this machine's own, so that it can be told what another local user could open directly. */
public interface LocalVolume extends Volume {
    /** Returns a path that leads to the root, wherever that is now. */
    Path path();

    /** Returns the names by which one of this volume's nodes was last reached from the root. */
    List<FileName> namesOf(Node node) throws IOException;

    /** Makes a node, and those that are looked up in it, believe nothing that a local user could have set on the disk. */
    void useForLocalUser(Node node);

    /** Opens a regular file that was just read, for further reads that must not block. Returns null if it allows none. */
    @Nullable
    Reader openReader(Node file) throws IOException;

    /** Reads a file without waiting, for as long as it stays unchanged and in the export. Thread-safe. */
    interface Reader {
        /** Returns the file's time of change when this was opened. */
        Instant changed();

        /** Reads into native memory. Returns null, or a node that answers this one READ without I/O and needs no closing. */
        @Nullable
        Node read(long offset, MemorySegment target);

        /** May block. Call it once. */
        void close();
    }
}
