package dev.verbena.iser.server;

import dev.verbena.iser.scsi.ItNexus;
import java.util.BitSet;
import java.util.HashMap;
import java.util.Map;
import java.util.OptionalInt;

/**
 * Tracks whether a session's initiator has really heard the unit attentions that follow the target's start. One whose command
 * is aborted, or whose response is lost with the connection, must be raised again in the next session. Otherwise the
 * initiator would take its cached writes for safe. Guarded by its session.
 */
final class PowerOnAttentions {
    private final ItNexus nexus;

    /** The commands that report one, and the StatSN of each that has been answered. A LUN has at most four. */
    private final Map<ScsiTask, OptionalInt> unacknowledged = new HashMap<>();

    PowerOnAttentions(ItNexus nexus) {
        this.nexus = nexus;
    }

    void onPrepared(ScsiTask task) {
        if (nexus.pollReportedStart()) {
            unacknowledged.put(task, OptionalInt.empty());
        }
    }

    void onAnswered(ScsiTask task, int statusNumber) {
        if (!unacknowledged.isEmpty()) {
            unacknowledged.replace(task, OptionalInt.of(statusNumber));
        }
    }

    /** Takes the ExpStatSN of a PDU. */
    void onAcknowledged(int expectedStatus) {
        if (!unacknowledged.isEmpty()) {
            unacknowledged.values().removeIf(status -> status.isPresent() && expectedStatus - status.getAsInt() > 0);
        }
    }

    /** Returns the LUNs of which the initiator has heard them all. */
    BitSet heard() {
        BitSet luns = new BitSet();
        nexus.luns().filter(lun -> !nexus.hasPendingPowerOn(lun)).forEach(luns::set);
        unacknowledged.keySet().forEach(task -> luns.clear(task.lun));
        return luns;
    }
}
