package dev.verbena.nfs.directory;

import dev.verbena.Verbena;
import dev.verbena.common.Log;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.TimeUnit;

/**
 * What the server remembers of one export, to tell the owner notes that it found there from those that were set since.
 * Thread-safe.
 *
 * <p>Release 0.1.0 did not sign its notes, and a note on a copied file has the wrong MAC. Such a note is adopted if its file
 * has not changed since the export was first served. Setting a note moves the ctime, and no user can set that back.
 *
 * <pre>
 * first-served-EXPORT    that time, in nanoseconds since 1970, as 8 bytes with the highest first
 * adopted-EXPORT-TIME    empty. The {@link AdoptionWalk} for that time has finished
 * </pre>
 */
final class AdoptionRecord {
    private static final long WARNING_INTERVAL_NANOS = TimeUnit.MINUTES.toNanos(1);

    final Instant firstServed;

    private final VolumeState state;
    private final String name;
    private final String marker;
    private long nextWarningNanos = Verbena.nanoTime();

    /** Asks the clock only if the export has not been served before. */
    AdoptionRecord(VolumeState state, String export, Clock clock) throws IOException {
        this.state = state;
        name = "first-served-" + export;
        Instant now = state.has(name) ? Instant.now() : clock.read();
        byte[] offered = ByteBuffer.allocate(Long.BYTES)
                .putLong(TimeUnit.NANOSECONDS.convert(Duration.between(Instant.EPOCH, now)))
                .array();
        long nanos = ByteBuffer.wrap(state.firstValue(
                        name, offered, "an owner note that a user sets on the disk will count after a restart"))
                .getLong();
        firstServed = Instant.EPOCH.plusNanos(nanos);
        marker = "adopted-" + export + '-' + nanos;
    }

    boolean isWalked() {
        return state.has(marker);
    }

    void markWalked() {
        if (state.has(name)) {
            state.firstValue(marker, new byte[0], "the next start will look for older owner notes again");
        }
    }

    /** Logs at most one line a minute, since every call on such a file comes here. */
    void onPassedOver(Stat file) {
        if (takeWarning()) {
            Log.warn("passed over the owner note of inode " + Long.toUnsignedString(file.inode)
                    + ": this server did not sign it, and the file has changed since the export was first served."
                    + " If a user set the note, chown the file through a mount. If the file was restored or copied, remove "
                    + state.directory().resolve(name) + " and restart, which adopts every note in the export");
        }
    }

    private synchronized boolean takeWarning() {
        long now = Verbena.nanoTime();
        boolean isDue = now - nextWarningNanos >= 0;
        if (isDue) {
            nextWarningNanos = now + WARNING_INTERVAL_NANOS;
        }
        return isDue;
    }

    interface Clock {
        /** Returns a time that no earlier change to a file is after, and that every later one is after. */
        Instant read() throws IOException;
    }
}
