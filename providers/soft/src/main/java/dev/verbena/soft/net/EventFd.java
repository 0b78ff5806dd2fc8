package dev.verbena.soft.net;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.verbena.spi.EventDescriptorDriver;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** An eventfd whose count is 0 or 1. One thread at a time uses it. */
final class EventFd implements EventDescriptorDriver {
    /** Always 1: a write adds that, and a read returns it. */
    private final MemorySegment count = Arena.ofAuto().allocateFrom(JAVA_LONG, 1);

    private final int descriptor;

    EventFd() throws IOException {
        Libc libc = new Libc(Arena.ofAuto());
        descriptor = libc.check(libc.call(Libc.EVENTFD, 0, Epoll.CLOEXEC | Epoll.NONBLOCK, 0));
    }

    @Override
    public int number() {
        return descriptor;
    }

    @Override
    public void setReadable(boolean readable) {
        Libc.callWithoutErrno(readable ? Libc.WRITE : Libc.READ, descriptor, count.address(), Long.BYTES, 0);
    }

    @Override
    public void close() {
        Libc.callWithoutErrno(Libc.CLOSE, descriptor, 0, 0, 0);
    }
}
