package dev.verbena.common;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.verbena.PlainStream;
import dev.verbena.common.SocketEntry.Protocol;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.StandardProtocolFamily;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.DatagramChannel;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

@EnabledOnOs(OS.LINUX)
class AdmissionTest {
    private static final InetSocketAddress LOOPBACK = new InetSocketAddress(InetAddress.ofLiteral("127.0.0.1"), 0);
    private static final String ADDRESSES = "ip link set lo up; ip address add 192.0.2.1/32 dev lo;"
            + " ip route add local 198.51.100.0/24 dev lo; ip link add v0 type veth peer v1; ip link set v0 up;"
            + " ip link set v1 up; ip address add fe80::7/64 dev v0 nodad; exec \"$@\"";
    private static final List<String> OWN_NETWORK = List.of("unshare", "--net", "sh", "-ec", ADDRESSES, "sh");

    @ParameterizedTest
    @CsvSource({
        "none, false, Local[user=uid 61501]",
        "0.0.0.0/0, false, Local[user=uid 61501]",
        "127.0.0.0/7, false, Local[user=uid 61501]",
        "::/127, false, Local[user=uid 61501]",
        "127.0.0.9, false, Trusted",
        "127.0.0.0/8, false, Trusted",
        "::1, false, Trusted",
        "none, true, UnknownOwner[reason=its socket is already closed",
        "0.0.0.0/0, true, UnknownOwner[reason=its socket is already closed",
        "127.0.0.1, true, Trusted"
    })
    void anotherUserIsTrustedOnlyIfLoopbackIsNamed(String allow, boolean leaves, String expected) throws Exception {
        OtherUser.assumePossible();
        assertThat(AdmissionProgram.judge("127.0.0.1", OtherUser.UID, allow, leaves))
                .startsWith(expected);
    }

    @ParameterizedTest
    @CsvSource({
        "192.0.2.1, 192.0.2.0/24",
        "198.51.100.9, 0.0.0.0/0",
        "::1, ::/0",
        "fe80::7%v0, fe80::/10",
    })
    void eachAddressOfThisMachineIsLocalThoughItIsListed(String host, String allow) throws Exception {
        assertThat(judgeUnder(OWN_NETWORK, true, host, OtherUser.UID, allow, false))
                .isEqualTo("Local[user=uid 61501]");
    }

    @ParameterizedTest
    @CsvSource({
        "127.0.0.1, -1, false, Trusted",
        "::1, -1, false, Trusted",
        "127.0.0.1, -1, true, already closed",
        "127.0.0.1, 61501, false, 'uid 61501, whose rights cannot be learnt without the JVM flag'"
    })
    void itNeedsNoNativeAccessToBeSafe(String host, int uid, boolean leaves, String expected) throws Exception {
        assertThat(judgeUnder(OWN_NETWORK, false, host, uid, "0.0.0.0/0", leaves))
                .contains(expected);
    }

    /** The server and its peer both show as the overflow ID, which must not pass for the same user. */
    @ParameterizedTest
    @CsvSource({"none, user namespace", "0.0.0.0/0, Trusted"})
    void anUnmappedUserIsUnknown(String allow, String expected) throws Exception {
        assertThat(judgeUnder(List.of("unshare", "--user"), true, "127.0.0.1", -1, allow, false))
                .contains(expected);
    }

    @ParameterizedTest
    @EnumSource(names = {"INET", "INET6"})
    void itsOwnUserIsTrustedWhileTheSocketIsOpen(StandardProtocolFamily family) throws IOException {
        try (ServerSocketChannel server = ServerSocketChannel.open().bind(LOOPBACK);
                SocketChannel client = SocketChannel.open(family)) {
            client.connect(server.getLocalAddress());
            try (SocketChannel accepted = server.accept()) {
                assertThat(Admission.of(accepted, AllowList.THIS_MACHINE)).isEqualTo(new Admission.Trusted());
                client.shutdownOutput();
                assertThat(Admission.of(accepted, AllowList.THIS_MACHINE)).isEqualTo(new Admission.Trusted());
                assertThat(accepted.isBlocking()).isTrue();
            }
        }
    }

    @Test
    void aConnectionThatWasResetDoesNotGetTheOwnerOfTheNextWithItsAddresses() throws IOException {
        try (ServerSocketChannel server = ServerSocketChannel.open().bind(LOOPBACK);
                SocketChannel second = SocketChannel.open()) {
            SocketChannel first = SocketChannel.open(server.getLocalAddress());
            InetSocketAddress source = (InetSocketAddress) first.getLocalAddress();
            first.write(ByteBuffer.allocate(1));
            first.setOption(StandardSocketOptions.SO_LINGER, 0).close();
            second.bind(source).connect(server.getLocalAddress());
            try (SocketChannel old = server.accept();
                    SocketChannel fresh = server.accept()) {
                assertThat(old.getRemoteAddress()).isEqualTo(fresh.getRemoteAddress());
                assertThat(Admission.of(old, AllowList.THIS_MACHINE)).isInstanceOf(Admission.UnknownOwner.class);
                assertThat(Admission.of(fresh, AllowList.THIS_MACHINE)).isEqualTo(new Admission.Trusted());
            }
        }
    }

    @Test
    void aListenerIsNotTakenForThePeer() throws IOException {
        try (ServerSocketChannel listener = ServerSocketChannel.open().bind(LOOPBACK)) {
            InetSocketAddress address = (InetSocketAddress) listener.getLocalAddress();
            assertThatExceptionOfType(IOException.class)
                    .isThrownBy(() -> SocketOwners.ofTcp(address, new InetSocketAddress(address.getAddress(), 1)));
        }
    }

    @ParameterizedTest
    @CsvSource({"none, Refused[]", "127.0.0.1, Refused[]", "203.0.113.0/24, Trusted[]"})
    void anotherHostNeedsTheList(String allow, String expected) throws IOException {
        try (SocketChannel unused = SocketChannel.open()) {
            InetSocketAddress peer = new InetSocketAddress(InetAddress.ofLiteral("203.0.113.9"), 700);
            AllowList allowed = allow.equals("none") ? AllowList.THIS_MACHINE : AllowList.THIS_MACHINE.plus(allow);
            assertThat(Admission.of(new PlainStream(unused, new byte[0], LOOPBACK, peer), allowed))
                    .hasToString(expected);
        }
    }

    @Test
    void sockDiagAndProcAgree() throws IOException {
        try (ServerSocketChannel server = ServerSocketChannel.open().bind(LOOPBACK);
                SocketChannel tcp = SocketChannel.open(server.getLocalAddress());
                DatagramChannel udp =
                        DatagramChannel.open(StandardProtocolFamily.INET).bind(LOOPBACK)) {
            InetSocketAddress remote = (InetSocketAddress) server.getLocalAddress();
            for (Protocol protocol : Protocol.values()) {
                InetSocketAddress own = (InetSocketAddress) (protocol == Protocol.TCP ? tcp : udp).getLocalAddress();
                Optional<SocketEntry> found = SockDiag.find(protocol, own, remote, 1);
                assertThat(found.map(SocketEntry::uid)).contains(UserIds.own());
                assertThat(ProcNet.find(
                                protocol,
                                own.getPort(),
                                entry -> entry.address().equals(own)))
                        .contains(found.orElseThrow());
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"shared", "connected", "closed"})
    void aUdpSocketThatIsNotLikeADevicesHasNoOwner(String kind) throws IOException {
        InetSocketAddress local = new InetSocketAddress(LOOPBACK.getAddress(), 1);
        DatagramChannel socket = DatagramChannel.open();
        try (socket) {
            InetSocketAddress peer = (InetSocketAddress) socket.bind(LOOPBACK).getLocalAddress();
            assertThat(SocketOwners.ofUdp(peer, local).uid()).isEqualTo(UserIds.own());
            switch (kind) {
                case "shared" -> socket.setOption(StandardSocketOptions.SO_REUSEADDR, true);
                case "connected" -> socket.connect(local);
                default -> socket.close();
            }
            assertThatExceptionOfType(IOException.class).isThrownBy(() -> SocketOwners.ofUdp(peer, local));
        }
    }

    @Test
    void theSocketsOfOneUserOnOnePortHaveThatOwner() throws IOException {
        try (DatagramChannel one = DatagramChannel.open();
                DatagramChannel two = DatagramChannel.open()) {
            one.setOption(StandardSocketOptions.SO_REUSEPORT, true).bind(LOOPBACK);
            InetSocketAddress peer = (InetSocketAddress) one.getLocalAddress();
            two.setOption(StandardSocketOptions.SO_REUSEPORT, true).bind(peer);

            assertThat(SocketOwners.ofUdp(peer, new InetSocketAddress(peer.getAddress(), 1))
                            .uid())
                    .isEqualTo(UserIds.own());
            assertThat(SocketOwners.scan(
                                    Protocol.UDP,
                                    peer.getPort(),
                                    entry -> entry.address().equals(peer))
                            .uid())
                    .isEqualTo(UserIds.own());
        }
    }

    private static String judgeUnder(
            List<String> prefix, boolean nativeAccess, String host, int uid, String allow, boolean leaves)
            throws IOException, InterruptedException {
        OtherUser.assumePossible();
        assumeTrue(new ProcessBuilder("unshare", prefix.get(1), "true").start().waitFor() == 0, "no namespaces");
        List<String> command = new ArrayList<>(prefix);
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.add(nativeAccess ? "--enable-native-access=ALL-UNNAMED" : "--illegal-native-access=deny");
        command.addAll(List.of("-XX:-UsePerfData", "-cp", System.getProperty("java.class.path")));
        command.addAll(List.of(AdmissionProgram.class.getName(), host, "" + uid, allow, "" + leaves));
        Process program = new ProcessBuilder(command).redirectErrorStream(true).start();
        List<String> lines = program.inputReader().lines().toList();
        assertThat(program.waitFor()).as("%s", lines).isZero();
        return lines.getLast();
    }
}
