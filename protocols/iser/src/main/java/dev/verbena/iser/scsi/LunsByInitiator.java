package dev.verbena.iser.scsi;

import java.util.BitSet;
import java.util.LinkedHashMap;

/** A set of LUNs for each of the last 4,096 initiators that had one put. Any other has the usual set. Thread-safe, under its own monitor. */
public final class LunsByInitiator<K> {
    private static final int MAX_REMEMBERED = 4096;

    private final BitSet usual;
    private final LinkedHashMap<K, BitSet> sets = new LinkedHashMap<>();

    public LunsByInitiator(BitSet usual) {
        this.usual = usual;
    }

    public synchronized BitSet copyOf(K initiator) {
        return (BitSet) sets.getOrDefault(initiator, usual).clone();
    }

    public synchronized void put(K initiator, BitSet luns) {
        sets.putLast(initiator, luns);
        if (sets.size() > MAX_REMEMBERED) {
            sets.pollFirstEntry();
        }
    }

    synchronized void clear(K initiator, int fromLun, int toLun) {
        BitSet luns = copyOf(initiator);
        luns.clear(fromLun, toLun);
        put(initiator, luns);
    }
}
