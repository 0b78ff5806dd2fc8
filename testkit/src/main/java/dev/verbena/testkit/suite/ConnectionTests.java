package dev.verbena.testkit.suite;

import static dev.verbena.Access.REMOTE_READ;
import static dev.verbena.Access.REMOTE_WRITE;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIndexOutOfBoundsException;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.verbena.Connection;
import dev.verbena.Feature;
import dev.verbena.Grant;
import dev.verbena.ProtectionDomain;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.UnsupportedFeatureException;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The Reads and Writes of a {@link Connection}, and many threads on one connection. */
abstract class ConnectionTests extends ProviderTestBase {
    @ParameterizedTest
    @ValueSource(ints = {0, 1, 64 * KIB, 17 * MIB + 1})
    void writeAndReadReturnWhenTheBytesHaveLanded(int size) throws Exception {
        Ends ends = ends();
        Region source = near.random(size + 3);
        Region shared = far.blank(size + 16);
        Region readBack = near.blank(size + 16);
        RemoteRegion remote = ends.share(shared, REMOTE_READ, REMOTE_WRITE);

        ends.near().write(source, 3, remote, 5, size);
        assertHoldsOnly(shared, 5, source.segment().asSlice(3));

        ends.near().read(remote, 5, readBack, 7, size);
        assertHoldsOnly(readBack, 7, source.segment().asSlice(3));
    }

    @Test
    void writeNeedsNoRightToRead() throws Exception {
        Ends ends = ends();
        Region source = near.random(KIB);
        Region target = far.blank(KIB);

        ends.near().write(source, 0, ends.share(target, REMOTE_WRITE), 0, KIB);

        assertSameBytes(target.segment(), source.segment());
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void transferThroughAnotherConnectionsGrantFailsAtTheCall(boolean reads) throws Exception {
        Ends owner = ends();
        Ends intruder = ends();
        Region local = near.random(KIB);
        Region shared = far.blank(KIB);
        RemoteRegion remote = owner.share(shared, REMOTE_READ, REMOTE_WRITE);

        assertViolation(() -> {
            if (reads) {
                intruder.near().read(remote, 0, local, 0, KIB);
            } else {
                intruder.near().write(local, 0, remote, 0, KIB);
            }
        });

        assertUntouched(shared.segment());
        assertViolation(() -> intruder.far().receive(Bytes.blank(1)));
        owner.assertWorks();
    }

    @Test
    void readOnlyRegionOfTheDefaultDomainIsSharedWithEachPeerAlone() throws Exception {
        Region shared = readOnlyView(far.domain);
        Ends first = ends();
        Ends second = ends();
        RemoteRegion forFirst = first.share(shared, REMOTE_READ);
        RemoteRegion forSecond = second.share(shared, REMOTE_READ);

        assertReads(first, forFirst, shared);
        assertReads(second, forSecond, shared);
        assertCannotRead(second, forFirst);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void grantInADomainWithOtherPeersKeepsThemOutOrIsRefused(boolean readOnly) throws Exception {
        ProtectionDomain domain = keep(server.createProtectionDomain());
        Ends owner = ends(OPTIONS, OPTIONS.withDomain(domain));
        Ends intruder = ends(OPTIONS, OPTIONS.withDomain(domain));
        Region shared = readOnly ? readOnlyView(domain) : keep(domain.allocate(KIB));

        RemoteRegion remote;
        try {
            remote = owner.share(shared, REMOTE_READ);
        } catch (UnsupportedFeatureException e) {
            assertThat(readOnly || !supports(Feature.EXCLUSIVE_GRANTS))
                    .as("a reason to refuse")
                    .isTrue();
            assertThat(e).hasMessageContaining("withOwnDomain");
            owner.assertWorks();
            return;
        }
        assertReads(owner, remote, shared);
        assertCannotRead(intruder, remote);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void grantKeepsOutAPeerThatConnectsLater(boolean readOnly) throws Exception {
        ProtectionDomain domain = keep(server.createProtectionDomain());
        Ends owner = ends(OPTIONS, OPTIONS.withDomain(domain));
        Region shared = readOnly ? readOnlyView(domain) : keep(domain.allocate(KIB));
        RemoteRegion remote = owner.share(shared, REMOTE_READ);

        assertCannotRead(ends(OPTIONS, OPTIONS.withDomain(domain)), remote);
        assertReads(owner, remote, shared);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void connectionWithItsOwnDomainSharesAnyRegionWithItsPeerAlone(boolean readOnly) throws Exception {
        Ends owner = ends(OPTIONS.withOwnDomain(), OPTIONS.withOwnDomain());
        Ends intruder = ends();
        Region shared = readOnly ? readOnlyView(far.domain) : far.random(KIB);
        RemoteRegion remote = owner.share(shared, REMOTE_READ);

        assertReads(owner, remote, shared);
        assertCannotRead(intruder, remote);
    }

    @Test
    void grantForTheWholeDomainAdmitsEachPeerThatConnectsWhileItIsOpen() throws Exception {
        Region shared = far.random(KIB);
        RemoteRegion remote = readable(shared);

        assertReads(ends(), remote, shared);
        assertReads(ends(), remote, shared);
    }

    private Region readOnlyView(ProtectionDomain domain) throws RdmaException {
        return keep(domain.registerUnchecked(far.random(KIB).segment().asReadOnly()));
    }

    private void assertReads(Ends ends, RemoteRegion remote, Region shared) throws RdmaException {
        Region local = near.blank(KIB);
        ends.near().read(remote, 0, local, 0, KIB);
        assertSameBytes(local.segment(), shared.segment());
    }

    private void assertCannotRead(Ends ends, RemoteRegion remote) throws RdmaException {
        Region local = near.blank(KIB);
        assertViolation(() -> ends.near().read(remote, 0, local, 0, KIB));
        assertUntouched(local.segment());
    }

    /** Linux's iWARP drivers do not tell the requester the cause of a Terminate. */
    private void assertViolation(Call.Action action) {
        Reason reason = assertThrows(RdmaException.class, action::run).reason();
        assertThat(reason).isIn(far.asTheDeviceTellsThem(Reason.ACCESS_VIOLATION));
    }

    @Test
    void rangeOutsideEitherRegionIsRefusedBeforeAnythingIsSent() throws Exception {
        Ends ends = ends();
        Region local = near.blank(100);
        RemoteRegion remote = ends.share(far.blank(50), REMOTE_READ, REMOTE_WRITE);

        assertThatIndexOutOfBoundsException().isThrownBy(() -> ends.near().read(remote, 1, local, 0, 50));
        assertThatIndexOutOfBoundsException().isThrownBy(() -> ends.near().write(local, 51, remote, 0, 50));

        ends.assertWorks();
    }

    @Test
    void regionsAndGrantsCloseWithTheirConnection() throws Exception {
        ProtectionDomain domain = server.createProtectionDomain();
        Ends ends = ends(OPTIONS, OPTIONS.withDomain(domain));
        Region own = ends.far().allocate(KIB);
        Region other = domain.allocate(KIB);
        Grant grant = ends.far().share(other, REMOTE_READ);
        assertThat(own.domain()).isSameAs(domain);

        ends.far().close();

        assertThat(own.isClosed()).isTrue();
        assertThat(grant.isValid()).isFalse();
        assertThat(other.isClosed()).isFalse();
        other.close();
        domain.close();
    }

    @Test
    void manyThreadsSendReceiveReadAndWriteAtOnceOnBothEnds() throws Exception {
        int threadsPerJob = 25;
        int rounds = scaled(100);
        Ends ends = ends();
        List<Connection> both = List.of(ends.near(), ends.far());
        Set<Integer> received = ConcurrentHashMap.newKeySet();

        Call.inParallel(2 * 3 * threadsPerJob, thread -> {
            Connection mine = both.get(thread % 2);
            switch (thread / 2 % 3) {
                case 0 -> {
                    for (int round = 0; round < rounds; round++) {
                        mine.send(message(thread * rounds + round));
                    }
                }
                case 1 -> {
                    MemorySegment buffer = Bytes.blank(16 * KIB);
                    for (int round = 0; round < rounds; round++) {
                        long length = mine.receive(buffer);
                        int number = ByteBuffer.wrap(buffer.asSlice(0, 4).toArray(JAVA_BYTE))
                                .getInt();
                        assertSameBytes(buffer.asSlice(0, length), message(number));
                        received.add(number);
                    }
                }
                default -> writeAndReadBack(mine, both.get(1 - thread % 2), thread, rounds);
            }
        });

        assertThat(received).hasSize(2 * threadsPerJob * rounds);
    }

    /** Starts with its number, from which its length and contents follow. Most take several pieces. */
    private static MemorySegment message(int number) {
        byte[] bytes = Bytes.array(4 + number * 997 % 12_000, number);
        ByteBuffer.wrap(bytes).putInt(number);
        return MemorySegment.ofArray(bytes);
    }

    private static void writeAndReadBack(Connection mine, Connection peer, int thread, int rounds) throws IOException {
        int size = 1 + thread * 601;
        Region out = mine.allocate(size);
        Region back = mine.allocate(size);
        RemoteRegion remote =
                peer.share(peer.allocate(size), REMOTE_READ, REMOTE_WRITE).remote();
        for (int round = 0; round < rounds; round++) {
            Bytes.scramble(out.segment(), (long) thread * rounds + round);
            mine.write(out, 0, remote, 0, size);
            mine.read(remote, 0, back, 0, size);
            assertSameBytes(back.segment(), out.segment());
        }
    }
}
