package dev.verbena.ipoib;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.ipoib.link.LinkConfig;
import dev.verbena.ipoib.link.OwnMachine;
import dev.verbena.ipoib.wire.IpAddress;
import java.io.IOException;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

/** Any user can send from this machine's addresses, so a link that feeds the kernel takes no frames from them. */
class OwnMachineTest extends Simulated {
    private static final IpoibOptions OPEN = options(1, IpoibMode.DATAGRAM);
    private static final InetAddress ADDED = InetAddress.ofLiteral("203.0.113.10");
    private static final IpAddress LOOPBACK = IpAddress.of(InetAddress.ofLiteral("127.0.0.9"));

    @Test
    void aNetworkThatHoldsThemDoesNotAdmitThem() throws IOException {
        for (IpoibOptions options : List.of(OPEN, OPEN.allowing("0.0.0.0/0").allowing("::/0"))) {
            LinkConfig config = planOf(options);
            assertThat(NetworkInterface.networkInterfaces().flatMap(NetworkInterface::inetAddresses))
                    .noneMatch(own -> config.admits(IpAddress.of(own)));
            assertThat(config.admits(LOOPBACK)).isFalse();
        }
    }

    @Test
    void anAddressThatIsAddedLaterIsRefusedFromItsFirstFrame() throws IOException {
        for (IpoibOptions options : List.of(OPEN, OPEN.allowing("0.0.0.0/0").allowing("::/0"))) {
            Set<InetAddress> own = new HashSet<>();
            LinkConfig config = options.configFor(device(1), addressOf(1), true, own::contains);
            assertThat(config.admits(IpAddress.of(InetAddress.ofLiteral("203.0.113.9"))))
                    .isTrue();

            own.add(ADDED);

            assertThat(config.admits(IpAddress.of(ADDED))).isFalse();
        }
    }

    @Test
    void anAddressThatMovesBetweenHostsIsFollowedWithinASecond() {
        Set<InetAddress> own = new HashSet<>();
        AtomicLong now = new AtomicLong();
        OwnMachine machine = new OwnMachine(own::contains, now::get);
        assertThat(machine.has(IpAddress.of(ADDED))).isFalse();

        own.add(ADDED);
        now.addAndGet(1_000_000_000);
        assertThat(machine.has(IpAddress.of(ADDED))).isTrue();

        own.clear();
        now.addAndGet(1_000_000_000);
        assertThat(machine.has(IpAddress.of(ADDED))).isFalse();
    }

    @Test
    void aSenderIsRefusedIfTheSystemCannotTell() {
        OwnMachine.Lookup failing = _ -> {
            throw new IOException("Too many open files");
        };

        assertThat(new OwnMachine(failing, () -> 0).has(IpAddress.of(ADDED))).isTrue();
    }

    @Test
    void namingLoopbackOrAPeerDoes() throws IOException {
        assertThat(planOf(OPEN.allowing("127.0.0.0/8")).admits(LOOPBACK)).isTrue();
        assertThat(planOf(OPEN.addingPeer(LOOPBACK.toInetAddress())).admits(LOOPBACK))
                .isTrue();
    }

    private LinkConfig planOf(IpoibOptions options) throws IOException {
        return options.configFor(device(1), addressOf(1), true);
    }
}
