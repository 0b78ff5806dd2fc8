package dev.verbena.sdp;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Access;
import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Feature;
import dev.verbena.RemoteRegion;
import dev.verbena.Verbena;
import dev.verbena.testkit.WithVerbena;
import dev.verbena.testkit.internal.HiddenFeature;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HexFormat;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What SDP does for the sake of adapters. */
class AdapterTest extends Listening {
    private RawPeer peer;

    @Test
    void largeWriteIsCopiedWhereAnOfferWouldBeOpenToOtherPeers() throws Exception {
        SocketChannel socket = acceptOn(
                owned.add(
                        Verbena.open(HiddenFeature.hide(Feature.EXCLUSIVE_GRANTS, "iwarp"), DeviceOptions.of("iwarp"))),
                "127.0.0.1");

        Call<Integer> write = Call.start(() -> socket.write(ByteBuffer.allocateDirect(300_000)));

        // A copy in bulk starts by asking for longer receives. An offer would come before that.
        peer.expect(RESIZE);
        peer.send(peer.message(RESIZE_ACK, 4).putInt(32_784));
        assertThat(peer.expect(DATA).remaining()).isPositive();
        assertThat(write.result()).isEqualTo(300_000);
    }

    @Test
    void offerIsDeclinedWhereOtherPeersCouldWriteIntoTheReadersBuffer() throws Exception {
        SocketChannel socket = acceptOn(
                owned.add(Verbena.open(
                        HiddenFeature.hide(Feature.PROTECTED_READ_SINKS, "iwarp"), DeviceOptions.of("iwarp"))),
                "127.0.0.1");
        RemoteRegion offer = peer.connection
                .share(peer.connection.allocate(150_000), Access.REMOTE_READ)
                .remote();

        peer.send(peer.message(AVAILABLE, 16 + 1)
                .putInt(150_000)
                .putInt(offer.key())
                .putLong(offer.address()));

        assertThat(socket.read(ByteBuffer.allocateDirect(150_000))).isOne();
        peer.expect(SEND_SMALL);
    }

    @Test
    @WithVerbena(provider = "iwarp")
    void keepAliveDoesNotUseKey0(@TempDir Path folder) throws IOException {
        Path capture = folder.resolve("sdp.pcap");
        SocketChannel socket = acceptOn(
                owned.add(testbed.simulation()
                        .addHost("192.0.2.3")
                        .open(DeviceOptions.of("iwarp").withSetting("pcap", capture.toString()))),
                "192.0.2.3");

        socket.setOption(StandardSocketOptions.SO_KEEPALIVE, true);
        pass(Duration.ofSeconds(31));
        owned.close();

        // The MPA length, and the DDP and RDMAP control bytes of an empty Write. Its STag follows.
        String emptyWrite = "000ec140";
        assertThat(HexFormat.of().formatHex(Files.readAllBytes(capture)))
                .contains(emptyWrite + "00000001")
                .doesNotContain(emptyWrite + "00000000");
    }

    private SocketChannel acceptOn(Device device, String address) throws IOException {
        sdp = owned.add(Sdp.on(device));
        listener = sdp.selectorProvider().openServerSocketChannel().bind(new InetSocketAddress(address, 0));
        peer = connect();
        peer.send(peer.message(DATA, 0));
        return listener.accept();
    }
}
