package dev.verbena.iwarp.wire;

import static dev.verbena.iwarp.wire.Bytes.hex;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Access;
import dev.verbena.Opcode;
import dev.verbena.RemoteRegion;
import dev.verbena.Status;
import dev.verbena.iwarp.wire.Application.Completion;
import dev.verbena.iwarp.wire.Segment.Operands;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** What may overtake what (RFC 5040, 5.5; RFC 7306, 7). */
@ParameterizedClass
@EnumSource(Streams.class)
class OrderingTest {
    private final Streams streams;

    @AutoClose
    private final Bench bench;

    private final Application app;
    private final ScriptedPeer peer;

    OrderingTest(Streams streams) throws IOException {
        this.streams = streams;
        bench = new Bench(streams.options());
        app = bench.newApplication();
        peer = bench.connect(app, false, 2);
    }

    @Test
    void aTaggedAndAnUntaggedMessageMayInterleave() throws IOException {
        RemoteRegion grant = app.share(200, 4, Access.REMOTE_WRITE).remote();
        app.queuePair.receiveQueue().receive(1, app.memory, 100, 1).and(app.memory, 110, 8);
        app.queuePair.receiveQueue().flush();
        Segment read = read(2, 300, 4);
        peer.send(
                Segment.write(grant.key(), grant.address(), hex("a1a2")).notLast(),
                Segment.send(1, hex("b1b2")).notLast(),
                Segment.write(grant.key(), grant.address() + 2, hex("a3a4")),
                read.response(0, hex("c1c2c3")).notLast());
        assertThat(app.completions()).isEmpty();
        peer.send(Segment.send(1, hex("b3b4")).atMessageOffset(2), read.response(3, hex("c4")));
        assertThat(app.completions())
                .containsExactly(Completion.success(1, Opcode.RECEIVE, 4), Completion.success(2, Opcode.READ, 4));
        app.expectAt(200, hex("a1a2a3a4"));
        app.expectAt(100, hex("b1"));
        app.expectAt(110, hex("b2b3b4"));
        app.expectAt(300, hex("c1c2c3c4"));
        app.assertMemory();
    }

    @Test
    void theEmptySegmentsOfAWriteNameNoPlace() throws IOException {
        RemoteRegion grant = app.share(200, 8, Access.REMOTE_WRITE).remote();
        Segment empty = Segment.write(0, 0, Bytes.NONE);
        peer.send(
                Segment.write(grant.key(), grant.address() + 6, hex("b1b2")),
                empty.notLast(),
                Segment.write(grant.key(), grant.address(), hex("a1a2")).notLast(),
                empty.notLast(),
                Segment.write(grant.key(), grant.address() + 2, hex("a3a4")).notLast(),
                empty);
        app.assertConnected();
        app.expectAt(200, hex("a1a2a3a4"));
        app.expectAt(206, hex("b1b2"));
        app.assertMemory();
    }

    @Test
    void oneOfEachMessageInOneBurstAllSucceed() throws IOException {
        try (Scene scene = new Scene(streams.options(), true)) {
            scene.peer.send(scene.validTraffic());
            assertThat(scene.application.completions()).hasSize(5).allMatch(done -> done.status() == Status.SUCCESS);
            assertThat(scene.peer.next().opcode()).isEqualTo(Segment.READ_RESPONSE);
            assertThat(scene.peer.next().opcode()).isEqualTo(Segment.ATOMIC_RESPONSE);
            scene.application.assertConnected();
        }
    }

    @Test
    void aMessageMayEndInAnEmptySegment() throws IOException {
        app.receive(1, 100, 2);
        peer.send(
                Segment.send(1, hex("b1b2")).notLast(),
                Segment.send(1, Bytes.NONE).atMessageOffset(2));
        assertThat(app.completions()).containsExactly(Completion.success(1, Opcode.RECEIVE, 2));
    }

    @Test
    void readsBeyondTheDepthWaitAndHoldBackWhatFollows() throws IOException {
        Segment first = read(1, 100, 1);
        Segment second = read(2, 101, 1);
        app.sends.read(3, app.memory, 102, 1, Scene.PEERS_REGION, 0);
        app.send(4, 0, 1);
        peer.expectSilence();
        peer.send(first.response(0, hex("01")));
        Segment third = peer.next();
        assertThat(third.msn()).isEqualTo(3);
        assertThat(peer.next().opcode()).isEqualTo(Segment.SEND);
        assertThat(app.completions()).extracting(Completion::id).containsExactly(1L);
        peer.send(second.response(0, hex("02")), third.response(0, hex("03")));
        assertThat(app.completions()).extracting(Completion::id).containsExactly(2L, 3L, 4L);
        assertThat(app.bytes(100, 3)).isEqualTo(hex("010203"));
    }

    @Test
    void aFencedSendCarriesWhatTheReadBrought() throws IOException {
        Segment read = read(1, 100, 2);
        app.sends.send(2, app.memory, 100, 2).fenced();
        app.sends.flush();
        peer.expectSilence();
        peer.send(read.response(0, hex("f1f2")));
        assertThat(peer.next()).isEqualTo(Segment.send(1, hex("f1f2")));
    }

    @Test
    void aReadSeesTheWriteAndTheAtomicBeforeIt() throws IOException {
        RemoteRegion grant = app.share(64, 8, Access.values()).remote();
        peer.send(
                Segment.write(grant.key(), grant.address(), hex("0101010101010101")),
                Segment.atomicRequest(
                        1, Segment.FETCH_ADD, grant.key(), grant.address(), Operands.adding(0x0202020202020202L, 0)),
                Segment.readRequest(2, grant.key(), grant.address(), 8));
        assertThat(peer.next()).isEqualTo(Segment.atomicResponse(1, 1, 0x0101010101010101L));
        assertThat(peer.next().payload()).isEqualTo(hex("0303030303030303"));
    }

    @Test
    void aReadIsAnsweredBeforeTheAtomicAfterIt() throws IOException {
        RemoteRegion grant = app.share(64, 8, Access.values()).remote();
        peer.send(
                Segment.readRequest(1, grant.key(), grant.address(), 8),
                Segment.atomicRequest(2, Segment.FETCH_ADD, grant.key(), grant.address(), Operands.adding(1, 0)));
        assertThat(peer.next().opcode()).isEqualTo(Segment.READ_RESPONSE);
        assertThat(peer.next().opcode()).isEqualTo(Segment.ATOMIC_RESPONSE);
    }

    @Test
    void aReadDoesNotSeeTheAtomicsAfterIt() throws IOException {
        Application other = bench.newApplication();
        ScriptedPeer asker = bench.connect(other, true, 8);
        RemoteRegion readable = other.share(67, 2018, Access.REMOTE_READ).remote();
        RemoteRegion words = other.share(64, 2024, Access.REMOTE_ATOMIC).remote();
        byte[] before = other.bytes(67, 2018);
        List<Segment> requests = new ArrayList<>();
        requests.add(Segment.readRequest(1, readable.key(), readable.address(), 2018));
        // Words across both ends of the Read, one that changes twice, and two neighbours.
        for (int offset : new int[] {0, 1000, 1000, 1008, 2016}) {
            requests.add(Segment.atomicRequest(
                    requests.size() + 1,
                    Segment.FETCH_ADD,
                    words.key(),
                    words.address() + offset,
                    Operands.adding(0x0101010101010101L, 0)));
        }
        requests.add(Segment.readRequest(7, readable.key(), readable.address(), 2018));
        asker.send(requests.toArray(Segment[]::new));

        long sinkOffset = requests.getFirst().fields().getLong(4);
        assertThat(asker.nextMessage(Segment.READ_RESPONSE, sinkOffset)).isEqualTo(before);
        for (int count = 0; count < 5; count++) {
            assertThat(asker.next().opcode()).isEqualTo(Segment.ATOMIC_RESPONSE);
        }
        assertThat(asker.nextMessage(Segment.READ_RESPONSE, sinkOffset))
                .isEqualTo(other.bytes(67, 2018))
                .isNotEqualTo(before);
    }

    private Segment read(long id, int offset, int length) throws IOException {
        app.sends.read(id, app.memory, offset, length, Scene.PEERS_REGION, 0);
        app.sends.flush();
        return peer.next();
    }
}
