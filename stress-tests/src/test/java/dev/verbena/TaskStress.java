package dev.verbena;

import dev.verbena.stress.Outcomes;
import dev.verbena.stress.Race;
import dev.verbena.stress.SocketlessDevice;
import org.openjdk.jcstress.annotations.Actor;
import org.openjdk.jcstress.annotations.Arbiter;
import org.openjdk.jcstress.annotations.JCStressMeta;
import org.openjdk.jcstress.annotations.JCStressTest;
import org.openjdk.jcstress.annotations.State;
import org.openjdk.jcstress.infra.results.L_Result;

/** Requests for a {@link Task} against the thread of its {@link EventLoop}. */
public final class TaskStress {
    private static final long DUE = 1;

    private TaskStress() {}

    /** The worker's thread has been started, and one actor plays it. */
    abstract static class Sample {
        final Race race = new Race();
        final Device device = SocketlessDevice.open(race);
        final Worker worker = device.workers.first;
        final Task task = worker.newTask(this::onRun);
        final Runnable loop;

        /** Not volatile, since a run must see all that the requester wrote. */
        boolean requested;

        boolean served;
        long servedAtNanos;

        Sample() {
            worker.execute(() -> {});
            loop = race.takeStartedThread();
        }

        private void onRun() {
            if (requested && !served) {
                served = true;
                servedAtNanos = race.nanoTime();
            }
            // A request may come while the action runs.
            Race.delay();
        }

        /** With a later timer the idle thread parks, and does not end. */
        final void keepThread() {
            worker.newTask(() -> {}).scheduleAt(2 * DUE);
        }

        final void request() {
            requested = true;
            task.schedule();
        }
    }

    /** A request meets a run that is beginning, or a thread that is going to sleep. */
    @JCStressTest
    @JCStressMeta(Outcomes.class)
    @State
    public static class ScheduleAgainstRun extends Sample {
        public ScheduleAgainstRun() {
            keepThread();
            task.schedule();
        }

        @Actor
        public void workerThread() {
            race.act(loop::run);
        }

        @Actor
        public void requester() {
            race.act(this::request);
        }

        @Arbiter
        public void judge(L_Result result) {
            result.r1 = race.outcome(served && servedAtNanos == 0, served ? "lost wake-up" : "lost request");
        }
    }

    /** The idle thread ends. Either it sees the request, or the requester starts another. */
    @JCStressTest
    @JCStressMeta(Outcomes.class)
    @State
    public static class ScheduleAgainstThreadEnd extends Sample {
        public ScheduleAgainstThreadEnd() {
            race.timeOutAtOnce();
        }

        @Actor
        public void workerThread() {
            race.act(loop::run);
        }

        @Actor
        public void requester() {
            race.act(this::request);
        }

        @Arbiter
        public void judge(L_Result result) {
            result.r1 = race.outcome(served, "lost request");
        }
    }

    /** The same for a timer. */
    @JCStressTest
    @JCStressMeta(Outcomes.class)
    @State
    public static class TimerAgainstThreadEnd extends Sample {
        public TimerAgainstThreadEnd() {
            race.timeOutAtOnce();
        }

        @Actor
        public void workerThread() {
            race.act(loop::run);
        }

        @Actor
        public void requester() {
            race.act(() -> {
                requested = true;
                task.scheduleAt(DUE);
            });
        }

        @Arbiter
        public void judge(L_Result result) {
            result.r1 = race.outcome(served, "lost timer");
        }
    }

    /** A request either shares the run of the timer that is firing, or sets the timer anew and wakes the thread for it. */
    @JCStressTest
    @JCStressMeta(Outcomes.class)
    @State
    public static class TimerAgainstFiring extends Sample {
        public TimerAgainstFiring() {
            keepThread();
            task.scheduleAt(race.nanoTime());
        }

        @Actor
        public void workerThread() {
            race.act(loop::run);
        }

        @Actor
        public void requester() {
            race.act(() -> {
                requested = true;
                task.scheduleAt(DUE);
            });
        }

        @Arbiter
        public void judge(L_Result result) {
            result.r1 = race.outcome(served && servedAtNanos <= DUE, served ? "late timer" : "lost timer");
        }
    }
}
