package dev.verbena.iser.server;

import dev.verbena.common.Admission;
import dev.verbena.common.Failures;
import dev.verbena.common.LocalUser;
import dev.verbena.common.Log;
import dev.verbena.common.PeerEvent;
import dev.verbena.iser.Disk;
import dev.verbena.iser.scsi.FileDisk;
import dev.verbena.iser.scsi.Permission;
import dev.verbena.iser.wire.LoginException;
import dev.verbena.iser.wire.LoginStatus;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.OptionalInt;

/**
 * What a login may do with each disk. Another user of this machine gets a disk only as far as that user could open its file. As
 * with an open file, a later {@code chmod} holds from the next login on. CHAP's secret stands for all disks.
 */
final class Authorization {
    private static final String REMEDY = "use CHAP, or trust all local users with --allow 127.0.0.1";

    private final Target target;
    private final ConnectionOrigin origin;
    private final Admission admission;

    Authorization(Target target, ConnectionOrigin origin) {
        this.target = target;
        this.origin = origin;
        // No login ends without the secret, if there is one.
        admission = target.secrets.initiator() != null ? new Admission.Trusted() : origin.admission();
    }

    /** Returns the local user whose rights limit the session, if there is one. */
    OptionalInt limitedTo() {
        return admission instanceof Admission.Local(LocalUser user) ? OptionalInt.of(user.uid()) : OptionalInt.empty();
    }

    /** Returns the permissions by LUN. It may wait for the file system and a name service. */
    List<Permission> decide() throws LoginException {
        return switch (admission) {
            case Admission.Trusted _ -> Collections.nCopies(target.units.count(), Permission.WRITE);
            case Admission.Local(LocalUser user) -> decideFor(user);
            case Admission.UnknownOwner(String reason) ->
                throw LoginStatus.NOT_AUTHORIZED.toException(
                        "it could be any local user, since " + reason + "; " + REMEDY);
            case Admission.Refused _ -> throw LoginStatus.NOT_AUTHORIZED.toException("this host is not allowed");
        };
    }

    private List<Permission> decideFor(LocalUser user) throws LoginException {
        List<Permission> permissions = new ArrayList<>();
        List<String> denials = new ArrayList<>();
        for (Disk disk : target.units.disks()) {
            try {
                permissions.add(permissionOf(user, disk));
            } catch (IOException e) {
                denials.add("LUN " + permissions.size() + " is hidden from " + user + ": " + Failures.describe(e));
                permissions.add(Permission.NONE);
            }
        }
        if (!denials.isEmpty()) {
            String why = denials.getFirst()
                    + (denials.size() > 1 ? " (and " + (denials.size() - 1) + " more LUNs are)" : "") + "; " + REMEDY;
            LoginStatus.NOT_AUTHORIZED.when(denials.size() == permissions.size(), why);
            Log.event(PeerEvent.RESTRICT, origin.peer(), origin + ": " + why);
        }
        return permissions;
    }

    /** Throws to say why the user gets nothing. */
    private static Permission permissionOf(LocalUser user, Disk disk) throws IOException {
        if (!(disk instanceof FileDisk file)) {
            throw new IOException("it has no file whose permissions could be checked");
        }
        if (!file.mayBeOpenedBy(user, LocalUser.READ)) {
            throw new IOException("that user cannot read " + file.realPath);
        }
        return file.mayBeOpenedBy(user, LocalUser.READ | LocalUser.WRITE) ? Permission.WRITE : Permission.READ;
    }
}
