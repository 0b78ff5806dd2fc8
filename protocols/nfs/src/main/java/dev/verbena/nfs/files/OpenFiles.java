package dev.verbena.nfs.files;

import dev.verbena.common.Closer;
import dev.verbena.common.Log;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a node for each file that NFSv4 clients have open, so that its handle still works once it has lost its name.
 *
 * <p>Thread-safe. {@link #retain} and {@link #release} do no I/O, and may be called under the lock of the clients' state.
 * Closing a removed file frees its blocks, which is slow, so that waits for {@link #closeReleased}.
 */
public final class OpenFiles {
    private final int limit;
    private final Consumer<Node> onLastClose;
    private final Map<FileHandle, Kept> files = new ConcurrentHashMap<>();
    private final Queue<Kept> released = new ConcurrentLinkedQueue<>();

    OpenFiles(int limit, Consumer<Node> onLastClose) {
        this.limit = limit;
        this.onLastClose = onLastClose;
    }

    /** Keeps a file until it is {@linkplain #release released}. */
    public void keep(Node file) throws IOException {
        FileHandle handle = file.handle();
        Kept kept = files.compute(handle, (_, known) -> (known == null ? new Kept() : known).addReferences(1));
        try {
            kept.fill(file, files.size() <= limit);
        } catch (IOException | RuntimeException e) {
            release(handle);
            throw e;
        }
    }

    /** Adds a reference to a file that is being kept. */
    public void retain(FileHandle file) {
        files.computeIfPresent(file, (_, kept) -> kept.addReferences(1));
    }

    public void release(FileHandle file) {
        files.computeIfPresent(file, (_, kept) -> {
            if (kept.addReferences(-1).references > 0) {
                return kept;
            }
            released.add(kept);
            return null;
        });
    }

    public void closeReleased() {
        for (Kept kept; (kept = released.poll()) != null; ) {
            kept.close();
        }
    }

    boolean contains(FileHandle file) {
        return files.containsKey(file);
    }

    /** Returns a new node for a file that is kept, or null. */
    @Nullable
    Node open(FileHandle file) throws IOException {
        Kept kept = files.get(file);
        return kept == null ? null : kept.duplicate();
    }

    void close() {
        List.copyOf(files.values()).forEach(Kept::close);
        files.clear();
        closeReleased();
    }

    private final class Kept {
        /** Changed only inside the map's compute methods. */
        int references;

        private @Nullable Node node;

        Kept addReferences(int count) {
            references += count;
            return this;
        }

        synchronized void fill(Node file, boolean hasRoom) throws IOException {
            if (node == null && !hasRoom) {
                Log.warn("clients have more than " + limit
                        + " files open, and the further ones go stale if they are removed; raise 'ulimit -n'");
            } else if (node == null) {
                node = Statuses.nullOn(NfsStatus.NOT_SUPPORTED, file::duplicate);
            }
        }

        synchronized @Nullable Node duplicate() throws IOException {
            return node == null ? null : node.duplicate();
        }

        private synchronized @Nullable Node take() {
            Node taken = node;
            node = null;
            return taken;
        }

        /** Holds no monitor meanwhile, because the listener can wait for a write that needs this one. */
        void close() {
            Node taken = take();
            if (taken != null) {
                onLastClose.accept(taken);
                Closer.closeOrWarn(taken);
            }
        }
    }
}
