package dev.verbena.iser.scsi;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * The extended attribute {@code user.verbena.disks.1}. Many file systems have none, and many users may not write one, so
 * neither is an error. The JDK opens and closes the file for each call, which drops this process's lock on it.
 */
public final class DiskAttribute {
    private static final String NAME = "user:verbena.disks.1";

    private DiskAttribute() {}

    /** Returns no bytes if there is none. */
    public static byte[] read(Path path) {
        try {
            return (byte[]) Files.getAttribute(path, NAME);
        } catch (IOException | IllegalArgumentException | UnsupportedOperationException none) {
            return new byte[0];
        }
    }

    /** Returns whether it could be written. */
    public static boolean write(Path path, byte[] value) {
        try {
            Files.setAttribute(path, NAME, ByteBuffer.wrap(value));
            return true;
        } catch (IOException | UnsupportedOperationException refused) {
            return false;
        }
    }
}
