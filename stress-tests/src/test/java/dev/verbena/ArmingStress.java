package dev.verbena;

import dev.verbena.soft.Completions;
import dev.verbena.stress.Outcomes;
import dev.verbena.stress.Race;
import dev.verbena.stress.SocketlessDevice;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;
import org.openjdk.jcstress.annotations.Actor;
import org.openjdk.jcstress.annotations.Arbiter;
import org.openjdk.jcstress.annotations.JCStressMeta;
import org.openjdk.jcstress.annotations.JCStressTest;
import org.openjdk.jcstress.annotations.State;
import org.openjdk.jcstress.infra.results.L_Result;

/** Arming a software {@link CompletionQueue} while a completion is added. */
public final class ArmingStress {
    private static final Duration TIMEOUT = Duration.ofMinutes(1);

    private ArmingStress() {}

    abstract static class Sample {
        final Race race = new Race();
        final Device device = SocketlessDevice.open(race);
        final CompletionQueue completions;

        Sample() {
            try {
                completions = device.createCompletionQueue(4);
            } catch (RdmaException e) {
                throw new UncheckedIOException(e);
            }
        }

        final void complete() {
            Completions.add(completions.driver);
        }
    }

    /** A waiter needs no timeout to see the completion. */
    @JCStressTest
    @JCStressMeta(Outcomes.class)
    @State
    public static class Await extends Sample {
        private boolean sawCompletion;

        @Actor
        public void waiter() {
            race.act(() -> sawCompletion = completions.await(TIMEOUT));
        }

        @Actor
        public void provider() {
            race.act(this::complete);
        }

        @Arbiter
        public void judge(L_Result result) {
            result.r1 = race.outcome(sawCompletion && race.nanoTime() == 0, "lost wake-up");
        }
    }

    /** One request gives one run, and leaves the queue uncounted as armed. */
    @JCStressTest
    @JCStressMeta(Outcomes.class)
    @State
    public static class RequestTask extends Sample {
        private final AtomicInteger runs = new AtomicInteger();
        private final Task task = completions.worker().newTask(runs::getAndIncrement);

        @Actor
        public void requester() {
            race.act(() -> completions.requestTask(task));
        }

        @Actor
        public void provider() {
            race.act(this::complete);
        }

        @Arbiter
        public void judge(L_Result result) {
            int armed = completions.worker().loop.armedQueues.get();
            result.r1 = race.outcome(runs.get() == 1 && armed == 0, runs + " runs, and " + armed + " armed");
        }
    }

    /** One request gives one event. */
    @JCStressTest
    @JCStressMeta(Outcomes.class)
    @State
    public static class RequestEvent extends Sample {
        private final EventQueue events = device.createEventQueue();

        @Actor
        public void requester() {
            race.act(() -> completions.requestEvent(events));
        }

        @Actor
        public void provider() {
            race.act(this::complete);
        }

        @Arbiter
        public void judge(L_Result result) {
            int count = events.poll(_ -> {}, 2);
            result.r1 = race.outcome(count == 1, count + " events");
        }
    }
}
