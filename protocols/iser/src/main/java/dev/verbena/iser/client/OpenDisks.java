package dev.verbena.iser.client;

import dev.verbena.iser.ScsiException;
import dev.verbena.iser.scsi.Sense;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/** The disks that a session uses, and what new logins and unit attentions mean for them. Thread-safe. */
final class OpenDisks {
    private static final int MEDIUM_CHANGED = 0x2800;
    private static final int POWER_ON_OR_RESET = 0x2900;
    private static final int BUS_RESET = 0x2902;
    private static final int UNIT_RESET = 0x2903;
    private static final int NEXUS_LOSS = 0x2907;
    private static final int PARAMETERS_CHANGED = 0x2A00;
    private static final int MODES_CHANGED = 0x2A01;
    private static final int CAPACITY_CHANGED = 0x2A09;
    private static final int COMMANDS_CLEARED = 0x2F00;
    private static final int CLEARED_BY_POWER_LOSS = 0x2F01;
    private static final int CONDITIONS_CHANGED = 0x3F00;

    final List<OpenDisk> all = new CopyOnWriteArrayList<>();

    /** All who open one disk share its state, so that a flush answers for the writes of each. */
    synchronized OpenDisk open(InitiatorSession session, LogicalUnitInfo found) {
        for (OpenDisk disk : all) {
            if (disk.isSame(found, false) && disk.update(found, false)) {
                return disk;
            }
        }
        OpenDisk disk = new OpenDisk(session, found);
        all.add(disk);
        return disk;
    }

    /** Returns whether a sense says that the target may have ended commands without a response (SAM-5, 5.6). */
    static boolean mayHaveEndedCommands(ScsiException sense) {
        int family = sense.additionalSense() & 0xFF00;
        return sense.senseKey() == Sense.UNIT_ATTENTION && (family == POWER_ON_OR_RESET || family == COMMANDS_CLEARED);
    }

    /**
     * Takes a sense of one LUN, and returns whether its disk must be {@linkplain #check checked} before it is used again.
     *
     * @param isDeferred whether it tells of an earlier command that was called good
     */
    boolean onSense(long lun, ScsiException sense, boolean isDeferred) {
        int code = sense.senseKey() == Sense.UNIT_ATTENTION ? sense.additionalSense() : 0;
        int family = code & 0xFF00;
        boolean keepsCache = code == BUS_RESET || code == UNIT_RESET || code == NEXUS_LOSS;
        boolean dropsCache = (isDeferred && sense.senseKey() > Sense.RECOVERED_ERROR)
                || (family == POWER_ON_OR_RESET && !keepsCache)
                || code == CLEARED_BY_POWER_LOSS;
        boolean mayDiffer = mayHaveEndedCommands(sense)
                || family == MEDIUM_CHANGED
                || family == CONDITIONS_CHANGED
                || code == PARAMETERS_CHANGED
                || code == MODES_CHANGED
                || code == CAPACITY_CHANGED;
        List<OpenDisk> concerned =
                all.stream().filter(disk -> disk.unit.address() == lun).toList();
        for (OpenDisk disk : concerned) {
            disk.remembersSession = disk.remembersSession || code == NEXUS_LOSS;
            if (dropsCache) {
                disk.cache.onDoubt();
            }
        }
        return mayDiffer && !concerned.isEmpty();
    }

    /** Asks whether each LUN still has its disk, after the target has said that something has changed. */
    void check(LogicalUnitInfo.CommandRunner target) throws IOException {
        for (OpenDisk disk : all) {
            check(target, disk, false);
        }
    }

    private static void check(LogicalUnitInfo.CommandRunner target, OpenDisk disk, boolean isAfterLogin)
            throws IOException {
        boolean hasStayedInTouch = !isAfterLogin && disk.checkFailure == null;
        try {
            if (!hasStayedInTouch) {
                target.awaitOlderTasks(disk.unit.address());
            }
            disk.update(
                    LogicalUnitInfo.find(target, disk.unit.lun(), disk.unit.address()),
                    hasStayedInTouch || disk.unit.hasOwnIdentity());
        } catch (ScsiException e) {
            // The other disks go on.
            disk.checkFailure = e;
        }
    }

    /**
     * Asks the same after a login. A target that has restarted looks like one whose connection broke, unless it reports the loss of the
     * old I_T nexus: a power-on would take precedence over that (SAM-5, 5.14).
     *
     * @param isSamePortal whether the last login was at this portal. Another may remember an older session
     */
    void checkAfterLogin(LogicalUnitInfo.CommandRunner target, boolean isSamePortal) throws IOException {
        List<OpenDisk> known = List.copyOf(all);
        known.forEach(disk -> disk.remembersSession = false);
        try {
            for (OpenDisk disk : known) {
                check(target, disk, true);
            }
        } finally {
            known.stream()
                    .filter(disk -> !isSamePortal || !disk.remembersSession)
                    .forEach(disk -> disk.cache.onDoubt());
        }
    }
}
