package dev.verbena;

import dev.verbena.soft.LockedTask;
import dev.verbena.soft.SoftWorker;
import dev.verbena.stress.Outcomes;
import dev.verbena.stress.Race;
import dev.verbena.stress.SocketlessDevice;
import java.util.concurrent.atomic.AtomicInteger;
import org.openjdk.jcstress.annotations.Actor;
import org.openjdk.jcstress.annotations.Arbiter;
import org.openjdk.jcstress.annotations.JCStressMeta;
import org.openjdk.jcstress.annotations.JCStressTest;
import org.openjdk.jcstress.annotations.State;
import org.openjdk.jcstress.infra.results.L_Result;

/** {@link SoftWorker#submit} against the holder of the lock. No background thread runs here, so a doorbell that both leave stays unrun. */
public final class DoorbellStress {

    private DoorbellStress() {}

    abstract static class Sample {
        final Race race = new Race();
        final SoftWorker worker = (SoftWorker) SocketlessDevice.open(race).workers.first.driver;
        final AtomicInteger published = new AtomicInteger();
        final LockedTask doorbell = new LockedTask(this::transmit);

        /** Guarded by the worker's lock. */
        private int transmitted;

        private void transmit() {
            transmitted = published.get();
            // A post may come while the action runs.
            Race.delay();
        }

        final void post() {
            published.getAndIncrement();
            worker.submit(doorbell);
        }

        final String outcome() {
            return race.outcome(transmitted == published.get(), "lost doorbell");
        }
    }

    /** Either the poster gets the lock, or its holder sees the doorbell after unlocking. */
    @JCStressTest
    @JCStressMeta(Outcomes.class)
    @State
    public static class SubmitAgainstUnlock extends Sample {
        @Actor
        public void poster() {
            race.act(this::post);
        }

        @Actor
        public void holder() {
            race.act(() -> {
                worker.lock();
                worker.unlock();
            });
        }

        @Arbiter
        public void judge(L_Result result) {
            result.r1 = outcome();
        }
    }

    /** A doorbell that is queued or running already must still cover the later post. */
    @JCStressTest
    @JCStressMeta(Outcomes.class)
    @State
    public static class SubmitAgainstRun extends Sample {
        @Actor
        public void first() {
            race.act(this::post);
        }

        @Actor
        public void second() {
            race.act(this::post);
        }

        @Arbiter
        public void judge(L_Result result) {
            result.r1 = outcome();
        }
    }
}
