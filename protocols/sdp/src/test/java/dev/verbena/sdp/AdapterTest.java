package dev.verbena.sdp;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Feature;
import dev.verbena.Verbena;
import dev.verbena.testkit.internal.HiddenFeature;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What SDP does for the sake of adapters. */
class AdapterTest extends Listening {
    private RawPeer peer;

    @Test
    void largeWriteIsCopiedWhereAnOfferWouldBeOpenToOtherPeers() throws Exception {
        SocketChannel socket = acceptOn(owned.add(
                Verbena.open(HiddenFeature.hide(Feature.EXCLUSIVE_GRANTS, "iwarp"), DeviceOptions.of("iwarp"))));

        Call<Integer> write = Call.start(() -> socket.write(ByteBuffer.allocateDirect(300_000)));

        // A copy in bulk starts by asking for longer receives. An offer would come before that.
        peer.expect(RESIZE);
        peer.send(peer.message(RESIZE_ACK, 4).putInt(32_784));
        assertThat(peer.expect(DATA).remaining()).isPositive();
        assertThat(write.result()).isEqualTo(300_000);
    }

    @Test
    void keepAliveDoesNotUseKey0(@TempDir Path folder) throws IOException {
        Path capture = folder.resolve("sdp.pcap");
        SocketChannel socket =
                acceptOn(owned.add(Verbena.open(DeviceOptions.of("iwarp").withSetting("pcap", capture.toString()))));

        socket.setOption(StandardSocketOptions.SO_KEEPALIVE, true);
        testbed.until(() -> now.addAndGet(1_000_000_000) > 0 && counter("keep_alives") > 1);
        owned.close();

        // The MPA length, and the DDP and RDMAP control bytes of an empty Write. Its STag follows.
        String emptyWrite = "000ec140";
        assertThat(HexFormat.of().formatHex(Files.readAllBytes(capture)))
                .contains(emptyWrite + "00000001")
                .doesNotContain(emptyWrite + "00000000");
    }

    private SocketChannel acceptOn(Device device) throws IOException {
        sdp = owned.add(new Sdp(device, now::get, _ -> true));
        listener = sdp.selectorProvider()
                .openServerSocketChannel()
                .bind(new InetSocketAddress(testbed.serverAddress(), 0));
        peer = connect();
        peer.send(peer.message(DATA, 0));
        return listener.accept();
    }
}
