package dev.verbena.nfs;

import static dev.verbena.nfs.Ops.ANONYMOUS;
import static dev.verbena.nfs.Ops.BOTH;
import static dev.verbena.nfs.Ops.CURRENT;
import static dev.verbena.nfs.Ops.GETFH;
import static dev.verbena.nfs.Ops.READ;
import static dev.verbena.nfs.Ops.RESTOREFH;
import static dev.verbena.nfs.Ops.ROOT;
import static dev.verbena.nfs.Ops.SAVEFH;
import static dev.verbena.nfs.Ops.WRITE;
import static dev.verbena.nfs.Ops.attribute;
import static dev.verbena.nfs.Ops.bitmap;
import static dev.verbena.nfs.Ops.close;
import static dev.verbena.nfs.Ops.createSession;
import static dev.verbena.nfs.Ops.exchangeId;
import static dev.verbena.nfs.Ops.firstLock;
import static dev.verbena.nfs.Ops.getAttr;
import static dev.verbena.nfs.Ops.lock;
import static dev.verbena.nfs.Ops.lookUp;
import static dev.verbena.nfs.Ops.open;
import static dev.verbena.nfs.Ops.openCurrent;
import static dev.verbena.nfs.Ops.putFh;
import static dev.verbena.nfs.Ops.read;
import static dev.verbena.nfs.Ops.reclaim;
import static dev.verbena.nfs.Ops.testLock;
import static dev.verbena.nfs.Ops.unlock;
import static dev.verbena.nfs.Ops.write;

import dev.verbena.common.Counters;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.files.FileLimits;
import dev.verbena.nfs.rpc.CallTimer;
import dev.verbena.nfs.rpc.Rpc;
import dev.verbena.nfs.rpc.RpcDispatcher;
import dev.verbena.nfs.state.ClientTable;
import dev.verbena.nfs.v4.Nfs4Program;
import dev.verbena.nfs.xdr.XdrWriter;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.List;

/** The NFSv4.1 program on a volume in memory, with no transport. */
public final class Bench implements Caller.Wire {
    private static final MemorySegment BUFFER = MemorySegment.ofArray(new byte[Rpc.MAX_MESSAGE]);

    public final Counters counters = new Counters();
    private final Nobody peer = new Nobody();
    private final RpcDispatcher dispatcher;

    public Bench(Volume volume) {
        ClientTable clients = new ClientTable(null, Duration.ofSeconds(90), Duration.ZERO, counters, () -> 0);
        dispatcher = new RpcDispatcher(
                List.of(new Nfs4Program(
                        new Export(volume, false, false, new FileLimits(16, 16), counters, () -> 0), clients)),
                counters);
    }

    @Override
    public Words call(int uid, Words arguments) {
        XdrWriter out = new XdrWriter(BUFFER);
        dispatcher.answer(
                new CallTimer(dispatcher.counters()),
                peer,
                MemorySegment.ofArray(
                        Words.call(1, 100_003, 4, 1, uid, arguments).rest()),
                out,
                true);
        return new Words(out.toBytes()).results(1);
    }

    /** Returns each operation that is implemented, with arguments that work on the root or on "f". */
    public static List<Words> samples() {
        Words mode = attribute(33, 0644);
        return List.of(
                Words.of(3, 63),
                close(CURRENT),
                Words.of(5, 0L, 0),
                Words.of(6, 2, "d", mode),
                Words.of(6, 5, "t", "s", mode),
                getAttr(0, 1, 3, 19, 21, 36, 75),
                GETFH,
                Words.of(11, "g"),
                firstLock(WRITE, false, 0, 9, CURRENT, "a"),
                lock(READ, 2, 2, CURRENT),
                testLock(READ, 0, 1),
                unlock(1, 1, CURRENT),
                lookUp("f"),
                lookUp("l"),
                Words.of(16),
                Words.of(17, mode),
                openCurrent("o", BOTH, WRITE),
                reclaim("o", READ, 0),
                open("o", BOTH, 0, true, 0, attribute(4, 0L), 0, "f"),
                open("o", BOTH, 0, true, 3, 1L, mode, 0, "n"),
                Words.of(21, CURRENT, 0, READ, 0),
                putFh(MemoryVolume.handle(1)),
                Words.of(23),
                ROOT,
                read(ANONYMOUS, 0, 99),
                read(CURRENT, 0, 99),
                Words.of(26, 0L, 0L, 0, 999, bitmap(1, 11)),
                Words.of(26, 0L, 0L, 0, 999, bitmap(1)),
                Words.of(27),
                Words.of(28, "l"),
                Words.of(29, "f", "h"),
                RESTOREFH,
                SAVEFH,
                Words.of(33, "f"),
                Words.of(34, ANONYMOUS, attribute(4, 1L)),
                Words.of(37, mode),
                write(ANONYMOUS, 0, 2, "abc"),
                Words.of(40, 1, 1, 0),
                Words.of(41, 1L, 1L, 1, false),
                exchangeId("bob", 1, 0),
                createSession(1, 1),
                Words.of(44, 1L, 1L),
                Words.of(45, CURRENT),
                Words.of(52, 1),
                Words.of(55, 1, CURRENT),
                Words.of(57, 1L),
                Words.of(58, true));
    }
}
