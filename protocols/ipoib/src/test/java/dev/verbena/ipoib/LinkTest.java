package dev.verbena.ipoib;

import static dev.verbena.ipoib.IpoibMode.CONNECTED;
import static dev.verbena.ipoib.IpoibMode.DATAGRAM;
import static dev.verbena.ipoib.Packets.checksum;
import static dev.verbena.ipoib.Packets.hex;
import static dev.verbena.ipoib.Packets.packet;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.Device;
import dev.verbena.UnsupportedFeatureException;
import java.io.IOException;
import java.net.InetAddress;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class LinkTest extends Simulated {
    private Node withPeers(int host, IpoibMode mode) throws IOException {
        return start(
                host,
                options(host, mode)
                        .addingPeer(addressOf(1))
                        .addingPeer(addressOf(2))
                        .addingPeer(addressOf(3)));
    }

    @Test
    void aLinkHasTheDocumentedCountersAndNoOthers() throws IOException {
        String documented = """
                packets_sent packets_received bytes_sent bytes_received packets_sent_connected packets_fragmented
                dropped.malformed dropped.not_admitted dropped.overload dropped.too_big dropped.unresolved
                dropped.unsent dropped.by_host
                connections_made connections_accepted connections_failed connections_open requests_crossed
                neighbours_known address_conflicts groups_refused
                """;
        assertThat(start(1, DATAGRAM).link.counters()).containsOnlyKeys(documented.split("\\s+"));
    }

    @ParameterizedTest
    @CsvSource({
        "DATAGRAM, 192.0.2., false",
        "DATAGRAM, 2001:db8::, true",
        "CONNECTED, 192.0.2., true",
        "CONNECTED, 2001:db8::, false"
    })
    void threeHostsReachEachOtherAloneAndTogether(IpoibMode mode, String prefix, boolean listed) throws IOException {
        fabric = prefix;
        Node a = listed ? withPeers(1, mode) : start(1, mode);
        Node b = listed ? withPeers(2, mode) : start(2, mode);
        Node c = listed ? withPeers(3, mode) : start(3, mode);
        assertThat(a.link.mtu()).isEqualTo(mode == CONNECTED ? 65_520 : 4092);
        for (int length : List.of(a.link.mtu(), 41, 4092)) {
            assertCarries(a, packet("10.0.0.1", "10.0.0.2", length), b);
            assertCarries(c, packet("fd00::3", "fd00::1", length), a);
            assertCarries(b, packet("fd00::2", c.link.addresses().getLast().replace("/64", ""), length), c);
        }
        for (String group : List.of("10.0.0.255", "255.255.255.255", "224.0.0.1", "ff02::1")) {
            assertCarries(a, packet(group.contains(":") ? "fd00::1" : "10.0.0.1", group, 4092), b, c);
        }
        pass(1);
        assertThat(List.of(a, b, c)).allSatisfy(node -> {
            assertThat(node.received).isEmpty();
            assertThat(node.count("connections_open")).isEqualTo(mode == CONNECTED ? 2 : 0);
            assertThat(node.count("dropped.malformed") + node.count("address_conflicts"))
                    .isZero();
        });
    }

    @ParameterizedTest
    @CsvSource({
        "232.1.2.3, 224.0.0.22, 2, 22000000 00000001 05000001 e8010203 0a000001, 22000000 00000001 06000001 e8010203 0a000001",
        "239.1.2.3, 224.0.0.22, 2, 22000000 00000001 04000000 ef010203, 22000000 00000001 03000000 ef010203",
        "239.1.2.3, 239.1.2.3, 2, 16000000 ef010203, 17000000 ef010203",
        "ff05::7, ff02::16, 0, 3a000502 00000100 8f000000 00000001 04000000 ff050000 00000000 00000000 00000007,"
                + "3a000502 00000100 84000000 00000000 ff050000 00000000 00000000 00000007"
    })
    void aHostGetsAGroupsPacketsBetweenItsReports(String group, String routers, int protocol, String join, String leave)
            throws IOException {
        Node a = start(1, DATAGRAM);
        Node b = start(2, DATAGRAM);
        String net = group.contains(":") ? "fd00::" : "10.0.0.";
        b.send(packet(net + 2, routers, protocol, hex(join)));
        pass(1);
        assertCarries(a, packet(net + 1, group, 100), b);
        b.send(packet(net + 2, routers, protocol, hex(leave)));
        pass(1);
        a.send(packet(net + 1, group, 100));
        pass(1);
        assertThat(b.received).isEmpty();
    }

    @Test
    void aPeerWithoutConnectedModeGetsDatagramsAndItsHostHearsTooBig() throws IOException {
        Node a = start(1, CONNECTED);
        Node b = start(2, DATAGRAM);
        assertCarries(a, packet("10.0.0.1", "10.0.0.2", 4092), b);
        byte[] sent = a.send(packet("10.0.0.1", "10.0.0.2", 4093));
        byte[] error = next(a);
        assertThat(error).hasSize(576).endsWith(Arrays.copyOf(sent, 548));
        assertThat(HexFormat.of().formatHex(error, 9, 28)).matches("01....0a0000020a0000010304....00000ffc");
        assertThat(List.of(checksum(error, 0, 20, 0), checksum(error, 20, 576, 0)))
                .containsOnly('\0');

        a.send(packet("fd00::1", "fd00::2", 9000));
        error = next(a);
        assertThat(HexFormat.of().formatHex(error, 40, 48)).matches("0200....00000ffc");
        assertThat(checksum(error, 8, 1280, 58 + 1240)).isEqualTo('\0');
        assertThat(a.count("dropped.too_big")).isEqualTo(2);
    }

    @Test
    void whatMayBeFragmentedIs() throws IOException {
        Node a = start(1, CONNECTED);
        Node b = start(2, DATAGRAM);
        byte[] whole = packet("10.0.0.1", "10.0.0.2", 65_001);
        // One option for every fragment, and one for the first alone.
        ByteBuffer.wrap(whole).put(0, (byte) 0x47).putChar(6, '\0').putLong(20, 0x9404_0000_0703_0400L);
        a.send(whole);
        byte[] joined = Arrays.copyOf(Arrays.copyOf(whole, 28), whole.length);
        for (boolean more = true; more; ) {
            byte[] fragment = next(b);
            ByteBuffer header = ByteBuffer.wrap(fragment);
            int offset = 8 * (header.getChar(6) & 0x1FFF);
            more = (header.getChar(6) & 0x2000) != 0;
            assertThat(checksum(fragment, 0, 28, 0)).isEqualTo('\0');
            assertThat(header.getLong(20)).isEqualTo(offset == 0 ? 0x9404_0000_0703_0400L : 0x9404_0000_0101_0100L);
            System.arraycopy(fragment, 28, joined, 28 + offset, fragment.length - 28);
        }
        assertThat(Arrays.mismatch(joined, whole)).isNegative();
    }

    @Test
    void crossedRequestsLeaveOneConnection() throws IOException {
        Node a = start(1, CONNECTED);
        Node b = start(2, CONNECTED);
        host(1).setFaults("delay=5ms");
        host(2).setFaults("delay=5ms");
        byte[] there = a.send(packet("10.0.0.1", "10.0.0.2", 60_000));
        assertCarries(b, packet("10.0.0.2", "10.0.0.1", 60_000), a);
        assertThat(Arrays.mismatch(next(b), there)).isNegative();
        pass(5);
        assertThat(a.count("requests_crossed") + b.count("requests_crossed")).isPositive();
        assertThat(List.of(
                        a.count("connections_open"),
                        b.count("connections_open"),
                        a.count("connections_made") + b.count("connections_made")))
                .containsOnly(1L);
    }

    @Test
    void anIdleNeighbourIsForgottenAndFoundAgainAndItsConnectionStays() throws IOException {
        Node a = start(1, CONNECTED);
        Node b = start(2, CONNECTED);
        for (int round = 1; round <= 2; round++) {
            assertCarries(a, packet("10.0.0.1", "10.0.0.2", 60_000), b);
            pass(59);
            assertThat(List.of(a.count("connections_open"), a.count("neighbours_known")))
                    .containsOnly(1L);
            pass(2);
            assertThat(a.count("neighbours_known")).isZero();
            pass(600);
            assertThat(List.of(a.count("connections_open"), b.count("connections_open"), a.count("connections_made")))
                    .containsOnly(1L);
        }
    }

    /** A host would remember "packet too big" for ten minutes. */
    @Test
    void aCutOfAMinuteCostsPacketsButNotConnectedMode() throws IOException {
        Node a = start(1, CONNECTED);
        Node b = start(2, CONNECTED);
        byte[] large = packet("10.0.0.1", "10.0.0.2", 60_000);
        assertCarries(a, large, b);
        simulation.partition(host(1), host(2));
        for (int second = 0; second < 60; second++) {
            a.send(large);
            pass(1);
        }
        simulation.heal(host(1), host(2));
        pass(5);
        b.received.clear();
        assertCarries(a, large, b);
        assertThat(a.count("dropped.too_big")).isZero();
    }

    /** The restarted host's announcements are lost, so the other has to notice by itself. */
    @ParameterizedTest
    @CsvSource({"DATAGRAM, false", "DATAGRAM, true", "CONNECTED, false", "CONNECTED, true"})
    void aPeerThatRestartsIsFoundWithinSeconds(IpoibMode mode, boolean listed) throws IOException {
        Node a = listed ? withPeers(1, mode) : start(1, mode);
        byte[] packet = packet("10.0.0.1", "10.0.0.2", a.link.mtu());
        assertCarries(a, packet, listed ? withPeers(2, mode) : start(2, mode));
        simulation.partition(host(1), host(2));
        stop(2);
        Node again = listed ? withPeers(2, mode) : start(2, mode);
        pass(3);
        simulation.heal(host(1), host(2));
        for (int second = 0; second < 5; second++) {
            a.send(packet);
            pass(1);
        }
        assertThat(again.received).isNotEmpty();
    }

    @Test
    void aScanFindsNobodyAndTheCacheStaysBounded() throws IOException {
        Node a = start(1, DATAGRAM);
        Node b = start(2, DATAGRAM);
        a.send(packet("10.0.0.1", "10.0.0.9", 100));
        assertThat(HexFormat.of().formatHex(next(a), 20, 22))
                .as("host unreachable")
                .isEqualTo("0301");
        IntStream.range(0, 3000).forEach(index -> a.send(packet("fd00::1", "fd00::1:" + index, 100)));
        pass(1);
        assertThat(a.count("neighbours_known")).isEqualTo(1024);
        assertCarries(a, packet("10.0.0.1", "10.0.0.2", 100), b);
        pass(70);
        assertThat(a.link.counters()).containsEntry("neighbours_known", 0L).containsEntry("dropped.unresolved", 3001L);
    }

    @Test
    void otherNetworksAreReachedByTheGateway() throws IOException {
        Node a = start(1, options(1, DATAGRAM).withGateway(InetAddress.ofLiteral("10.0.0.2")));
        Node b = start(2, DATAGRAM);
        assertCarries(a, packet("10.0.0.1", "198.51.100.7", 100), b);
        assertCarries(a, packet("10.0.0.1", "10.0.0.3", 100), start(3, DATAGRAM));
    }

    @Test
    void strangersAndOtherNetworksAreKeptOut() throws IOException {
        Node a = start(1, options(1, CONNECTED).allowing(addressOf(2).getHostAddress()));
        Node apart = start(2, options(2, CONNECTED).withNetwork(1));
        Node stranger = start(3, CONNECTED);
        apart.send(packet("10.0.0.2", "10.0.0.255", 100));
        stranger.send(packet("10.0.0.3", "10.0.0.255", 100));
        pass(5);
        assertThat(a.received).isEmpty();
        assertThat(a.count("dropped.not_admitted")).isPositive();
    }

    @Test
    void aSilentPeerCostsItsOwnPacketsAlone() throws IOException {
        Node a = start(1, CONNECTED);
        assertCarries(a, packet("10.0.0.1", "10.0.0.2", 60_000), start(2, CONNECTED));
        Node c = start(3, CONNECTED);
        simulation.partition(host(1), host(2));
        Duration began = simulation.elapsed();
        IntStream.range(0, 200).forEach(_ -> a.send(packet("10.0.0.1", "10.0.0.2", 60_000)));
        assertCarries(a, packet("10.0.0.1", "10.0.0.3", 60_000), c);
        assertThat(simulation.elapsed().minus(began)).isLessThan(Duration.ofMillis(100));
        assertThat(a.count("dropped.overload")).isEqualTo(200 - 64);
    }

    @Test
    void connectedModeLosesNothingOnALossyFabric() throws IOException {
        Node a = start(1, CONNECTED);
        Node b = start(2, CONNECTED);
        assertCarries(a, packet("10.0.0.1", "10.0.0.2", 60_000), b);
        host(1).setFaults("loss=3%,reorder=3%");
        IntStream.range(0, 30)
                .mapToObj(index -> a.send(packet("10.0.0.1", "10.0.0.2", 50_000 + index)))
                .toList()
                .forEach(sent -> assertThat(Arrays.mismatch(next(b), sent)).isNegative());
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "10.0.0.1",
                "10.1/24",
                "10.0.0.1/33",
                "10.0.0.255/24",
                "224.0.0.1/4",
                "::/0",
                "host/24",
                "fe80::1%lo/64",
                ""
            })
    void anAddressIsOneHostsWithItsPrefix(String address) {
        assertThatThrownBy(() -> IpoibOptions.defaults().addingAddress(address))
                .isInstanceOf(IllegalArgumentException.class)
                .hasMessageContaining(" is not ");
    }

    @Test
    void aDeviceWithoutDatagramsIsRefused() throws IOException {
        try (Device iwarp = host(1).open("iwarp")) {
            assertThatThrownBy(() -> Ipoib.on(iwarp))
                    .isInstanceOf(UnsupportedFeatureException.class)
                    .hasMessageContaining("DATAGRAMS");
        }
    }

    @Test
    void aSlowNeighbourStarvesNoOther() throws IOException {
        Node a = start(1, CONNECTED);
        assertCarries(a, packet("10.0.0.1", "10.0.0.2", 5000), start(2, CONNECTED));
        Node c = start(3, CONNECTED);
        host(2).setFaults("delay=5ms");
        Duration began = simulation.elapsed();
        IntStream.range(0, 5000).forEach(_ -> a.send(packet("10.0.0.1", "10.0.0.2", 100)));
        assertCarries(a, packet("10.0.0.1", "10.0.0.3", 100), c);
        assertThat(simulation.elapsed().minus(began)).isLessThan(Duration.ofMillis(30));
        assertThat(a.count("dropped.overload")).isPositive();
    }

    @ParameterizedTest
    @CsvSource({
        "10.0.0.1/16, 10.0.0.2, twice",
        "192.0.2.7/24, 10.0.0.2, which carries it",
        "10.0.1.1/24, 10.0.0.1, gateway",
        "10.0.1.1/24, 10.0.2.1, gateway"
    })
    void optionsThatCannotWorkAreRefused(String address, String gateway, String complaint) {
        assertThatThrownBy(() -> start(
                        1, options(1, DATAGRAM).addingAddress(address).withGateway(InetAddress.ofLiteral(gateway))))
                .hasMessageContaining(complaint);
    }
}
