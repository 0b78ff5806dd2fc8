package dev.verbena.nfs.rdma;

import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.junit.FuzzTest;
import dev.verbena.common.Counters;
import dev.verbena.nfs.Bench;
import dev.verbena.nfs.Caller;
import dev.verbena.nfs.FileHandle;
import dev.verbena.nfs.MemoryVolume;
import dev.verbena.nfs.Nobody;
import dev.verbena.nfs.Ops;
import dev.verbena.nfs.Words;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.files.FileLimits;
import dev.verbena.nfs.rpc.CallTimer;
import dev.verbena.nfs.rpc.Rpc;
import dev.verbena.nfs.rpc.RpcDispatcher;
import dev.verbena.nfs.state.Nfs4Status;
import dev.verbena.nfs.v3.MountProgram;
import dev.verbena.nfs.v3.Nfs3Program;
import dev.verbena.nfs.xdr.XdrException;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.params.provider.MethodSource;

/** Any bytes at all. A build runs the seeds and the saved findings; {@code scripts/fuzz} searches. */
class ParsersFuzzTest {
    private static final MemorySegment BUFFER = MemorySegment.ofArray(new byte[Rpc.MAX_MESSAGE]);

    @MethodSource("calls")
    @FuzzTest
    void nfsCall(byte[] input) throws IOException {
        Counters counters = new Counters();
        Export export = new Export(new MemoryVolume(), false, false, new FileLimits(16, 16), counters, () -> 0);
        XdrWriter out = new XdrWriter(BUFFER);
        if (new RpcDispatcher(List.of(new Nfs3Program(export), new MountProgram(export)), counters)
                .answer(new CallTimer(new Counters()), new Nobody(), MemorySegment.ofArray(input), out, true)) {
            Words reply = new Words(out.toBytes()).expect(new Words(Arrays.copyOf(input, 4)), 1);
            assertThat(reply.word() == 0 ? reply.skip(8).word() : 0)
                    .as("SYSTEM_ERR")
                    .isNotEqualTo(5);
        }
        assertThat(counters.snapshot()).doesNotContainKey("errors.server_fault");
    }

    static Stream<byte[]> calls() {
        FileHandle root = MemoryVolume.handle(0);
        FileHandle file = MemoryVolume.handle(1);
        Words changes = Words.of(true, 0644, true, 1, true, 1, false, 1, 2, 5, 5);
        Stream<Words> shapes = Stream.of(
                Words.of(file, 0L, 3, 2, "abc"),
                Words.of(root, "n", 0, changes),
                Words.of(root, "n", changes, "t"),
                Words.of(root, "f", root, "g"),
                Words.of(file, root, "g"),
                Words.of(file, changes, false),
                Words.of(root, 0L, 0L, 999, 999));
        return Stream.concat(
                        Stream.of(Words.call(1, 100_005, 3, 1, 0, "/f")),
                        shapes.flatMap(shape ->
                                IntStream.range(0, 22).mapToObj(number -> Words.call(1, 100_003, 3, number, 0, shape))))
                .map(Words::rest);
    }

    /** The input is what follows SEQUENCE in a compound: a count of operations, and those. */
    @MethodSource("compounds")
    @FuzzTest
    void nfsCompound(byte[] input) throws IOException {
        Bench bench = new Bench(new MemoryVolume());
        Caller caller = new Caller(bench, "alice", 1).ready();
        Words bytes = new Words(Arrays.copyOf(input, Math.max(4, input.length)));
        Words request = Words.of("", 1, 1 + (bytes.word() & 15), caller.next(), bytes);
        byte[] first = bench.call(0, request).rest();
        Words again = bench.call(0, request);
        if (Words.of(again).word() != Nfs4Status.RETRY_UNCACHED_REP.code) {
            assertThat(again.rest()).isEqualTo(first);
        }
        assertThat(bench.counters.snapshot()).doesNotContainKey("errors.v4_serverfault");
    }

    static Stream<byte[]> compounds() {
        Words opened = Words.of(Ops.ROOT, Ops.SAVEFH, Ops.lookUp("f"), Ops.openCurrent("o", Ops.BOTH, 0));
        return Bench.samples().stream()
                .flatMap(sample -> Stream.of(Words.of(3, Ops.ROOT, Ops.SAVEFH, sample), Words.of(5, opened, sample)))
                .map(Words::rest);
    }

    @MethodSource("headers")
    @FuzzTest
    void chunkLists(byte[] input) {
        RpcRdmaHeader header;
        CallReassembly call;
        try {
            XdrReader in = new XdrReader(input);
            header = RpcRdmaHeader.decode(in);
            assertThat(header.size()).isEqualTo(in.position());
            call = new CallReassembly(header, in.rest());
        } catch (XdrException refused) {
            return;
        }
        call.prepare(BUFFER);
        assertThat(call.reads)
                .hasSizeLessThanOrEqualTo(2 * RpcRdmaHeader.MAX_SEGMENTS)
                .allSatisfy(read ->
                        assertThat(read.local() + read.remote().length()).isLessThanOrEqualTo(call.length()));
    }

    static Stream<byte[]> headers() {
        return Stream.of(
                        Words.of(1, 1, 1, 0, true, 4, 9, 5, 0L, 0, true, 1, 9, 5, 0L, 0, true, 1, 9, 5, 0L, 1, 2),
                        Words.of(1, 1, 1, 1, true, 0, 9, 40, 0L, true, 8, 9, 5, -2L, 0, 0, 0))
                .map(Words::rest);
    }
}
