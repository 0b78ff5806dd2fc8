package dev.verbena.iser.scsi;

import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;

/**
 * What the disks keep for one session, which SAM calls an I_T nexus: its permissions, and the unit attention conditions that
 * it has yet to be told (SAM-5, 5.14). Guarded by its session.
 */
public final class ItNexus {
    final WriteFence fence;

    private final Permission[] permissions;
    private final List<Set<Sense>> unitAttentions = new ArrayList<>();
    private final ModePages.Settings[] knownSettings;
    private final long[] knownBlockCounts;
    private boolean hasReportedStart;

    ItNexus(List<Permission> permissions, List<ModePages.Settings> settings, long[] blockCounts, WriteFence fence) {
        knownBlockCounts = blockCounts;
        this.fence = fence;
        this.permissions = permissions.toArray(Permission[]::new);
        knownSettings = settings.toArray(ModePages.Settings[]::new);
        permissions.forEach(_ -> unitAttentions.add(EnumSet.noneOf(Sense.class)));
    }

    public boolean has(int lun) {
        return lun >= 0 && lun < permissions.length && permissions[lun] != Permission.NONE;
    }

    public boolean mayWrite(int lun) {
        return has(lun) && permissions[lun] == Permission.WRITE;
    }

    public IntStream luns() {
        return IntStream.range(0, permissions.length).filter(this::has);
    }

    public void raise(int lun, Sense attention) {
        unitAttentions.get(lun).add(attention);
    }

    /** An initiator that lists the LUNs is looking at the disks anew, unlike one that has only reconnected. */
    void onScan() {
        for (Set<Sense> pending : unitAttentions) {
            pending.remove(Sense.INQUIRY_CHANGED);
            pending.remove(Sense.LUNS_CHANGED);
        }
    }

    /** Returns whether a LUN has yet to report what the start of the target may have changed. */
    public boolean hasPendingPowerOn(int lun) {
        return unitAttentions.get(lun).stream().anyMatch(Sense::followsStart);
    }

    /** Returns whether, since the last call, a command has taken a condition of a LUN that had a pending power on. */
    public boolean pollReportedStart() {
        boolean has = hasReportedStart;
        hasReportedStart = false;
        return has;
    }

    /** Removes and returns the most urgent condition of a LUN, or returns {@link Sense#NONE}. */
    Sense take(int lun, ModePages.Settings current, long blockCount) {
        Set<Sense> pending = unitAttentions.get(lun);
        if (knownBlockCounts[lun] != blockCount) {
            knownBlockCounts[lun] = blockCount;
            pending.add(Sense.CAPACITY_CHANGED);
        }
        if (knownSettings[lun].protects() != current.protects()) {
            knownSettings[lun] = current;
            if (!equals(current.author())) {
                pending.add(Sense.MODES_CHANGED);
            }
        }
        if (pending.isEmpty()) {
            return Sense.NONE;
        }
        hasReportedStart = hasPendingPowerOn(lun);
        Sense first = pending.iterator().next();
        pending.remove(first);
        return first;
    }
}
