package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.ENOMEM;

import dev.verbena.Capabilities;
import dev.verbena.Limit;
import dev.verbena.rdmacore.ffi.StructMember;

/** What the program may ask of the device: the limits that it is shown, and those that {@code --limits} adds. */
final class Limits {
    private static final long PAGE_BYTES = 4096;

    final int inlineBytes;
    final long messageBytes;

    private final long deviceAttr;
    private final long lockableBytes = lowered("memlock", Long.MAX_VALUE);

    /** Guarded by the {@link Adapter}. */
    private long lockedBytes;

    Limits(long deviceAttr, Capabilities device) {
        this.deviceAttr = deviceAttr;
        inlineBytes = (int) lowered("max_inline_data", device.limit(Limit.INLINE_SIZE));
        messageBytes = lowered("max_msg_sz", Math.min(1L << 31, device.limit(Limit.MESSAGE_SIZE)));
    }

    private static long lowered(String name, long usual) {
        return Math.min(usual, Long.getLong("verbena.run.limit." + name, usual));
    }

    /** Takes a member of {@link DeviceAttr}. */
    int of(StructMember.U32 member) {
        return member.get(deviceAttr);
    }

    /** Returns what the kernel would lock for a region. */
    static long lockedBytesOf(long address, long length) {
        return length == 0 ? 0 : (Math.ceilDiv(address + length, PAGE_BYTES) - address / PAGE_BYTES) * PAGE_BYTES;
    }

    /** Throws if so many more bytes may not be locked. */
    void requireLockable(long bytes) throws Refusal {
        if (bytes > lockableBytes - lockedBytes) {
            throw new Refusal(
                    ENOMEM,
                    "it would lock " + bytes + " more bytes beside " + lockedBytes + ", and memlock is "
                            + lockableBytes);
        }
    }

    void countLocked(long change) {
        lockedBytes += change;
    }
}
