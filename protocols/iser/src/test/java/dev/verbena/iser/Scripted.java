package dev.verbena.iser;

import static java.util.Objects.requireNonNull;

import dev.verbena.common.Closer;
import dev.verbena.iser.ScriptedTarget.Request;
import dev.verbena.testkit.Testbed;
import dev.verbena.testkit.WithVerbena;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;

/** The base of tests of the initiator against a {@link ScriptedTarget}. */
@WithVerbena(simulated = false, provider = "iwarp")
abstract class Scripted {
    static final IserClientOptions TCP = IserClientOptions.defaults().overTcp();

    final Closer closer = new Closer();
    Testbed testbed;
    ScriptedTarget target;

    @BeforeEach
    final void serve(Testbed given) throws IOException {
        testbed = given;
        target = closer.add(new ScriptedTarget());
    }

    @AfterEach
    final void closeAll() {
        closer.close();
    }

    final IserClient logIn(IserClientOptions options) throws IOException {
        return closer.add(IserClient.logIn(testbed.client(), target.address(), Served.NAME, options));
    }

    final RemoteDisk open() throws IOException {
        return logIn(TCP).disk(0);
    }

    static MemorySegment blocks(int count, int value) {
        return MemorySegment.ofArray(new byte[count * 512]).fill((byte) value);
    }

    static Request next(BlockingQueue<Request> held) throws InterruptedException {
        return requireNonNull(held.poll(60, TimeUnit.SECONDS), "the request has not come");
    }

    /** Returns once the target has every command that the client has sent. It reads the last block. */
    static void roundTrip(RemoteDisk disk) throws IOException {
        disk.read(disk.size() - 512, blocks(1, 0));
    }

    static FutureTask<Void> inBackground(MemoryDisk.Step step) {
        FutureTask<Void> task = task(step);
        Thread.startVirtualThread(task);
        return task;
    }

    static FutureTask<Void> task(MemoryDisk.Step step) {
        return new FutureTask<>(() -> {
            step.run();
            return null;
        });
    }
}
