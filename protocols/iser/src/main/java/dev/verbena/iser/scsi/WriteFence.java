package dev.verbena.iser.scsi;

import dev.verbena.common.Log;
import dev.verbena.common.PeerEvent;
import dev.verbena.iser.ScsiException;
import java.util.BitSet;

/**
 * Refuses a session's writes to the LUNs that had another disk in the target's last run, until the session has asked what is
 * there. A new login asks. An initiator that reconnects by itself does not, and would write on as if to the old disk. Guarded
 * by its session.
 */
final class WriteFence {
    /**
     * The LUNs that each initiator has yet to ask about in this run, so that a broken connection does not fence it again. They are kept by
     * its name, since an initiator may reconnect with another ISID.
     */
    private final LunsByInitiator<String> unasked;

    private final String initiator;
    private final Log.Peer peer;
    private final BitSet fenced;

    /** The fenced LUNs that the session has tried to read or write. */
    private final BitSet used = new BitSet();

    WriteFence(LunsByInitiator<String> unasked, String initiator, Log.Peer peer) {
        this.unasked = unasked;
        this.initiator = initiator;
        this.peer = peer;
        fenced = unasked.copyOf(initiator);
    }

    /** Sees each command, even one that then reports a unit attention. */
    void onCommand(int lun, ScsiOperation operation, boolean asksForPage) {
        if (fenced.isEmpty()) {
            return;
        }
        if (operation == ScsiOperation.REPORT_LUNS) {
            fenced.clear();
            unasked.clear(initiator, 0, LogicalUnits.MAX_LUNS);
        } else if (lun >= 0 && fenced.get(lun)) {
            boolean isInquiry = operation == ScsiOperation.INQUIRY;
            // A new login of libiscsi may send only TEST UNIT READY.
            // Linux reads the pages again after a unit attention, and goes on whatever they say.
            if (used.get(lun) ? isInquiry && !asksForPage : isInquiry || operation == ScsiOperation.TEST_UNIT_READY) {
                fenced.clear(lun);
                unasked.clear(initiator, lun, lun + 1);
            } else if (operation.changesMedium() || operation.reads()) {
                used.set(lun);
            }
        }
    }

    void checkWrite(int lun) throws ScsiException {
        if (fenced.get(lun)) {
            Log.event(
                    PeerEvent.REFUSE,
                    peer,
                    "a write of " + initiator + " at " + peer + " is refused, because LUN " + lun
                            + " has another disk now; log that initiator out and in again");
            throw Sense.DISK_CHANGED.toException();
        }
    }
}
