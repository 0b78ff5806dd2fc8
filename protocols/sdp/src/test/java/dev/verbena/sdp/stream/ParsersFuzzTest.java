package dev.verbena.sdp.stream;

import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.junit.FuzzTest;
import dev.verbena.Acceptor;
import dev.verbena.CompletionQueue;
import dev.verbena.Device;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.common.Counters;
import dev.verbena.testkit.Simulation;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.SplittableRandom;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.provider.MethodSource;

/** Any messages at all. A build runs the seeds, the saved findings and seeded mutations; {@code scripts/fuzz} searches. */
class ParsersFuzzTest {
    private static final int STEP = 5;
    private static final int MAX_STEPS = 48;
    private static final int PEERS_RECEIVES = 512;

    /**
     * The input is steps: a byte for what the application does, and then the peer's message as its kind, its buffers, how far its
     * acknowledgement lags, the length of its body, and that body.
     */
    @MethodSource("scripts")
    @FuzzTest
    void sdpMessages(byte[] input) throws IOException {
        try (Simulation simulation = new Simulation(1)) {
            Scene scene = new Scene(simulation);
            ByteBuffer steps = ByteBuffer.wrap(input);
            try {
                for (int step = 0; step < MAX_STEPS && steps.remaining() >= STEP; step++) {
                    scene.act(steps.get());
                    scene.hear(steps);
                }
            } catch (ProtocolException | SocketException reset) {
                // These reset the connection, and any other is a finding.
            }
            scene.assertThatOnlyTheDataWasRead();
        }
    }

    static Stream<byte[]> scripts() {
        return Stream.of(
                        "00ff200003616263" + "01ff200000" + "020b2000040000ffff" + "000c20000400008000" + "0502200000",
                        "00fe200011" + "00000100" + "00".repeat(13) + "0008200000" + "04ff20000178" + "0103200000",
                        "03ff200000" + "000620000400000010" + "0604200000" + "02ff030100")
                .map(HexFormat.of()::parseHex);
    }

    @Test
    void seededMutations() throws IOException {
        SplittableRandom random = new SplittableRandom(22);
        for (int round = 0; round < 30; round++) {
            for (byte[] seed : scripts().toList()) {
                seed[random.nextInt(seed.length)] =
                        (byte) (random.nextBoolean() ? random.nextInt() : random.nextInt(13));
                sdpMessages(seed);
            }
        }
    }

    /** A conversation, and the bare queue pair of its peer. */
    private static final class Scene {
        private final Simulation simulation;
        private final CompletionQueue completions;
        private final QueuePair peer;
        private final Region memory;
        private final SdpQueuePair qp;
        private final SdpProtocol protocol;
        private final ByteArrayOutputStream said = new ByteArrayOutputStream();
        private final ByteBuffer read = ByteBuffer.allocate(256 * MAX_STEPS);
        private int sent;
        private int received;

        Scene(Simulation simulation) throws IOException {
            this.simulation = simulation;
            Device near = simulation.addHost("192.0.2.1").open("iwarp");
            Device far = simulation.addHost("192.0.2.2").open("iwarp");
            memory = far.defaultDomain().allocate(2 * ReceiveSlots.LONG);
            completions = far.createCompletionQueue(PEERS_RECEIVES + 1);
            peer = far.defaultDomain()
                    .createQueuePair(QueuePairOptions.reliable(completions).withDepths(1, PEERS_RECEIVES));
            for (int slot = 0; slot < PEERS_RECEIVES; slot++) {
                peer.receiveQueue().receive(1, memory, ReceiveSlots.LONG, ReceiveSlots.LONG);
            }
            peer.receiveQueue().flush();
            SharedBuffers shared = new SharedBuffers(near.defaultDomain(), 4 << 20, new Counters());
            qp = new SdpQueuePair(near.worker(0), near.defaultDomain(), shared, near.events());
            Acceptor acceptor = near.connectionManager().listen(new InetSocketAddress("192.0.2.1", 7000));
            far.connectionManager().startConnect(peer, acceptor.localAddress(), SdpQueuePair.parameters(far));
            acceptor.next(Duration.ofSeconds(1)).accept(qp.endpoint.queuePair, SdpQueuePair.parameters(near));
            simulation.runFor(Duration.ofMillis(1));
            protocol = new SdpProtocol(qp, new HelloHeader(8, ReceiveSlots.SHORT, 0), new Counters());
        }

        void act(int action) {
            SendBuffer sendBuffer = protocol.sendBuffer;
            sendBuffer.srcAvail =
                    sendBuffer.srcAvail != null && sendBuffer.srcAvail.isOver() ? null : sendBuffer.srcAvail;
            boolean mayWrite = sendBuffer.srcAvail == null && !sendBuffer.ends;
            switch (action & 7) {
                case 1 -> protocol.receiveBuffer.take(read);
                case 2 -> protocol.ring.put(ByteBuffer.allocate(mayWrite ? 100_000 : 0));
                case 3 ->
                    sendBuffer.srcAvail = mayWrite
                            ? new SendBuffer.SrcAvail(new RemoteRegion(4096, 4096, 7), (byte) 0)
                            : sendBuffer.srcAvail;
                case 4 -> protocol.declineSrcAvail();
                case 5 -> sendBuffer.ends = true;
                case 6 -> {
                    if (sendBuffer.srcAvail != null) {
                        protocol.cancelSrcAvail();
                    }
                }
                case 7 -> protocol.reviewBuffers();
                default -> {}
            }
            protocol.advance(false);
            settle();
        }

        void hear(ByteBuffer steps) throws IOException {
            int kind = Byte.toUnsignedInt(steps.get());
            int buffers = Byte.toUnsignedInt(steps.get());
            int acknowledged = received - steps.get();
            byte[] body = new byte[Math.min(Byte.toUnsignedInt(steps.get()), steps.remaining())];
            steps.get(body);
            memory.segment()
                    .asByteBuffer()
                    .putInt(kind << 24 | buffers)
                    .putInt(16 + body.length)
                    .putInt(++sent)
                    .putInt(acknowledged)
                    .put(body);
            peer.sendQueue().send(0, memory, 0, 16 + body.length);
            peer.sendQueue().flush();
            settle();
            boolean hasArrived = !qp.received.isEmpty();
            protocol.processReceives();
            if (hasArrived && kind >= 0xFE) {
                said.writeBytes(Arrays.copyOfRange(body, kind == 0xFE ? 16 : 0, body.length));
            }
        }

        private void settle() {
            simulation.runFor(Duration.ofMillis(1));
            completions.poll((_, id, _, _, _, _) -> received += (int) id, PEERS_RECEIVES + 1);
            qp.endpoint.completions.poll((_, id, _, status, length, _) -> qp.onCompletion(id, status, length), 64);
        }

        void assertThatOnlyTheDataWasRead() {
            protocol.receiveBuffer.take(read);
            assertThat(read.flip()).isEqualTo(ByteBuffer.wrap(said.toByteArray()));
        }
    }
}
