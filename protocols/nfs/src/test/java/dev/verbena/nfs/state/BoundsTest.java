package dev.verbena.nfs.state;

import static dev.verbena.nfs.Ops.ANONYMOUS;
import static dev.verbena.nfs.Ops.BOTH;
import static dev.verbena.nfs.Ops.READ;
import static dev.verbena.nfs.Ops.attribute;
import static dev.verbena.nfs.Ops.close;
import static dev.verbena.nfs.Ops.createSession;
import static dev.verbena.nfs.Ops.exchangeId;
import static dev.verbena.nfs.Ops.firstLock;
import static dev.verbena.nfs.Ops.getAttr;
import static dev.verbena.nfs.Ops.openCurrent;
import static dev.verbena.nfs.Ops.putFh;
import static dev.verbena.nfs.Ops.write;
import static dev.verbena.nfs.state.Nfs4Status.DELAY;
import static dev.verbena.nfs.state.Nfs4Status.NOSPC;
import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.nfs.Bench;
import dev.verbena.nfs.Caller;
import dev.verbena.nfs.MemoryVolume;
import dev.verbena.nfs.Words;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class BoundsTest {
    @Test
    void aClientThatOpensTooMuchIsRefusedAloneAndRecoversByClosing() throws IOException {
        Bench bench = new Bench(new MemoryVolume());
        Caller greedy = new Caller(bench, "greedy", 1).ready();
        Words file = putFh(MemoryVolume.handle(1));
        Words first = greedy.stateOf(file, openCurrent("%01024d".formatted(0), BOTH, 0));
        int fits = (int) (StateTable.MAX_BYTES_EACH / (512 + 1024));
        for (int owner = 1; owner < fits; owner++) {
            assertThat(greedy.send(file, openCurrent("%01024d".formatted(owner), READ, 0))
                            .word())
                    .isZero();
        }
        Words another = openCurrent("x".repeat(1024), READ, 0);
        greedy.gets(NOSPC, file, another);
        greedy.gets(DELAY, file, firstLock(READ, false, 0, 1, first, "x".repeat(1024)));
        new Caller(bench, "modest", 1).ready().succeeds(file, another);
        greedy.succeeds(file, close(first));
        greedy.succeeds(file, another);
    }

    @Test
    void clientsBeyondTheLimitGetNoSession() throws IOException {
        Bench bench = new Bench(new MemoryVolume());
        Caller first = new Caller(bench, "first", 1);
        for (int client = 1; client < ClientTable.MAX_CLIENTS; client++) {
            new Caller(bench, "client " + client, 1).ready();
        }
        long id = first.bare(exchangeId("last", 1, 0)).skip(24).hyper();
        first.bare(createSession(id, 1)).expect(28);
        first.ready();
    }

    @Test
    void changesWithinOneTickOfTheVolumesClockAreToldApart() throws IOException {
        Caller caller = new Caller(new Bench(new MemoryVolume()), "alice", 1);
        Words file = putFh(MemoryVolume.handle(1));
        for (long changes = 0; changes < 3; changes++) {
            caller.succeeds(file, getAttr(3)).expectOnly(attribute(3, changes));
            caller.succeeds(file, write(ANONYMOUS, 0, 0, "x"));
        }
    }

    /** The bytes lie around 0, the sign bit and the very end. */
    @ParameterizedTest
    @ValueSource(longs = {0, Long.MAX_VALUE - 15, -32})
    void rangesAgreeWithAByteMap(long base) {
        SplittableRandom random = new SplittableRandom(base);
        ClientRecord client = new ClientRecord(1, new ClientRecord.Identity(new OpaqueOwner("a"), 1, 0), 0);
        OpenFile file = new OpenFile(MemoryVolume.handle(1), 0);
        LockOwner ranges = new LockOwner();
        StateEntry.LockState set = new StateEntry.LockState(
                new StateEntry.OpenState(client, file, client.owner()), client.owner(), ranges);
        int[] model = new int[32];
        for (int step = 0; step < 2000; step++) {
            int first = random.nextInt(32);
            int last = random.nextInt(first, Math.min(32, first + 9));
            int kind = random.nextInt(3);
            LockRange range = new LockRange(base + first, base + last, kind == 2);
            if (kind == 0) {
                ranges.unlock(range);
            } else {
                ranges.lock(range, set);
            }
            Arrays.fill(model, first, last + 1, kind);
            List<LockRange> held = set.firstBytes.stream()
                    .map(at -> requireNonNull(file.conflictWith(new LockRange(at, at, true), null))
                            .range())
                    .toList();
            int[] actual = new int[32];
            held.forEach(one -> Arrays.fill(
                    actual, (int) (one.first() - base), (int) (one.last() - base) + 1, one.exclusive() ? 2 : 1));
            assertThat(actual).isEqualTo(model);
            assertThat(ranges.bytes()).isEqualTo((long) held.size() * LockOwner.BYTES_EACH);
            assertThat(IntStream.range(0, 32).filter(at -> model[at] != 0 && (at == 0 || model[at - 1] != model[at])))
                    .hasSize(held.size());
        }
    }
}
