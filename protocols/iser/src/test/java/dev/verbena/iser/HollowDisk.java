package dev.verbena.iser;

import java.lang.foreign.MemorySegment;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;

/** A disk of 1 GiB that keeps nothing, counts what it is asked to change, and flushes only once it may. */
final class HollowDisk implements Disk {
    final AtomicLong written = new AtomicLong();
    final AtomicLong discarded = new AtomicLong();
    final AtomicInteger flushes = new AtomicInteger();
    final CompletableFuture<Boolean> mayFlush = new CompletableFuture<>();

    @Override
    public long size() {
        return 1 << 30;
    }

    @Override
    public int blockSize() {
        return 512;
    }

    @Override
    public void read(long offset, MemorySegment target) {
        target.fill((byte) 0);
    }

    @Override
    public void write(long offset, MemorySegment source) {
        written.addAndGet(source.byteSize());
    }

    @Override
    public void discard(long offset, long length) {
        discarded.addAndGet(length);
    }

    @Override
    public void flush() {
        flushes.incrementAndGet();
        mayFlush.orTimeout(60, TimeUnit.SECONDS).join();
    }
}
