package dev.verbena.examples.mistakes;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.verbena.Device;
import java.io.IOException;
import java.lang.foreign.MemorySegment;

/** Stands for a C library, which is given an address and checks nothing. */
final class NativeCode {
    private NativeCode() {}

    @SuppressWarnings("restricted")
    static void setEntry(long table, int index, long value) throws IOException {
        if (!Device.class.getModule().isNativeAccessEnabled()) {
            // The guard could not keep freed memory, and the mistakes would do real damage.
            throw new IOException("this needs --enable-native-access=dev.verbena.core; start it with examples/run");
        }
        MemorySegment.ofAddress(table + (long) index * Long.BYTES)
                .reinterpret(Long.BYTES)
                .set(JAVA_LONG, 0, value);
    }
}
