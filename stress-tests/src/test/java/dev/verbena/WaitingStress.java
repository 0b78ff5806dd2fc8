package dev.verbena;

import dev.verbena.spi.CompletionQueueDriver;
import dev.verbena.spi.WorkerDriver;
import dev.verbena.stress.Outcomes;
import dev.verbena.stress.Race;
import java.lang.reflect.Field;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import org.openjdk.jcstress.annotations.Actor;
import org.openjdk.jcstress.annotations.Arbiter;
import org.openjdk.jcstress.annotations.JCStressMeta;
import org.openjdk.jcstress.annotations.JCStressTest;
import org.openjdk.jcstress.annotations.State;
import org.openjdk.jcstress.infra.results.L_Result;

/** Parking and waking in {@link WaitQueue}, and the change of poller in {@link WaitStrategy}. */
public final class WaitingStress {
    private static final long DEADLINE = 1;

    private WaitingStress() {}

    /** A worker's waiting, on a provider in which each poll brings one message for each of two queues. */
    abstract static class Sample implements WorkerDriver {
        final Race race = new Race();
        final WaitQueue queue = new WaitQueue();
        final WaitQueue otherQueue = new WaitQueue();
        final AtomicInteger messages = new AtomicInteger();

        /** It needs no sweeper, since timed parks are not costly here. */
        final WaitStrategy waiting = new WaitStrategy(this, race, _ -> null);

        private final AtomicInteger pollers = new AtomicInteger();
        private final AtomicInteger batches = new AtomicInteger();
        private volatile boolean hadTwoPollers;

        final void await(BooleanSupplier condition) throws RdmaException {
            queue.await(waiting, condition, DEADLINE, false);
        }

        @Override
        public final int progress() {
            if (pollers.incrementAndGet() > 1) {
                hadTwoPollers = true;
            }
            deliver();
            pollers.getAndDecrement();
            return 1;
        }

        private void deliver() {
            messages.getAndIncrement();
            queue.wakeAll();
            otherQueue.wakeAll();
        }

        /** The provider's own thread takes over for a sleeper. */
        @Override
        public final void beginSleep(boolean isPolled) {
            race.whileParked(this::deliver);
        }

        @Override
        public final void beginBatch() {
            batches.getAndIncrement();
        }

        @Override
        public final void endBatch() {
            batches.getAndDecrement();
        }

        @Override
        public final CompletionQueueDriver createCompletionQueue(int depth, CompletionQueueDriver.Events events) {
            throw new UnsupportedOperationException("completion queues");
        }

        final String outcome() {
            if (hadTwoPollers) {
                return "two pollers at once";
            }
            if (batches.get() != 0) {
                return "a batch has not ended";
            }
            // Either would keep every later waiter from polling, or a poller from giving way.
            if (((AtomicInteger) field("runnable")).get() != 0 || ((AtomicBoolean) field("hasPoller")).get()) {
                return "a thread still counts as woken or as the poller";
            }
            return race.outcome(race.nanoTime() == 0, "lost wake-up");
        }

        private Object field(String name) {
            try {
                Field field = WaitStrategy.class.getDeclaredField(name);
                field.setAccessible(true);
                return field.get(waiting);
            } catch (ReflectiveOperationException e) {
                throw new LinkageError(name, e);
            }
        }
    }

    /** A thread begins to wait while another makes its condition hold. */
    @JCStressTest
    @JCStressMeta(Outcomes.class)
    @State
    public static class OneWaiter extends Sample {
        private volatile boolean ready;

        @Actor
        public void waiter() {
            race.act(() -> await(() -> ready));
        }

        @Actor
        public void waker() {
            race.act(() -> {
                ready = true;
                queue.wakeAll();
            });
        }

        @Arbiter
        public void judge(L_Result result) {
            result.r1 = outcome();
        }
    }

    /** Only the oldest waiter is woken, and must pass that on. The waker is a third thread. */
    @JCStressTest
    @JCStressMeta(Outcomes.class)
    @State
    public static class SameCondition extends Sample {
        private volatile boolean ready;

        @SuppressWarnings("UnnecessaryLambda") // Both must wait with the same object.
        private final BooleanSupplier condition = () -> ready;

        public SameCondition() {
            race.whileParked(() -> {
                ready = true;
                queue.wakeAll();
            });
        }

        @Actor
        public void first() {
            race.act(() -> await(condition));
        }

        @Actor
        public void second() {
            race.act(() -> await(condition));
        }

        @Arbiter
        public void judge(L_Result result) {
            result.r1 = outcome();
        }
    }

    /** One waiter stays asleep, and must not hold up the other, whichever is older. The first waker is a third thread. */
    @JCStressTest
    @JCStressMeta(Outcomes.class)
    @State
    public static class MixedConditions extends Sample {
        private volatile boolean earlyReady;
        private volatile boolean lateReady;

        public MixedConditions() {
            race.whileParked(() -> {
                earlyReady = true;
                queue.wakeAll();
            });
        }

        @Actor
        public void late() {
            race.act(() -> await(() -> lateReady));
        }

        @Actor
        public void early() {
            race.act(() -> {
                await(() -> earlyReady);
                lateReady = true;
                queue.wakeAll();
            });
        }

        @Arbiter
        public void judge(L_Result result) {
            result.r1 = outcome();
        }
    }

    /** Two threads each wait for several messages. They take turns to poll, and the poller wakes the other. */
    @JCStressTest
    @JCStressMeta(Outcomes.class)
    @State
    public static class ChangeOfPoller extends Sample {
        private static final int MESSAGES = 3;

        private void receive(WaitQueue own) throws RdmaException {
            for (int count = 0; count < MESSAGES; count++) {
                int seen = messages.get();
                BooleanSupplier ready = () -> messages.get() > seen;
                own.pollAndAwait(waiting, ready, ready, DEADLINE);
            }
        }

        @Actor
        public void first() {
            race.act(() -> receive(queue));
        }

        @Actor
        public void second() {
            race.act(() -> receive(otherQueue));
        }

        @Arbiter
        public void judge(L_Result result) {
            result.r1 = outcome();
        }
    }
}
