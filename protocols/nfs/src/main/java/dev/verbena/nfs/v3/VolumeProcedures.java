package dev.verbena.nfs.v3;

import dev.verbena.nfs.FileName;
import dev.verbena.nfs.Volume;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.rpc.Rpc;
import java.io.IOException;
import java.time.Instant;

/** The procedures that describe the file system. */
final class VolumeProcedures {
    private static final int BLOCK = 4096;
    private static final int PREFERRED_LISTING = 64 * 1024;

    /** Hard links, symbolic links, the same limits everywhere, and times that can be set. */
    private static final int PROPERTIES = 0x1B;

    private VolumeProcedures() {}

    static void statistics(CallContext call) throws IOException {
        call.putAttributesOf(call.open(call.handle()));
        Volume.Space space = call.export.volume.space();
        call.out.putLong(space.totalBytes()).putLong(space.freeBytes()).putLong(space.usableBytes());
        call.out.putLong(space.totalFiles()).putLong(space.freeFiles()).putLong(space.freeFiles());
        // For how many seconds these stay the same.
        call.out.putInt(0);
    }

    static void information(CallContext call) throws IOException {
        call.putAttributesOf(call.open(call.handle()));
        for (int direction = 0; direction < 2; direction++) {
            call.out.putInt(Rpc.MAX_DATA).putInt(Rpc.MAX_DATA).putInt(BLOCK);
        }
        call.out.putInt(PREFERRED_LISTING).putLong(Long.MAX_VALUE);
        call.out.putLong(Nfs3Types.encode(Instant.EPOCH.plusNanos(1))).putInt(PROPERTIES);
    }

    static void pathLimits(CallContext call) throws IOException {
        call.putAttributesOf(call.open(call.handle()));
        call.out.putInt(Export.MAX_LINKS).putInt(FileName.MAX_BYTES);
        // Long names are refused, only root gives files away, and case counts and is kept.
        call.out.putBoolean(true).putBoolean(true).putBoolean(false).putBoolean(true);
    }
}
