package dev.verbena.testkit.suite;

import static dev.verbena.Access.REMOTE_ATOMIC;
import static dev.verbena.Access.REMOTE_READ;
import static dev.verbena.Access.REMOTE_WRITE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Connection;
import dev.verbena.Feature;
import dev.verbena.Grant;
import dev.verbena.Opcode;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.Status;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.jupiter.api.DisplayName;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Immediate data, invalidation and atomics: each works where the capabilities say so, and is refused elsewhere. */
abstract class FeatureTests extends ProviderTestBase {
    private static final int IMMEDIATE = 0x8102_03F4;

    /** Returns whether the device lacks a feature. Then the post must be refused, and leave nothing staged and the connection working. */
    private boolean refusesPost(Feature feature, Call.Action post) throws RdmaException {
        if (lacks(feature, post)) {
            assertThat(near.sends.flush()).isZero();
            near.assertReaches(far);
        }
        return !supports(feature);
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 5, 200_000})
    @DisplayName("U10: a Send with immediate data arrives, or is refused at the post")
    void sendWithImmediate(int size) throws Exception {
        Region source = near.random(size);
        connect();
        Call.Action post = () -> near.sends.send(1, source, 0, size).withImmediate(IMMEDIATE);
        if (refusesPost(Feature.SEND_WITH_IMMEDIATE, post)) {
            return;
        }
        Region target = far.postReceives(1, size + 8);

        post.run();

        near.assertFinishes(1, Opcode.SEND_WITH_IMMEDIATE, size);
        assertThat(far.take())
                .isEqualTo(new Completion(0, Opcode.RECEIVE_WITH_IMMEDIATE, Status.SUCCESS, size, IMMEDIATE));
        assertHoldsOnly(target, 0, source.segment());
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 5, 64 * KIB, 2 * MIB + 1})
    @DisplayName("U10: a Write with immediate data uses up a receive, or is refused at the post")
    void writeWithImmediate(int size) throws Exception {
        Region source = near.random(size);
        Region target = far.blank(size + 16);
        RemoteRegion remote = writable(target);
        connect();
        Call.Action post = () -> near.sends.write(1, source, 0, size, remote, 8).withImmediate(IMMEDIATE);
        if (refusesPost(Feature.WRITE_WITH_IMMEDIATE, post)) {
            assertUntouched(target.segment());
            return;
        }
        Region receive = far.postReceives(1, 16);

        // The length that is reported must not include an earlier, plain Write.
        near.sends.write(0, source, 0, size, remote, 8).unsignalled();
        post.run();

        near.assertFinishes(1, Opcode.WRITE_WITH_IMMEDIATE, size);
        assertThat(far.take())
                .isEqualTo(new Completion(0, Opcode.RECEIVE_WRITE_WITH_IMMEDIATE, Status.SUCCESS, size, IMMEDIATE));
        assertHoldsOnly(target, 8, source.segment());
        assertUntouched(receive.segment());
        near.assertReaches(far);
    }

    @Test
    @DisplayName("U10: atomics return the former value, or are refused at the post")
    void atomicsReturnTheFormerValue() throws Exception {
        Region results = near.blank(4 * 8);
        Region words = far.blank(3 * 8);
        connect();
        if (!supports(Feature.ATOMICS)) {
            RemoteRegion remote = writable(words);
            refusesPost(Feature.ATOMICS, () -> near.sends.fetchAndAdd(1, results, 0, remote, 0, 1));
            refusesPost(Feature.ATOMICS, () -> near.sends.compareAndSwap(1, results, 0, remote, 0, 1, 2));
            return;
        }
        long start = 0x0102_0304_FFFF_FFFFL;
        words.segment().set(JAVA_LONG, 8, start);
        RemoteRegion remote = words.share(REMOTE_ATOMIC).remote();

        near.sends.fetchAndAdd(0, results, 0, remote, 8, 1);
        near.sends.compareAndSwap(1, results, 8, remote, 8, start, 111);
        near.sends.compareAndSwap(2, results, 16, remote, 8, start + 1, 5);
        near.sends.fetchAndAdd(3, results, 24, remote, 8, -7);

        assertThat(near.finish(4))
                .containsExactly(
                        Completion.success(0, Opcode.FETCH_AND_ADD, 8),
                        Completion.success(1, Opcode.COMPARE_AND_SWAP, 8),
                        Completion.success(2, Opcode.COMPARE_AND_SWAP, 8),
                        Completion.success(3, Opcode.FETCH_AND_ADD, 8));
        assertThat(results.segment().toArray(JAVA_LONG)).containsExactly(start, start + 1, start + 1, 5);
        assertHoldsOnly(words, 8, MemorySegment.ofArray(new long[] {-2}));
        assertIllegalArgument("multiple of 8", () -> near.sends.fetchAndAdd(4, results, 0, remote, 4, 1));
    }

    @Test
    void atomicsOfManyConnectionsAndThreadsLoseNoUpdate() throws Exception {
        Region counter = keep(far.domain.allocate(8));
        // Before the connections, which on some adapters would otherwise get domains of their own.
        RemoteRegion remote = counter.share(supports(Feature.ATOMICS) ? REMOTE_ATOMIC : REMOTE_WRITE)
                .remote();
        List<Connection> connections = List.of(ends().near(), ends().near());
        Connection first = connections.getFirst();
        if (lacks(
                Feature.ATOMICS, () -> first.fetchAndAdd(remote, 0, 1), () -> first.compareAndSwap(remote, 0, 0, 1))) {
            return;
        }
        Set<Long> seen = ConcurrentHashMap.newKeySet();

        Call.inParallel(40, thread -> {
            for (int i = 0; i < 25; i++) {
                seen.add(connections.get(thread % 2).fetchAndAdd(remote, 0, 1));
            }
        });

        assertThat(seen).hasSize(1000).allMatch(former -> former >= 0 && former < 1000);
        assertThat(first.compareAndSwap(remote, 0, 1000, -1)).isEqualTo(1000);
        assertThat(counter.segment().get(JAVA_LONG, 0)).isEqualTo(-1);
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 5, 200_000})
    void sendWithInvalidateRevokesTheGrantAfterEarlierWrites(int size) throws Exception {
        Region source = near.random(size + 64);
        Region shared = far.blank(64);
        connect();
        Grant grant = far.queuePair.share(shared, 0, 64, REMOTE_WRITE);
        Call.Action post = () -> near.sends.send(2, source, 0, size).invalidating(grant.remote());
        if (refusesPost(Feature.SEND_WITH_INVALIDATE, post)) {
            return;
        }
        Region received = far.postReceives(1, size);

        near.sends.write(1, source, size, 64, grant.remote(), 0).unsignalled();
        post.run();

        near.assertFinishes(2, Opcode.SEND_WITH_INVALIDATE, size);
        int key = grant.remote().key();
        assertThat(far.take()).isEqualTo(new Completion(0, Opcode.RECEIVE_WITH_INVALIDATE, Status.SUCCESS, size, key));
        assertThat(grant.isValid()).isFalse();
        assertSameBytes(received.segment(), source.segment().asSlice(0, size));

        near.sends.write(3, near.blank(64), 0, 64, grant.remote(), 0);
        near.sends.flush();
        far.assertEnds(Reason.ACCESS_VIOLATION);
        assertSameBytes(shared.segment(), source.segment().asSlice(size));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void peerCannotInvalidateAGrantThatIsNotItsOwn(boolean forTheDomain) throws Exception {
        Region shared = far.blank(64);
        Grant grant = forTheDomain
                ? shared.share(REMOTE_READ)
                : queuePairOn(server).queuePair.share(shared, 0, 64, REMOTE_READ);
        connect();
        Call.Action post = () -> near.sends.send(1, near.random(8), 0, 8).invalidating(grant.remote());
        if (refusesPost(Feature.SEND_WITH_INVALIDATE, post)) {
            return;
        }
        far.postReceives(1, 8);

        post.run();
        near.sends.flush();

        far.assertEnds(Reason.ACCESS_VIOLATION);
        near.assertEnds(Reason.ACCESS_VIOLATION);
        assertThat(far.take().status()).isNotEqualTo(Status.SUCCESS);
        assertThat(grant.isValid()).isTrue();
    }
}
