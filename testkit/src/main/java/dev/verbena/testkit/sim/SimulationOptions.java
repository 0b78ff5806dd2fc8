package dev.verbena.testkit.sim;

/**
 * The shape of a {@link SimulatedWorld}. The same options and the same calls give the same run.
 *
 * @param seed where keys, the order of threads and the sizes of transfers come from
 * @param bufferSize how many unread bytes each direction of a stream holds before its writer is held up
 * @param leastTransfer the lower end of the limit that is drawn for each read and write of a device
 * @param mostTransfer the upper end of that limit
 * @param gathers whether streams move bytes straight to and from regions, as Linux sockets do, or only staged bytes
 */
public record SimulationOptions(long seed, int bufferSize, int leastTransfer, int mostTransfer, boolean gathers) {
    public SimulationOptions {
        if (bufferSize < 1) {
            throw new IllegalArgumentException("the buffer size must be at least 1, not " + bufferSize);
        }
        if (leastTransfer < 1 || mostTransfer < leastTransfer) {
            throw new IllegalArgumentException("transfer limits must start at 1 or more and not descend, unlike "
                    + leastTransfer + " to " + mostTransfer);
        }
    }

    /** Returns gathering streams with buffers of 256 KiB, which move all that they can in each call. */
    public static SimulationOptions seeded(long seed) {
        return new SimulationOptions(seed, 256 * 1024, Integer.MAX_VALUE, Integer.MAX_VALUE, true);
    }

    public SimulationOptions withBufferSize(int bytes) {
        return new SimulationOptions(seed, bytes, leastTransfer, mostTransfer, gathers);
    }

    /** Cuts each read and write of a device short, at a length that is drawn anew from this range. */
    public SimulationOptions withTransferLimit(int least, int most) {
        return new SimulationOptions(seed, bufferSize, least, most, gathers);
    }

    public SimulationOptions withGathering(boolean gathering) {
        return new SimulationOptions(seed, bufferSize, leastTransfer, mostTransfer, gathering);
    }
}
