package dev.verbena.iser.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.common.Admission;
import dev.verbena.common.Counters;
import dev.verbena.iser.MemoryDisk;
import dev.verbena.iser.scsi.Identity;
import dev.verbena.iser.scsi.Permission;
import dev.verbena.iser.scsi.Units;
import dev.verbena.iser.wire.Chap;
import dev.verbena.iser.wire.Secrets;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import org.junit.jupiter.api.Test;

class AuthorizationTest {
    private static List<Permission> ofAnUnknownOwner(Secrets secrets) throws Refusal {
        InetSocketAddress here = new InetSocketAddress(InetAddress.getLoopbackAddress(), 3260);
        Units units = new Units(
                "name", List.of(new MemoryDisk(512)), List.of(new Identity(0, false, false)), false, new Counters());
        return new Authorization(
                        new Target("name", units, secrets, null, new Counters(), () -> 0),
                        new Caller(here, here, true, new Admission.UnknownOwner("its socket is closed")))
                .decide();
    }

    @Test
    void anUnknownOwnerNeedsChap() throws Refusal {
        assertThatThrownBy(() -> ofAnUnknownOwner(Secrets.NONE))
                .hasMessageContainingAll("its socket is closed", "CHAP", "--allow");
        assertThat(ofAnUnknownOwner(new Secrets(new Chap("user", new byte[12]), null)))
                .containsExactly(Permission.WRITE);
    }
}
