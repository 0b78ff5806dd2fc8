package dev.verbena.soft;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.verbena.Access;
import dev.verbena.RemoteRegion;
import dev.verbena.spi.GrantDriver;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** A range that peers may reach. A transfer asks {@link #isValid} again each time that it touches the memory. */
public final class SoftGrant implements GrantDriver {
    private static final VarHandle WORD = JAVA_LONG.varHandle();

    final int key;

    /** The next grant in its bucket of the {@link GrantTable}. */
    @Nullable
    SoftGrant next;

    private final SoftDevice device;
    private final SoftDomain domain;
    private final @Nullable SoftQueuePair holder;
    private final MemorySegment memory;
    private final RemoteRegion remote;
    private final Set<Access> access;
    private volatile boolean valid = true;

    SoftGrant(
            SoftDevice device,
            SoftDomain domain,
            @Nullable SoftQueuePair holder,
            MemorySegment memory,
            RemoteRegion remote,
            Set<Access> access) {
        this.device = device;
        this.domain = domain;
        this.holder = holder;
        this.memory = memory;
        this.remote = remote;
        this.key = remote.key();
        this.access = EnumSet.copyOf(access);
    }

    /** Returns why a peer may not do this, or null if it may. */
    public @Nullable Denial check(SoftQueuePair asker, Access wanted, long address, long length) {
        if (!valid) {
            return Denial.UNKNOWN_KEY;
        }
        if (!asker.domain.equals(domain) || (holder != null && !holder.equals(asker))) {
            return Denial.OTHER_CONNECTION;
        }
        if (!access.contains(wanted)) {
            return Denial.NO_RIGHT;
        }
        if (Long.compareUnsigned(address + length, address) < 0) {
            return Denial.ADDRESS_WRAP;
        }
        long offset = offsetOf(address);
        return offset < 0 || offset > memory.byteSize() - length ? Denial.OUT_OF_BOUNDS : null;
    }

    /** Returns the granted range alone, so that the JVM's own bounds check stands behind ours. */
    public MemorySegment memory() {
        return memory;
    }

    public long offsetOf(long address) {
        return address - remote.address();
    }

    /** Revokes the grant at a peer's request. Returns false if it is not that peer's own. */
    public boolean invalidate(SoftQueuePair asker) {
        if (!asker.equals(holder)) {
            return false;
        }
        valid = false;
        return true;
    }

    /** Returns whether an atomic may use a word. A chosen address need not be aligned as the memory is. */
    public boolean isAligned(long address) {
        return (address | (memory.address() + offsetOf(address))) % Long.BYTES == 0;
    }

    /** Reads an aligned word for an atomic. */
    public long getWord(long address) {
        return (long) WORD.getVolatile(memory, offsetOf(address));
    }

    /** Replaces an aligned word, atomically also with respect to the application's own atomic accesses. */
    public boolean compareAndSetWord(long address, long expected, long update) {
        return WORD.compareAndSet(memory, offsetOf(address), expected, update);
    }

    @Override
    public RemoteRegion remote() {
        return remote;
    }

    @Override
    public boolean isValid() {
        return valid;
    }

    @Override
    public void close() {
        valid = false;
        device.grants.remove(this);
        // A transfer that found the grant valid holds its worker's lock until it has left the memory.
        for (SoftWorker worker : holder != null ? List.of(holder.worker()) : device.startedWorkers()) {
            worker.locked(() -> {});
        }
    }

    /** Why an access was refused. */
    public enum Denial {
        UNKNOWN_KEY,
        OTHER_CONNECTION,
        NO_RIGHT,
        ADDRESS_WRAP,
        OUT_OF_BOUNDS
    }
}
