package dev.verbena.nfs.files;

import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileHandle;
import java.time.Instant;
import java.util.LinkedHashMap;

/**
 * NFSv4's change attribute: the time of the last change, in nanoseconds. A file system's clock may tick only every few
 * milliseconds, so the changes that this server makes within one tick are counted on top. Thread-safe.
 */
public final class ChangeAttributes {
    private static final int REMEMBERED = 16_384;

    private final LinkedHashMap<FileHandle, Tick> ticks = new LinkedHashMap<>();

    public synchronized long of(FileHandle file, FileAttributes attributes) {
        Instant changed = attributes.changed();
        return changed.getEpochSecond() * 1_000_000_000 + changed.getNano() + changesAt(file, changed);
    }

    private int changesAt(FileHandle file, Instant time) {
        Tick tick = ticks.get(file);
        return tick != null && tick.time.equals(time) ? tick.changes : 0;
    }

    synchronized void noteChangeWithin(FileHandle file, Instant tick) {
        ticks.putLast(file, new Tick(tick, changesAt(file, tick) + 1));
        if (ticks.size() > REMEMBERED) {
            ticks.pollFirstEntry();
        }
    }

    private record Tick(Instant time, int changes) {}
}
