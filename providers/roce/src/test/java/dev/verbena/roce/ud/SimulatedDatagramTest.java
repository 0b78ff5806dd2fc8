package dev.verbena.roce.ud;

import static dev.verbena.roce.ud.UdEndpoint.KEY;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Destination;
import dev.verbena.Device;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.roce.RoceProvider;
import dev.verbena.testkit.fixture.ReferenceIcrc;
import dev.verbena.testkit.sim.Mailbox;
import dev.verbena.testkit.sim.Mailbox.Datagram;
import dev.verbena.testkit.sim.SimulatedWorld;
import dev.verbena.testkit.sim.SimulationOptions;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.HexFormat;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class SimulatedDatagramTest extends DatagramTests {
    private final SimulatedWorld world = new SimulatedWorld(SimulationOptions.seeded(1));

    @Override
    InetAddress host(int number) {
        return InetAddress.ofLiteral("192.0.2." + number);
    }

    @Override
    Device open(InetAddress host) throws IOException {
        return world.addHost(host.getHostAddress()).open(new RoceProvider(), ROCE.withLocalAddress(host));
    }

    @AfterEach
    void closeWorld() {
        world.close();
    }

    private String headerOfFiveBytes(Destination to) throws RdmaException {
        far.expect(5);
        near.send("hello", to);
        return HexFormat.of().formatHex(far.take().header().toArray(JAVA_BYTE));
    }

    @Test
    void ipv4HeaderFillsTheLastTwentyBytes() throws IOException {
        assertThat(headerOfFiveBytes(near.to(far, KEY)))
                .isEqualTo("00".repeat(20) + "4500003c" + "00004000" + "4011b6ad" + "c0000201" + "c0000202");
    }

    @Test
    void ipv6HeaderFillsAllForty() throws IOException {
        use(InetAddress.ofLiteral("2001:db8::1"), InetAddress.ofLiteral("2001:db8::2"));
        InetAddress group = InetAddress.ofLiteral("ff0e::114");
        far.queuePair.joinGroup(group);
        String start = "60000000" + "00281140" + "20010db8" + "0".repeat(23) + "1";

        assertThat(headerOfFiveBytes(near.to(far, KEY))).isEqualTo(start + "20010db8" + "0".repeat(23) + "2");
        assertThat(headerOfFiveBytes(near.to(group))).isEqualTo(start + "ff0e" + "0".repeat(25) + "114");
    }

    @Test
    void packetHasTheStandardsBytes() throws IOException {
        Mailbox peer = world.addHost("192.0.2.3").bind(4791);
        Destination to = new Destination(client.defaultDomain().createAddressHandle(host(3)), 0xABCDEF, 7);
        String source = "0000000700%06x".formatted(near.queuePair.number());

        near.stage("a", to).withImmediate(9).solicited();
        near.send("abcd", to);

        for (String expected : new String[] {
            "65b0ffff00abcdef00ffffff" + source + "0000000961000000", "6400ffff00abcdef00000000" + source + "61626364"
        }) {
            Datagram sent = peer.receive();
            byte[] unsealed = HexFormat.of().parseHex(expected + "00000000");
            assertThat(sent.bytes())
                    .isEqualTo(ReferenceIcrc.seal(unsealed, sent.from(), peer.localAddress(), sent.id()));
        }
    }

    @Test
    void addressThatNoDatagramCouldReachIsRefused() {
        InetAddress any = InetAddress.ofLiteral("0.0.0.0");
        InetAddress ipv6 = InetAddress.ofLiteral("ff0e::114");

        assertFails(Reason.NO_ROUTE, () -> near.to(ipv6));
        assertFails(Reason.NO_ROUTE, () -> near.queuePair.joinGroup(ipv6));
        assertFails(Reason.NO_ROUTE, () -> near.to(any));
        assertFails(Reason.NO_ROUTE, () -> lookUp(new InetSocketAddress(any, 1)));
        assertFails(Reason.NO_ROUTE, () -> lookUp(new InetSocketAddress(GROUP, 1)));
    }

    @Test
    void groupsAreBoundedAndGoWithTheirLastMember() throws IOException {
        for (int group = 0; group < 256; group++) {
            far.queuePair.joinGroup(InetAddress.ofLiteral("239.1.1." + group));
        }
        assertFails(Reason.OUT_OF_RESOURCES, () -> far.queuePair.joinGroup(GROUP));

        far.queuePair.close();

        new UdEndpoint(server, there, KEY).queuePair.joinGroup(GROUP);
    }
}
