package dev.verbena.iser;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.util.HexFormat;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** CRC32C header and data digests on plain iSCSI. */
class DigestsTest extends Served {
    private static final long NEVER = Long.MAX_VALUE;

    @Test
    void theDataDigestIsThatOfTheStandardsExample() throws IOException {
        Raw raw = overTcp();
        assertThat(raw.logIn(0x87, Raw.NAMES + " DataDigest=CRC32C,None").loginStatus())
                .isZero();
        // RFC 7143, A.4: 32 bytes of zeros.
        byte[] digest = HexFormat.of().parseHex("aa36918a");

        raw.send(raw.header(0x40, 0x80, 77).putInt(20, -1), new byte[32]).sendBytes(digest);

        raw.receive().is(0x20, 77);
        assertThat(raw.receiveBytes(4)).isEqualTo(digest);
    }

    @Test
    void iserHasNone() throws IOException {
        Raw raw = overRdma().ready("HeaderDigest=CRC32C,None DataDigest=CRC32C,None");

        raw.assertAnswersAPing();
    }

    /** Byte 10 of a PDU is in its header, and byte 1,000 in its data. */
    @ParameterizedTest
    @CsvSource({"true, 10", "true, 1000", "false, 10", "false, 1000"})
    void aDamagedPduCostsOnlyAnotherLogin(boolean toTarget, long damagedByte) throws IOException {
        AtomicLong upstream = new AtomicLong(NEVER);
        AtomicLong downstream = new AtomicLong(NEVER);
        IserClient client = own(IserClient.logIn(
                testbed.client(),
                relay(upstream, downstream),
                NAME,
                IserClientOptions.defaults().overTcp()));
        RemoteDisk remote = client.disk(0);
        byte[] written = random(300 * 512);
        byte[] read = new byte[written.length];

        if (toTarget) {
            upstream.set(damagedByte);
        }
        remote.write(512, MemorySegment.ofArray(written));
        if (!toTarget) {
            downstream.set(damagedByte);
        }
        remote.read(512, MemorySegment.ofArray(read));

        assertThat(read).isEqualTo(written);
        assertThat(counter("logins")).isEqualTo(2);
        assertThat(counter("malformed")).isEqualTo(toTarget ? 1 : 0);
    }

    /** Has the initiator prefer digests, as it does towards another host. Each counter says after how many bytes to flip one. */
    private InetSocketAddress relay(AtomicLong upstream, AtomicLong downstream) throws IOException {
        ServerSocket portal = own(new ServerSocket(0, 1, testbed.serverAddress()));
        inBackground(() -> {
            while (true) {
                Socket initiator = portal.accept();
                Socket target = new Socket(
                        testbed.serverAddress(), server.localAddress().getPort());
                inBackground(() -> pass(initiator, target, upstream));
                inBackground(() -> pass(target, initiator, downstream));
            }
        });
        return (InetSocketAddress) portal.getLocalSocketAddress();
    }

    private static Void pass(Socket from, Socket to, AtomicLong untilDamage) throws IOException {
        try (from;
                to) {
            InputStream in = from.getInputStream();
            byte[] buffer = new byte[1 << 16];
            for (int count; (count = in.read(buffer)) >= 0; ) {
                long at = untilDamage.getAndAdd(-count);
                if (at >= 0 && at < count) {
                    buffer[(int) at] ^= 1;
                }
                String bytes =
                        ISO_8859_1.decode(ByteBuffer.wrap(buffer, 0, count)).toString();
                to.getOutputStream()
                        .write(bytes.replace("=None,CRC32C", "=CRC32C,None").getBytes(ISO_8859_1));
            }
            return null;
        }
    }

    private static void inBackground(Callable<Void> task) {
        Thread.startVirtualThread(new FutureTask<>(task));
    }
}
