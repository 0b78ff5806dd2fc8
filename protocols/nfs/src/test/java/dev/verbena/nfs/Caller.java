package dev.verbena.nfs;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.nfs.state.Nfs4Status;
import java.io.IOException;
import java.util.function.LongFunction;
import java.util.stream.Stream;

/** An NFSv4.1 client with one session, which spells out its messages. */
public final class Caller {
    public final long clientId;
    public final Words session;
    public int uid = Served.SELF;
    public int sequence;

    private final Wire wire;

    public Caller(Wire wire, String owner, long verifier) throws IOException {
        this(wire, owner, verifier, id -> Ops.createSession(id, 1));
    }

    public Caller(Wire wire, String owner, long verifier, LongFunction<Words> createSession) throws IOException {
        this.wire = wire;
        clientId = bare(Ops.exchangeId(owner, verifier, 0))
                .expect(0, "tag", 1, 42, 0)
                .hyper();
        session = new Words(
                bare(createSession.apply(clientId)).expect(0, "tag", 1, 43, 0).take(16));
    }

    /** Says that it has nothing to reclaim. */
    public Caller ready() throws IOException {
        succeeds(Ops.RECLAIM_COMPLETE);
        return this;
    }

    /** Sends just these operations, and returns the whole result. */
    public Words bare(Words... operations) throws IOException {
        return wire.call(uid, Ops.compound(operations));
    }

    public Words sequence(int slot, int number, boolean cache) {
        return Words.of(53, session, number, slot, slot, cache);
    }

    public Words next() {
        return sequence(0, ++sequence, false);
    }

    /** Runs operations of which only the last has results, and returns those after this status. */
    public Words gets(Nfs4Status status, Words... operations) throws IOException {
        Words reply = send(operations);
        int code = reply.word();
        assertThat(statusOf(code)).isEqualTo(status);
        reply.expect("tag", operations.length + 1, 53, 0, session).skip(20);
        for (int index = 0; index < operations.length; index++) {
            reply.expect(Words.of(operations[index]).word(), index == operations.length - 1 ? code : 0);
        }
        return reply;
    }

    public Words succeeds(Words... operations) throws IOException {
        return gets(Nfs4Status.OK, operations);
    }

    /** Returns the stateid that the last operation gives. */
    public Words stateOf(Words... operations) throws IOException {
        return new Words(succeeds(operations).take(16));
    }

    public Words send(Words... operations) throws IOException {
        return bare(Stream.concat(Stream.of(next()), Stream.of(operations)).toArray(Words[]::new));
    }

    public static Nfs4Status statusOf(int code) {
        return Stream.of(Nfs4Status.values())
                .filter(one -> one.code == code)
                .findAny()
                .orElseThrow();
    }

    /** Carries a COMPOUND. */
    public interface Wire {
        Words call(int uid, Words arguments) throws IOException;
    }
}
