package dev.verbena.iwarp.wire;

import static dev.verbena.iwarp.wire.Bench.DEFAULTS;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Access;
import dev.verbena.Device;
import dev.verbena.Opcode;
import dev.verbena.Reason;
import dev.verbena.RemoteRegion;
import dev.verbena.StagedSend;
import dev.verbena.Status;
import dev.verbena.iwarp.wire.Application.Completion;
import dev.verbena.testkit.sim.SimulationOptions;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.Combinators;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import net.jqwik.api.constraints.IntRange;

/** Two devices work on each other at once, over streams that are cut anywhere. */
class RandomWorkTest {
    private static final int GAP = 16;

    @Property(seed = "5040", tries = 150)
    void smallWorkArrivesIntactThroughTinyTransfers(
            @ForAll("tinyTransfers") SimulationOptions options,
            @ForAll boolean crc,
            @ForAll @IntRange(min = 1, max = 4) int readDepth,
            @ForAll("smallWork") List<Work> work)
            throws IOException {
        run(options, crc, readDepth, work);
    }

    @Property(seed = "5041", tries = 60)
    void largeWorkArrivesIntactThroughUnevenTransfers(
            @ForAll("unevenTransfers") SimulationOptions options,
            @ForAll boolean crc,
            @ForAll @IntRange(min = 1, max = 4) int readDepth,
            @ForAll("mixedWork") List<Work> work)
            throws IOException {
        run(options, crc, readDepth, work);
    }

    @Provide
    Arbitrary<SimulationOptions> tinyTransfers() {
        return streams(Arbitraries.of(1, 7, 100, 4096), Arbitraries.of(1, 3, 20, 200));
    }

    @Provide
    Arbitrary<SimulationOptions> unevenTransfers() {
        return streams(Arbitraries.of(5001, 65_536, 1 << 20), Arbitraries.of(5000, 100_000, Integer.MAX_VALUE));
    }

    @Provide
    Arbitrary<List<Work>> smallWork() {
        return work(Arbitraries.integers().between(0, 200));
    }

    @Provide
    Arbitrary<List<Work>> mixedWork() {
        return work(Arbitraries.oneOf(
                Arbitraries.integers().between(0, 200),
                Arbitraries.integers().between(0, 20_000),
                Arbitraries.integers().between(64_700, 64_800),
                Arbitraries.integers().between(100_000, 300_000)));
    }

    private static Arbitrary<SimulationOptions> streams(Arbitrary<Integer> buffers, Arbitrary<Integer> transfers) {
        return Combinators.combine(Arbitraries.longs(), buffers, transfers, Arbitraries.of(true, false))
                .as((seed, buffer, most, gathers) -> new SimulationOptions(seed, buffer, 1, most, gathers));
    }

    private static Arbitrary<List<Work>> work(Arbitrary<Integer> lengths) {
        Arbitrary<Boolean> flags = Arbitraries.of(false, true);
        Arbitrary<Opcode> opcodes = Arbitraries.of(Opcode.class)
                .filter(opcode -> !opcode.isReceive() && opcode != Opcode.SEND_WITH_IMMEDIATE);
        return Combinators.combine(
                        flags, opcodes, lengths, Arbitraries.integers().between(0, 100), flags, flags)
                .as(Work::new)
                .list()
                .ofMinSize(1)
                .ofMaxSize(24);
    }

    private static void run(SimulationOptions options, boolean crc, int readDepth, List<Work> work) throws IOException {
        try (Bench bench = new Bench(options)) {
            Device calling = Bench.open(bench.peers, "crc=" + crc);
            int size = work.stream().mapToInt(Work::room).sum();
            Side server = new Side(bench.newApplication(bench.device, size));
            Side client = new Side(bench.newApplication(calling, size));
            calling.connectionManager()
                    .startConnect(
                            client.app.queuePair,
                            bench.acceptor.localAddress(),
                            DEFAULTS.withReadDepths(readDepth, readDepth));
            bench.world.settle();
            bench.nextRequest().accept(server.app.queuePair, DEFAULTS);
            int offset = 0;
            for (Work item : work) {
                (item.byClient ? client : server).post(item, offset, item.byClient ? server : client);
                offset += item.room();
            }
            client.app.sends.flush();
            server.app.sends.flush();
            bench.world.settle();
            client.assertDone();
            server.assertDone();
            client.app.queuePair.disconnect();
            bench.world.runUntil(server.app::hasEnded, Duration.ZERO);
            server.app.assertEnded(Reason.DISCONNECTED);
        }
    }

    /** @param splitPercent where its memory is broken in two */
    record Work(boolean byClient, Opcode opcode, int length, int splitPercent, boolean fenced, boolean flushed) {
        /** Returns how much memory it has to itself on each side, canaries included. */
        int room() {
            return Math.ceilDiv(length, 8) * 8 + 3 * GAP;
        }
    }

    /** An application, and what must become of it. */
    private static final class Side {
        final Application app;
        final RemoteRegion everything;
        final List<Completion> sent = new ArrayList<>();
        final List<Completion> received = new ArrayList<>();

        Side(Application app) throws IOException {
            this.app = app;
            everything = app.memory.share(Access.values()).remote();
        }

        void post(Work work, int offset, Side other) throws IOException {
            boolean atomic = work.opcode == Opcode.FETCH_AND_ADD || work.opcode == Opcode.COMPARE_AND_SWAP;
            boolean nop = work.opcode == Opcode.NOP;
            StagedSend staged = nop
                    ? app.sends.nop(offset)
                    : atomic ? stageAtomic(work, offset, other) : stageTransfer(work, offset, other);
            sent.add(Completion.success(offset, work.opcode, nop ? 0 : atomic ? 8 : work.length));
            if (work.fenced) {
                staged.fenced();
            }
            if (work.flushed) {
                app.sends.flush();
            }
        }

        private StagedSend stageAtomic(Work work, int offset, Side other) {
            byte[] original = other.app.bytes(offset, 8);
            ByteBuffer word = ByteBuffer.wrap(original.clone()).order(ByteOrder.nativeOrder());
            long value = word.getLong(0);
            app.expectAt(offset, original);
            other.app.expectAt(offset, word.putLong(0, value + work.length).array());
            return work.opcode == Opcode.FETCH_AND_ADD
                    ? app.sends.fetchAndAdd(offset, app.memory, offset, other.everything, offset, work.length)
                    : app.sends.compareAndSwap(
                            offset, app.memory, offset, other.everything, offset, value, value + work.length);
        }

        /** This side's bytes are in two segments with a gap between, and the other side's in one. */
        private StagedSend stageTransfer(Work work, int offset, Side other) throws IOException {
            int head = (int) ((long) work.length * work.splitPercent / 100);
            int tail = work.length - head;
            int tailOffset = offset + head + GAP;
            if (work.opcode == Opcode.READ) {
                app.expectAt(offset, other.app.bytes(offset, head));
                app.expectAt(tailOffset, other.app.bytes(offset + head, tail));
                return app.sends
                        .read(offset, app.memory, offset, head, other.everything, offset)
                        .and(app.memory, tailOffset, tail);
            }
            other.app.expectAt(offset, Bytes.concat(app.bytes(offset, head), app.bytes(tailOffset, tail)));
            boolean writes = work.opcode == Opcode.WRITE || work.opcode == Opcode.WRITE_WITH_IMMEDIATE;
            StagedSend staged = writes
                    ? app.sends.write(offset, app.memory, offset, head, other.everything, offset)
                    : app.sends.send(offset, app.memory, offset, head);
            staged.and(app.memory, tailOffset, tail);
            switch (work.opcode) {
                case SEND -> other.receive(work, offset, Opcode.RECEIVE, 0);
                case SEND_WITH_INVALIDATE -> {
                    RemoteRegion doomed =
                            other.app.share(offset, 1, Access.REMOTE_READ).remote();
                    staged.invalidating(doomed);
                    other.receive(work, offset, Opcode.RECEIVE_WITH_INVALIDATE, doomed.key());
                }
                case WRITE_WITH_IMMEDIATE -> {
                    staged.withImmediate(~offset);
                    other.receive(work, offset, Opcode.RECEIVE_WRITE_WITH_IMMEDIATE, ~offset);
                }
                default -> {}
            }
            return staged;
        }

        /** The buffer is in two segments, and longer than the message. */
        private void receive(Work work, int offset, Opcode opcode, int immediate) {
            int head = work.length / 3;
            app.queuePair
                    .receiveQueue()
                    .receive(offset, app.memory, offset, head)
                    .and(app.memory, offset + head, work.length - head + GAP);
            app.queuePair.receiveQueue().flush();
            received.add(new Completion(offset, opcode, Status.SUCCESS, work.length, immediate));
        }

        void assertDone() {
            app.assertConnected();
            List<Completion> all = app.completions();
            assertThat(all).filteredOn(done -> !done.opcode().isReceive()).isEqualTo(sent);
            assertThat(all).filteredOn(done -> done.opcode().isReceive()).isEqualTo(received);
            app.assertMemory();
        }
    }
}
