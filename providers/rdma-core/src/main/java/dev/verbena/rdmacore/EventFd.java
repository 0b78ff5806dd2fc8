package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.ffi.Constants.O_CLOEXEC;
import static dev.verbena.rdmacore.ffi.Constants.O_NONBLOCK;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.verbena.rdmacore.ffi.CallFailed;
import dev.verbena.rdmacore.ffi.Downcalls;
import dev.verbena.spi.EventDescriptorDriver;
import java.lang.foreign.Arena;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;

/** An eventfd. Any thread may make it readable, also if it is so already. */
final class EventFd implements EventDescriptorDriver {
    private static final MemorySegment READ =
            Linker.nativeLinker().defaultLookup().findOrThrow("read");
    private static final MemorySegment WRITE =
            Linker.nativeLinker().defaultLookup().findOrThrow("write");

    /** What a write adds, and the place for what a read returns. */
    private final MemorySegment counts = Arena.ofAuto().allocateFrom(JAVA_LONG, 1, 0);

    private final int descriptor;

    EventFd() throws CallFailed {
        Downcalls.Result opened = Downcalls.libc("eventfd", 0, O_CLOEXEC | O_NONBLOCK);
        descriptor = (int) opened.value();
        if (descriptor < 0) {
            throw new CallFailed("eventfd", opened.errno());
        }
    }

    @Override
    public int number() {
        return descriptor;
    }

    @Override
    public void setReadable(boolean readable) {
        Downcalls.fast(readable ? WRITE : READ, descriptor, counts.address() + (readable ? 0 : Long.BYTES), Long.BYTES);
    }

    @Override
    public void close() {
        Downcalls.libc("close", descriptor);
    }
}
