package dev.verbena.iser;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.DataInputStream;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.Test;

class DiscoveryTest extends Served {
    private static final int TEXT = 0x04;
    private static final int LOGOUT = 0x06;

    /** Linux's iSER target frees the text twice if its acknowledgement overtakes its completion. */
    @Test
    void theLogoutDoesNotAcknowledgeTheText() throws Exception {
        try (ServerSocket relay = new ServerSocket(0, 1, testbed.serverAddress())) {
            FutureTask<List<String>> discovery = new FutureTask<>(() -> IserClient.discover(
                    testbed.client(),
                    (InetSocketAddress) relay.getLocalSocketAddress(),
                    IserClientOptions.defaults().overTcp()));
            Thread.startVirtualThread(discovery);
            Map<Integer, Integer> expectedStatus = new HashMap<>();
            Raw target = overTcp();
            try (Socket initiator = relay.accept()) {
                while (!expectedStatus.containsKey(LOGOUT)) {
                    ByteBuffer request = pass(initiator, target);
                    expectedStatus.put(request.get(0) & 0x3F, request.getInt(28));
                }
            }
            assertThat(discovery.get()).containsExactly(NAME);
            assertThat(expectedStatus.get(LOGOUT)).isEqualTo(expectedStatus.get(TEXT));
        }
    }

    /** Passes one request on, and its response back. Returns the request's header. */
    private static ByteBuffer pass(Socket initiator, Raw target) throws IOException {
        DataInputStream in = new DataInputStream(initiator.getInputStream());
        ByteBuffer header = ByteBuffer.wrap(in.readNBytes(48));
        byte[] data = in.readNBytes(header.getInt(4));
        in.skipNBytes(-data.length & 3);
        Raw.Reply reply = target.send(header, data).receive();
        byte[] padded = new byte[(reply.bytes().capacity() + 3) / 4 * 4];
        reply.bytes().get(0, padded, 0, reply.bytes().capacity());
        initiator.getOutputStream().write(padded);
        return header;
    }
}
