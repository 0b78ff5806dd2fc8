package dev.verbena;

import dev.verbena.stress.Outcomes;
import dev.verbena.stress.Race;
import dev.verbena.stress.SocketlessDevice;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicInteger;
import org.openjdk.jcstress.annotations.Actor;
import org.openjdk.jcstress.annotations.Arbiter;
import org.openjdk.jcstress.annotations.JCStressMeta;
import org.openjdk.jcstress.annotations.JCStressTest;
import org.openjdk.jcstress.annotations.State;
import org.openjdk.jcstress.infra.results.L_Result;

/** Requests to a {@link Worker} while it stops. Its thread has not been started yet. */
public final class ClosingStress {
    private static final long DEADLINE = 1;

    private ClosingStress() {}

    abstract static class Sample {
        final Race race = new Race();
        final Device device = SocketlessDevice.open(race);
        final Worker worker = device.workers.first;
        final AtomicInteger runs = new AtomicInteger();
        boolean accepted;

        /** What was accepted runs once and nothing else does, and the closer needs no timeout to see the thread end. */
        final String outcome() {
            if (race.nanoTime() != 0) {
                return "lost wake-up";
            }
            return race.outcome(
                    runs.get() == (accepted ? 1 : 0), (accepted ? "accepted, " : "refused, ") + runs + " runs");
        }
    }

    /** The loop either takes a task or refuses it. */
    @JCStressTest
    @JCStressMeta(Outcomes.class)
    @State
    public static class ScheduleAgainstStop extends Sample {
        private final Task task = worker.newTask(runs::getAndIncrement);

        @Actor
        public void requester() {
            race.act(() -> accepted = worker.loop.enqueue(task));
        }

        @Actor
        public void closer() {
            race.act(() -> {
                worker.loop.stop();
                worker.loop.awaitEnd(DEADLINE);
            });
        }

        @Arbiter
        public void judge(L_Result result) {
            result.r1 = outcome();
        }
    }

    /** An action either runs before the close returns, or is rejected. */
    @JCStressTest
    @JCStressMeta(Outcomes.class)
    @State
    public static class ExecuteAgainstClose extends Sample {
        private volatile boolean hasClosed;
        private volatile boolean ranLate;

        private void action() {
            runs.getAndIncrement();
            ranLate = hasClosed;
        }

        private void execute() {
            try {
                worker.execute(this::action);
                accepted = true;
            } catch (RejectedExecutionException closed) {
                accepted = false;
            }
        }

        @Actor
        public void requester() {
            race.act(this::execute);
        }

        @Actor
        public void closer() {
            race.act(() -> {
                device.close();
                hasClosed = true;
            });
        }

        @Arbiter
        public void judge(L_Result result) {
            result.r1 = ranLate ? "ran after the close" : outcome();
        }
    }
}
