package dev.verbena.iser.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.common.Admission;
import dev.verbena.common.Counters;
import dev.verbena.iser.MemoryDisk;
import dev.verbena.iser.scsi.DiskIdentity;
import dev.verbena.iser.scsi.LogicalUnits;
import dev.verbena.iser.scsi.Permission;
import dev.verbena.iser.wire.Chap;
import dev.verbena.iser.wire.ChapSecrets;
import dev.verbena.iser.wire.LoginException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import org.junit.jupiter.api.Test;

class AuthorizationTest {
    private static List<Permission> ofAnUnknownOwner(ChapSecrets secrets) throws LoginException {
        InetSocketAddress here = new InetSocketAddress(InetAddress.getLoopbackAddress(), 3260);
        LogicalUnits units = new LogicalUnits(
                "name",
                List.of(new MemoryDisk(512)),
                List.of(new DiskIdentity(0, false, false)),
                false,
                new Counters());
        return new Authorization(
                        new Target(units, secrets, null, () -> 0, 1),
                        new ConnectionOrigin(here, here, true, new Admission.UnknownOwner("its socket is closed")))
                .decide();
    }

    @Test
    void anUnknownOwnerNeedsChap() throws LoginException {
        assertThatThrownBy(() -> ofAnUnknownOwner(ChapSecrets.NONE))
                .hasMessageContainingAll("its socket is closed", "CHAP", "--allow");
        assertThat(ofAnUnknownOwner(new ChapSecrets(new Chap("user", new byte[12]), null)))
                .containsExactly(Permission.WRITE);
    }
}
