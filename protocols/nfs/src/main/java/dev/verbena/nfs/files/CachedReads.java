package dev.verbena.nfs.files;

import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.Node;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the files open that were read since the last {@linkplain Export#sweep sweep}, so that further READs need no disk thread while
 * their data is in the page cache. Thread-safe. Only {@link #read} is sure not to block.
 */
public final class CachedReads {
    private final Export export;
    private final int limit;
    private final Map<FileHandle, LocalVolume.Reader> readers = new ConcurrentHashMap<>();

    CachedReads(Export export, int limit) {
        this.export = export;
        this.limit = limit;
    }

    /** Reads as {@link LocalVolume.Reader#read} does. It checks no permission, so the READ must still run, on the result. */
    public @Nullable Node read(byte[] handle, long offset, MemorySegment target) {
        LocalVolume.Reader reader = handle.length == 0 ? null : readers.get(FileHandle.fromBytes(handle));
        return reader == null ? null : reader.read(offset, target);
    }

    void onRead(Node node, FileAttributes file) {
        LocalVolume.Reader old = readers.get(node.handle());
        if (export.volume instanceof LocalVolume local
                && (old == null ? readers.size() < limit : !old.changed().equals(file.changed()))) {
            try {
                LocalVolume.Reader reader = local.openReader(node);
                close(reader == null ? null : readers.put(node.handle(), reader));
            } catch (IOException e) {
                // The disk threads go on reading this file.
            }
        }
    }

    void forget(FileHandle file) {
        close(readers.remove(file));
    }

    void forgetAll() {
        readers.keySet().forEach(this::forget);
    }

    private static void close(LocalVolume.@Nullable Reader reader) {
        if (reader != null) {
            reader.close();
        }
    }
}
