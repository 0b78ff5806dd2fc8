package dev.verbena.nfs;

import static dev.verbena.nfs.Ops.BOTH;
import static dev.verbena.nfs.Ops.ROOT;
import static dev.verbena.nfs.Ops.SAVEFH;
import static dev.verbena.nfs.Ops.lookUp;
import static dev.verbena.nfs.Ops.openCurrent;
import static dev.verbena.nfs.state.Nfs4Status.BADXDR;
import static dev.verbena.nfs.state.Nfs4Status.DELAY;
import static dev.verbena.nfs.state.Nfs4Status.OK;
import static dev.verbena.nfs.state.Nfs4Status.SERVERFAULT;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.nfs.state.Nfs4Status;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvFileSource;

/** Whatever the file, the arguments and the volume's failure, an operation answers from its row of RFC 8881, 15.2. */
class ErrorTableTest {
    private static final Set<Nfs4Status> IN_NEARLY_ALL = EnumSet.of(OK, BADXDR, DELAY, SERVERFAULT);
    private static final List<String> METHODS = List.of(
            "root",
            "open",
            "space",
            "attributes",
            "lookUp",
            "parent",
            "list",
            "read",
            "readLink",
            "write",
            "flush",
            "change",
            "create",
            "link",
            "remove",
            "rename");

    @ParameterizedTest
    @CsvFileSource(resources = "errors.csv")
    void anOperationKeepsToItsRow(int number, String name, String row) throws IOException {
        Set<String> allowed = Set.of(row.split(" "));
        List<Words> samples = Bench.samples().stream()
                .filter(sample -> Words.of(sample).word() == number)
                .toList();
        assertThat(samples).isNotEmpty();
        Set<Nfs4Status> seen = EnumSet.noneOf(Nfs4Status.class);
        for (Words sample : samples) {
            List<List<Words>> places = List.of(
                    List.of(),
                    List.of(ROOT, SAVEFH),
                    List.of(ROOT, lookUp("l"), SAVEFH),
                    List.of(ROOT, lookUp("f"), SAVEFH, ROOT),
                    List.of(ROOT, lookUp("f"), openCurrent("o", BOTH, 0)));
            for (List<Words> place : places) {
                seen.add(run(new Spy(), place, sample));
                for (int word = 1; word < sample.length() / 4; word++) {
                    for (int value : new int[] {0, 7, -1}) {
                        seen.add(run(
                                new Spy(),
                                place,
                                new Words(ByteBuffer.wrap(sample.rest())
                                        .putInt(4 * word, value)
                                        .array())));
                    }
                }
                failEachCall(place, sample, seen);
            }
        }
        assertThat(seen)
                .as(name)
                .filteredOn(status -> !IN_NEARLY_ALL.contains(status))
                .allMatch(status -> allowed.contains(status.name()));
    }

    private static void failEachCall(List<Words> place, Words sample, Set<Nfs4Status> seen) throws IOException {
        Spy plain = new Spy();
        run(plain, place, sample);
        for (String method : METHODS.stream().filter(plain.calls::contains).toList()) {
            for (NfsStatus failure : NfsStatus.values()) {
                Spy spy = new Spy();
                spy.failNext(method, new NfsException(failure));
                seen.add(run(spy, place, sample));
            }
        }
    }

    /** Returns OK if it failed before it came to the operation. */
    private static Nfs4Status run(Spy spy, List<Words> place, Words operation) throws IOException {
        Bench bench = new Bench(spy.wrap(Volume.class, new MemoryVolume()));
        Words reply = new Caller(bench, "alice", 1)
                .ready()
                .send(Stream.concat(place.stream(), Stream.of(operation)).toArray(Words[]::new));
        Nfs4Status status = Caller.statusOf(reply.word());
        return reply.expect("tag").word() == place.size() + 2 ? status : OK;
    }
}
