package dev.verbena.iser.server;

import java.util.BitSet;
import java.util.LinkedHashMap;

/**
 * Remembers, for the initiator ports whose session was lost, which LUNs they know to have started. Such a port is told of a
 * lost nexus when it comes back, and any other of a power on. Forgetting a port is safe. Thread-safe.
 */
final class LostNexusTable {
    static final int MAX_REMEMBERED = 4096;

    private final LinkedHashMap<TargetLogin.InitiatorPort, BitSet> informed = new LinkedHashMap<>();

    synchronized BitSet informedOfStart(TargetLogin.InitiatorPort initiator) {
        return (BitSet) informed.getOrDefault(initiator, new BitSet()).clone();
    }

    synchronized void remember(TargetLogin.InitiatorPort initiator, BitSet luns) {
        informed.putLast(initiator, luns);
        if (informed.size() > MAX_REMEMBERED) {
            informed.pollFirstEntry();
        }
    }
}
