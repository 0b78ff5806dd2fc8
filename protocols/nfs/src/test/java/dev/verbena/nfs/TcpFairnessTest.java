package dev.verbena.nfs;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.common.AllowList;
import dev.verbena.common.Closer;
import dev.verbena.common.Counters;
import dev.verbena.nfs.rpc.RpcCall;
import dev.verbena.nfs.rpc.RpcDispatcher;
import dev.verbena.nfs.rpc.RpcProgram;
import dev.verbena.nfs.rpc.RpcServer;
import dev.verbena.nfs.tcp.TcpRpcListener;
import dev.verbena.testkit.Testbed;
import dev.verbena.testkit.WithVerbena;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

/** Calls that need no disk thread never use up a connection's quota, so only the listener's turns keep it from the others. */
@WithVerbena(simulated = false, provider = "iwarp")
class TcpFairnessTest {
    private static final int PROGRAM = 7;
    private static final int BUSY = 0;
    private static final int QUIET = 1;
    private static final int CALLS = 4000;
    private static final int CALLS_PER_TURN = 32;

    /** How many busy calls have run since the quiet one was sent. */
    private final AtomicInteger overtaking = new AtomicInteger();

    private final AtomicInteger mostOvertaking = new AtomicInteger();
    private volatile RawTcp quiet;

    @Test
    void aConnectionThatStaysBusyGetsNoMoreTurnsThanAtFirst(Testbed testbed) throws IOException {
        try (Closer owned = new Closer()) {
            Counters counters = new Counters();
            RpcServer server = owned.add(new RpcServer(
                    owned.add(testbed.server().createProtectionDomain()),
                    new RpcDispatcher(List.of(new Immediate()), counters),
                    AllowList.THIS_MACHINE,
                    false,
                    2));
            InetSocketAddress address = owned.add(new TcpRpcListener(server, _ -> {}))
                    .listen(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
            quiet = owned.add(new RawTcp(address));
            quiet.call(PROGRAM, 1, QUIET, 0);
            RawTcp busy = owned.add(new RawTcp(address));

            Words call = Words.call(1, PROGRAM, 1, BUSY, 0);
            busy.write(Words.of(Collections.nCopies(CALLS, Words.of(0x8000_0000 | call.length(), call))));
            for (int reply = 0; reply < CALLS; reply++) {
                busy.receive().results(1);
            }

            // In each round, a connection has one turn for its socket and one for a wake-up.
            assertThat(mostOvertaking.get()).isBetween(1, 2 * 2 * CALLS_PER_TURN);
        }
    }

    /** Answers on the listener's thread, and keeps one quiet call waiting. */
    private final class Immediate extends RpcProgram {
        Immediate() {
            super(PROGRAM, 1, 2);
        }

        @Override
        public void serve(RpcCall call) {}

        @Override
        public boolean tryServe(RpcCall call) {
            if (call.procedure() == QUIET) {
                mostOvertaking.accumulateAndGet(overtaking.getAndSet(0), Math::max);
            } else if (overtaking.getAndIncrement() == 0) {
                try {
                    quiet.send(Words.call(2, PROGRAM, 1, QUIET, 0));
                } catch (IOException e) {
                    throw new UncheckedIOException(e);
                }
            }
            return true;
        }
    }
}
