package dev.verbena.roce.cm;

import static dev.verbena.roce.cm.TestMad.REJ;
import static dev.verbena.roce.cm.TestMad.REP;
import static dev.verbena.roce.cm.TestMad.RTU;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.AcceptorOptions;
import dev.verbena.ConnectRequest;
import dev.verbena.Event;
import dev.verbena.QueuePair;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.HashSet;
import java.util.Set;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What a device does once the origin of a request is pinned. */
class BthTokenTest extends ScriptedPeerTestBase {
    private static final long VRBN = 0x5652_424EL;

    @Test
    void onlyAPacketWithTheWholeTokenIsTaken() throws IOException {
        TestMad reply = acceptPinned(() -> true);
        int token = (int) reply.get(8, 4);
        sendPacket(inbox, emptyWrite(reply, 0));
        for (int bit = 0; bit < 29; bit++) {
            sendPacket(inbox, emptyWrite(reply, token ^ (1 << bit)));
        }
        assertThat(packets()).isEmpty();
        assertThat(events()).isEmpty();
        assertThat(counter("dropped.misaddressed")).isEqualTo(30);

        sendPacket(inbox, emptyWrite(reply, token));
        event(Event.Connected.class);
        world.runFor(Duration.ofMillis(20));
        assertThat(packets()).singleElement().satisfies(ack -> {
            ByteBuffer header = ByteBuffer.wrap(ack);
            assertThat(new int[] {header.getInt(), header.getInt(), header.get()})
                    .as("an ACK that does not repeat the token")
                    .containsExactly(0x1100_FFFF, PEER_QUEUE_PAIR, 0);
        });
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aPortThatHasChangedHandsGetsNoConnection(boolean confirms) throws IOException {
        TestMad reply = acceptPinned(() -> false);
        if (confirms) {
            send(inbox, answer(RTU, reply));
        } else {
            sendPacket(inbox, emptyWrite(reply, (int) reply.get(8, 4)));
        }
        assertThat(event(Event.ConnectFailed.class).failure().message()).contains("no longer has its port");
        hear(REJ);
    }

    @Test
    void aPeerThatOffersNoTokenCannotBePinned() throws IOException {
        listen(AcceptorOptions.defaults());
        send(request(PEER_ID));
        assertThat(requested().pinOrigin(() -> true)).isFalse();
    }

    @Test
    void oneQueuePairNumberSaysNothingOfTheNext() throws IOException {
        Set<Integer> steps = new HashSet<>();
        QueuePair last = queuePair();
        for (int count = 0; count < 8; count++) {
            QueuePair next = queuePair();
            steps.add((next.number() - last.number()) >> 12);
            last = next;
        }
        assertThat(steps).hasSize(8);
    }

    private TestMad acceptPinned(BooleanSupplier isUnchanged) throws IOException {
        listen(AcceptorOptions.defaults());
        // The transaction ID is 16 bytes before the fields.
        send(inbox, request(PEER_ID).put(-16, 4, VRBN).put(28, 4, VRBN));
        ConnectRequest request = requested();
        assertThat(request.pinOrigin(isUnchanged)).isTrue();
        request.startAccept(queuePair(), DEFAULTS);
        return hear(REP);
    }

    /** An RDMA Write of no bytes that asks for an ACK, with room for the ICRC. */
    private static byte[] emptyWrite(TestMad reply, int token) {
        return ByteBuffer.allocate(32)
                .putInt(0x0A00_FFFF ^ (token & 0xFFFF))
                .putInt((token >> 16 & 0x3F) << 24 | (int) reply.get(12, 3))
                .putInt((0x80 | token >> 22) << 24 | (int) reply.get(20, 3))
                .array();
    }
}
