package dev.verbena.nfs.state;

import static dev.verbena.nfs.Ops.ANONYMOUS;
import static dev.verbena.nfs.Ops.ROOT;
import static dev.verbena.nfs.Ops.createSession;
import static dev.verbena.nfs.Ops.putFh;
import static dev.verbena.nfs.Ops.read;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.nfs.Bench;
import dev.verbena.nfs.Caller;
import dev.verbena.nfs.MemoryVolume;
import dev.verbena.nfs.Nobody;
import dev.verbena.nfs.Words;
import java.io.IOException;
import java.lang.ref.WeakReference;
import java.util.Collections;
import org.junit.jupiter.api.Test;

/** What sessions get, however much they ask for. */
class SessionLimitsTest {
    private static final Words GREEDY = Words.of(0, 1 << 30, 1 << 30, 1 << 30, 1000, 1000, 0);
    private static final Words FILE = putFh(MemoryVolume.handle(1));

    /** The reply to a READ of so many bytes has 2 KiB. */
    private static final int FILLS_THE_CACHE = 1940;

    private final Bench bench = new Bench(new MemoryVolume());

    SessionLimitsTest() throws IOException {}

    private Caller caller(String owner) throws IOException {
        return new Caller(bench, owner, 1, id -> createSession(id, 1, GREEDY));
    }

    private static Nfs4Status statusOf(Words reply) {
        return Caller.statusOf(reply.word());
    }

    @Test
    void aSessionDoesNotKeepItsEndedConnectionInMemory() {
        Session session = new Session(new Session.Id(1, 1), null, ChannelAttributes.LARGEST);
        Nobody open = new Nobody();
        Nobody ended = new Nobody();
        session.bind(open);
        session.bind(ended);
        WeakReference<Nobody> watched = new WeakReference<>(ended);

        ended = null;
        System.gc();

        assertThat(watched.get()).isNull();
        assertThat(session.isBoundTo(open)).isTrue();
    }

    @Test
    void aCompoundHasThirtyTwoOperations() throws IOException {
        Caller caller = caller("alice");

        assertThat(statusOf(caller.send(Collections.nCopies(32, ROOT).toArray(Words[]::new))))
                .isEqualTo(Nfs4Status.TOO_MANY_OPS);

        caller.sequence--;
        caller.succeeds(Collections.nCopies(31, ROOT).toArray(Words[]::new));
    }

    @Test
    void aCachedReplyHasTwoKibibytes() throws IOException {
        Caller caller = caller("alice");
        Words[] fits = {caller.sequence(1, 1, true), FILE, read(ANONYMOUS, 0, FILLS_THE_CACHE)};

        assertThat(statusOf(caller.bare(caller.sequence(0, 1, true), FILE, read(ANONYMOUS, 0, FILLS_THE_CACHE + 1))))
                .isEqualTo(Nfs4Status.REP_TOO_BIG_TO_CACHE);

        Words reply = caller.bare(fits);
        assertThat(reply.length()).as("without the RPC header").isEqualTo(2048 - 24);
        caller.bare(fits).expectOnly(reply);
    }

    @Test
    void onceAllSlotsHoldAReplyASessionGetsOne() throws IOException {
        Words read = read(ANONYMOUS, 0, FILLS_THE_CACHE);
        Caller first = caller("first");
        for (int client = 0; client < 1024; client++) {
            Caller caller = client == 0 ? first : caller("client " + client);
            for (int slot = 0; slot < 32; slot++) {
                assertThat(caller.bare(caller.sequence(slot, 1, true), FILE, read)
                                .word())
                        .isZero();
            }
        }

        Caller late = caller("late");
        assertThat(statusOf(late.bare(late.sequence(1, 1, false)))).isEqualTo(Nfs4Status.BADSLOT);
        late.succeeds(ROOT);

        first.bare(Words.of(44, first.session)).expect(0);
        Caller lucky = caller("lucky");
        assertThat(statusOf(lucky.bare(lucky.sequence(30, 1, false)))).isEqualTo(Nfs4Status.OK);
    }
}
