package dev.verbena.iser;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import dev.verbena.Addresses;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A portal that answers each login with another address (RFC 7143, 11.13.5). */
class RedirectTest extends Served {
    private static final IserClientOptions TCP = IserClientOptions.defaults().overTcp();
    private static final int TEMPORARY = 0x0101;

    private final AtomicInteger asked = new AtomicInteger();

    @ParameterizedTest
    @CsvSource({"0x0101, ',1', 2", "0x0102, '', 1"})
    void aLaterLoginAsksTheFirstPortalAgainUnlessTheMoveWasForGood(int status, String group, int times)
            throws IOException {
        InetSocketAddress portal = portal(status, _ -> Addresses.format(server.localAddress()) + group);
        RemoteDisk remote =
                own(IserClient.logIn(testbed.client(), portal, NAME, TCP)).disk(0);
        remote.write(0, MemorySegment.ofArray(random(512)));

        restart(IserServerOptions.defaults());

        byte[] read = new byte[512];
        remote.read(0, MemorySegment.ofArray(read));
        assertThat(read).isEqualTo(random(512));
        assertThat(Math.min(asked.get(), 2)).isEqualTo(times);
    }

    @Test
    void aLoopOfRedirectsEnds() throws IOException {
        InetSocketAddress portal = portal(TEMPORARY, Addresses::format);

        assertThatIOException()
                .isThrownBy(() -> IserClient.logIn(testbed.client(), portal, NAME, TCP))
                .withMessageContaining("redirects more than 8 times");
        assertThat(asked).hasValue(9);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "127.0.0.1:port", "127.0.0.1:70000,1", "[::1", "me@127.0.0.1", "a b\n"})
    void anAddressThatIsNoneIsNamed(String address) throws IOException {
        InetSocketAddress portal = portal(TEMPORARY, _ -> address);

        assertThatIOException()
                .isThrownBy(() -> IserClient.logIn(testbed.client(), portal, NAME, TCP))
                .withMessageContaining("which is no host and port")
                .withMessageNotContaining("\n");
    }

    private InetSocketAddress portal(int status, Function<InetSocketAddress, String> address) throws IOException {
        ServerSocket socket = own(new ServerSocket(0, 1, testbed.serverAddress()));
        InetSocketAddress own = (InetSocketAddress) socket.getLocalSocketAddress();
        Thread.startVirtualThread(new FutureTask<Void>(() -> {
            while (true) {
                try (Socket initiator = socket.accept()) {
                    redirect(initiator, status, address.apply(own));
                }
            }
        }));
        return own;
    }

    private void redirect(Socket initiator, int status, String address) throws IOException {
        InputStream in = initiator.getInputStream();
        byte[] request = in.readNBytes(48);
        in.readNBytes((ByteBuffer.wrap(request).getInt(4) + 3) & ~3);
        asked.incrementAndGet();
        byte[] text = ("TargetAddress=" + address + '\0').getBytes(UTF_8);
        byte[] response = new byte[48 + ((text.length + 3) & ~3)];
        ByteBuffer.wrap(response)
                .put(0, (byte) 0x23)
                .putInt(4, text.length)
                .put(8, request, 8, 12)
                .putShort(36, (short) status)
                .put(48, text);
        initiator.getOutputStream().write(response);
    }
}
