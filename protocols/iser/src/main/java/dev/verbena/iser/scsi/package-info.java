/** A SCSI disk, after SPC-4 and SBC-3. It knows nothing of iSCSI. */
@NullMarked
package dev.verbena.iser.scsi;

import org.jspecify.annotations.NullMarked;
