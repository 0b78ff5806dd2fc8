package dev.verbena.iser.identity;

import dev.verbena.common.Failures;
import dev.verbena.iser.Disk;
import dev.verbena.iser.scsi.FileDisk;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * A disk that is to be named.
 *
 * @param nameOfLun the NAA name that follows from the target's name and the LUN
 * @param file null for a custom disk
 * @param isAnonymous whether its LUN is all that is known of it
 */
record DiskToName(
        long nameOfLun, Fingerprint fingerprint, @Nullable FileDisk file, boolean isAnonymous) {
    static DiskToName of(Disk disk, String targetName, int lun) throws IOException {
        String position = positionOf(targetName, lun);
        if (!(disk instanceof FileDisk file)) {
            Optional<String> identity = disk.identity();
            String name = identity.map("disk "::concat).orElse("lun " + position);
            return new DiskToName(nameFrom(position), Fingerprint.ofName(name), null, identity.isEmpty());
        }
        try {
            Fingerprint fingerprint = Fingerprint.of(file.isRegularFile() ? file.realPath : file.path);
            file.requireInPlace();
            return new DiskToName(nameFrom(position), fingerprint, file, false);
        } catch (IOException e) {
            throw new IOException("cannot serve " + file.path + ": " + Failures.describe(e), e);
        }
    }

    static String positionOf(String targetName, int lun) {
        return targetName + '/' + lun;
    }

    boolean isReadOnlyFile() {
        return file != null && file.isReadOnly();
    }

    /** Returns a locally assigned NAA name (SPC-4, 7.8.6.6.3). */
    static long nameFrom(String text) {
        return (3L << 60) | (Fingerprint.bitsOf(text) & (-1L >>> 4));
    }

    String location() {
        return file == null ? Fingerprint.UNKNOWN : file.realPath.toUri().toString();
    }

    /**
     * Returns whether a claim's disk is another file, which is still where it was served. The files in a snapshot or an image
     * of a whole file system have the fingerprints of their originals.
     */
    boolean isCloneOf(NaaClaim claim) {
        if (file == null || claim.location().equals(Fingerprint.UNKNOWN)) {
            return false;
        }
        try {
            Path original = Path.of(URI.create(claim.location()));
            return !Files.isSameFile(original, file.realPath)
                    && Fingerprint.of(original).matches(claim.owner());
        } catch (IOException | IllegalArgumentException gone) {
            return false;
        }
    }
}
