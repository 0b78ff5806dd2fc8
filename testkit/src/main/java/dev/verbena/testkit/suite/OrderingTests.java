package dev.verbena.testkit.suite;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Feature;
import dev.verbena.Opcode;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.StagedSend;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** When requests start, in what order they complete, and which of them are reported. */
abstract class OrderingTests extends ProviderTestBase {
    @Test
    void oneFlushPostsAWholeQueueInOrder() throws Exception {
        Region source = near.random(TestQueuePair.DEPTH * 64);
        Region target = far.postReceives(TestQueuePair.DEPTH, 64);
        connect();
        for (int id = 0; id < TestQueuePair.DEPTH; id++) {
            near.sends.send(id, source, id * 64L, 64);
        }
        assertNoCompletion("a message before the flush", far);

        assertThat(near.sends.flush()).isEqualTo(TestQueuePair.DEPTH);

        assertThat(near.take(TestQueuePair.DEPTH)).isEqualTo(successes(TestQueuePair.DEPTH, Opcode.SEND, 64));
        assertThat(far.take(TestQueuePair.DEPTH)).isEqualTo(successes(TestQueuePair.DEPTH, Opcode.RECEIVE, 64));
        assertSameBytes(target.segment(), source.segment());
        assertThat(near.sends.flush()).isZero();
    }

    private static List<Completion> successes(int count, Opcode opcode, long length) {
        return LongStream.range(0, count)
                .mapToObj(id -> Completion.success(id, opcode, length))
                .toList();
    }

    @ParameterizedTest
    @ValueSource(longs = {1, 2, 3})
    void mixedRequestsCompleteInTheOrderOfPosting(long seed) throws Exception {
        int count = 120;
        int slot = 128 * KIB;
        Region source = near.random(slot + count);
        Region readable = far.random(slot + count + 1);
        Region read = near.blank((long) count * slot);
        Region landed = far.blank((long) count * slot);
        RemoteRegion from = readable(readable);
        RemoteRegion to = writable(landed);
        connect();

        SplittableRandom random = new SplittableRandom(seed);
        List<Completion> posted = new ArrayList<>();
        List<Completion> receives = new ArrayList<>();
        for (long id = 0; id < count; id++) {
            long length = random.nextLong(1L << random.nextInt(18));
            Opcode opcode = List.of(Opcode.SEND, Opcode.WRITE, Opcode.READ).get(random.nextInt(3));
            if (opcode == Opcode.READ && !supports(Feature.EMPTY_READS)) {
                length = Math.max(1, length);
            }
            switch (opcode) {
                case SEND -> {
                    far.postReceive(id, landed, id * slot, slot);
                    receives.add(Completion.success(id, Opcode.RECEIVE, length));
                    near.sends.send(id, source, id, length);
                }
                case WRITE -> near.sends.write(id, source, id, length, to, id * slot);
                default -> near.sends.read(id, read, id * slot, length, from, id);
            }
            posted.add(Completion.success(id, opcode, length));
            if (random.nextInt(8) == 0) {
                near.sends.flush();
            }
        }

        assertThat(near.finish(count)).isEqualTo(posted);
        assertThat(far.take(receives.size())).isEqualTo(receives);
        near.assertReaches(far);
        for (Completion request : posted) {
            boolean isRead = request.opcode() == Opcode.READ;
            MemorySegment place = (isRead ? read : landed).segment().asSlice(request.id() * slot, slot);
            MemorySegment origin = (isRead ? readable : source).segment();
            assertSameBytes(place.asSlice(0, request.length()), origin.asSlice(request.id(), request.length()));
            assertUntouched(place.asSlice(request.length()));
        }
    }

    @Test
    void writeHasLandedWhenTheSendBehindItArrives() throws Exception {
        Region source = near.random(4 * MIB);
        Region target = far.blank(4 * MIB);
        far.postReceives(1, 1);
        connect();

        near.sends.write(1, source, 0, 4 * MIB, writable(target), 0);
        near.ping(2);

        far.assertReceived(0, 1);
        assertSameBytes(target.segment(), source.segment());
    }

    @Test
    void unsignalledWorkIsDoneAndHoldsItsPlaceUntilALaterCompletionIsPolled() throws Exception {
        Region source = near.random(3 * 64);
        Region read = near.blank(64);
        Region target = far.postReceives(2, 64);
        Region shared = far.blank(64);
        RemoteRegion remote = readWritable(shared);
        connect();

        near.sends.write(1, source, 128, 64, remote, 0).unsignalled();
        near.sends.read(2, read, 0, 64, remote, 0).unsignalled();
        near.sends.send(3, source, 0, 64).unsignalled();
        near.sends.flush();
        far.take();
        assertThat(near.ready()).isEmpty();
        assertThat(near.sends.available()).isEqualTo(TestQueuePair.DEPTH - 3);
        near.sends.send(4, source, 64, 64);

        near.assertFinishes(4, Opcode.SEND, 64);
        assertThat(near.sends.available()).isEqualTo(TestQueuePair.DEPTH);
        far.take();
        assertSameBytes(target.segment(), source.segment().asSlice(0, 128));
        assertSameBytes(read.segment(), source.segment().asSlice(128));
    }

    @Test
    void queueWrapsAroundManyTimesWithOneSignalledRequestInEachBatch() throws Exception {
        near = queuePairOn(client, shape -> shape.withDepths(7, 1));
        int count = 5 * 400;
        Region source = near.random(count * 8L);
        Region target = far.blank(count * 8L);
        RemoteRegion remote = writable(target);
        connect();

        for (long id = 0; id < count; id++) {
            StagedSend write = near.sends.write(id, source, id * 8, 8, remote, id * 8);
            if (id % 5 < 4) {
                write.unsignalled();
            } else {
                near.assertFinishes(id, Opcode.WRITE, 8);
            }
        }

        near.assertReaches(far);
        assertSameBytes(target.segment(), source.segment());
    }

    @Test
    void fencedSendCarriesWhatTheReadBeforeItFetched() throws Exception {
        Region original = far.random(256 * KIB);
        Region echoed = far.postReceives(1, 256 * KIB);
        Region bounce = near.blank(256 * KIB);
        Relay relay = connectAndHold(Relay.Direction.TO_CLIENT, 0);

        near.sends.read(1, bounce, 0, 256 * KIB, readable(original), 0);
        near.sends.send(2, bounce, 0, 256 * KIB).fenced();
        near.sends.flush();
        until("the Read stalls", relay::isHolding);
        assertNoCompletion("a Send that passed its fence", far);
        relay.release();

        far.assertReceived(0, 256 * KIB);
        assertSameBytes(echoed.segment(), original.segment());
    }

    /** Chelsio's library treats just this pair of requests apart. */
    @Test
    void shortSendBehindAWriteKeepsItsFence() throws Exception {
        int size = 4 * MIB;
        Region original = far.random(size);
        Region bounce = near.blank(size);
        Region echoed = far.postReceives(1, 16);
        RemoteRegion source = readable(original);
        RemoteRegion elsewhere = writable(far.blank(8));
        Region word = near.random(8);
        connect();

        near.sends.read(1, bounce, 0, size, source, 0);
        near.sends.flush();
        near.sends.write(2, word, 0, 8, elsewhere, 0);
        near.sends.send(3, bounce, size - 16, 16).fenced();
        near.sends.flush();

        far.assertReceived(0, 16);
        assertSameBytes(echoed.segment(), original.segment().asSlice(size - 16));
    }

    @Test
    void fencedWriteDoesNotChangeWhatAnEarlierReadReturns() throws Exception {
        int size = 16 * MIB;
        Region shared = far.blank(size);
        Region read = near.random(size);
        Region update = near.random(KIB);
        RemoteRegion remote = readWritable(shared);
        connect();

        near.sends.read(1, read, 0, size, remote, 0);
        near.sends.write(2, update, 0, KIB, remote, size - KIB).fenced();
        near.assertAllSucceed(2);
        assertUntouched(read.segment());
        near.assertReaches(far);
        assertHoldsOnly(shared, size - KIB, update.segment());
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2, 16})
    void readsBeyondTheDepthWaitTheirTurn(int depth) throws Exception {
        int size = 20_000;
        Region source = far.random((long) TestQueuePair.DEPTH * size);
        Region target = near.blank((long) TestQueuePair.DEPTH * size);
        RemoteRegion remote = readable(source);
        connect(DEFAULTS.withReadDepths(depth, depth));

        for (long id = 0; id < TestQueuePair.DEPTH; id++) {
            near.sends.read(id, target, id * size, size, remote, id * size);
        }

        assertThat(near.finish(TestQueuePair.DEPTH)).isEqualTo(successes(TestQueuePair.DEPTH, Opcode.READ, size));
        assertSameBytes(target.segment(), source.segment());
    }

    @Test
    void serverMaySpeakFirst() throws Exception {
        Region greeting = near.postReceives(1, 1);
        request(near, acceptor.localAddress(), DEFAULTS).accept(far.queuePair, DEFAULTS);

        far.ping(5);

        near.assertReceived(0, 1);
        assertSameBytes(greeting.segment(), Bytes.random(1, 5));
    }
}
