package dev.verbena.sdp.jdk;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.channels.WritableByteChannel;

/** Where the agent leads {@link FileChannel#transferTo}, which would copy 8 KiB at a time to any channel that is not the JDK's own. */
public final class TransferTarget {
    private TransferTarget() {}

    /** Returns how many bytes the target took, or -1 if it is not one of our channels. The JDK has checked the arguments. */
    public static long transfer(FileChannel file, long position, long count, WritableByteChannel target)
            throws IOException {
        return target instanceof RoutedChannel channel ? channel.transferFrom(file, position, count) : -1;
    }
}
