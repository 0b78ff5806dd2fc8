package dev.verbena.soft;

import dev.verbena.spi.CompletionQueueDriver;
import dev.verbena.spi.WorkRequest;
import dev.verbena.stress.Outcomes;
import dev.verbena.stress.Race;
import dev.verbena.stress.SocketlessDevice;
import java.lang.reflect.Proxy;
import java.util.List;
import org.openjdk.jcstress.annotations.Actor;
import org.openjdk.jcstress.annotations.Arbiter;
import org.openjdk.jcstress.annotations.JCStressMeta;
import org.openjdk.jcstress.annotations.JCStressTest;
import org.openjdk.jcstress.annotations.State;
import org.openjdk.jcstress.infra.results.L_Result;

/** The consumer of a full {@link SoftCompletionQueue}, against a producer that makes room by dropping abandoned completions. */
public final class HeadLockStress {
    private static final SoftWorker WORKER = SocketlessDevice.newWorker(new Race());
    private static final WorkRequest ABANDONED = request("-", true);
    private static final List<WorkRequest> FULL =
            List.of(request("a", false), request("b", false), ABANDONED, request("c", false));
    private static final WorkRequest LAST = request("d", false);

    private HeadLockStress() {}

    private static WorkRequest request(String name, boolean isAbandoned) {
        return (WorkRequest) Proxy.newProxyInstance(
                WorkRequest.class.getClassLoader(),
                new Class<?>[] {WorkRequest.class},
                (_, method, _) -> switch (method.getName()) {
                    case "isAbandoned" -> isAbandoned;
                    case "toString" -> name;
                    default -> throw new UnsupportedOperationException(method.getName());
                });
    }

    /** Each completion that is not abandoned comes out once, and in order. */
    @JCStressTest
    @JCStressMeta(Outcomes.class)
    @State
    public static class NextAgainstDrop {
        private final Race race = new Race();
        private final SoftCompletionQueue queue = new SoftCompletionQueue(WORKER, FULL.size(), new NoOverrun());
        private final StringBuilder taken = new StringBuilder();

        public NextAgainstDrop() {
            FULL.forEach(request -> queue.add(request, false));
        }

        @Actor
        public void consumer() {
            race.act(() -> taken.append(queue.next()).append(queue.next()));
        }

        @Actor
        public void producer() {
            race.act(() -> queue.add(LAST, false));
        }

        @Arbiter
        public void judge(L_Result result) {
            while (queue.hasCompletions()) {
                taken.append(queue.next());
            }
            boolean dropped = "abcd".contentEquals(taken);
            result.r1 = race.outcome(dropped || "ab-cd".contentEquals(taken), "took " + taken)
                    + (dropped ? ", dropped" : "");
        }
    }

    private static final class NoOverrun implements CompletionQueueDriver.Events {
        @Override
        public void onCompletion() {}

        @Override
        public void onOverrun() {
            throw new AssertionError("overrun");
        }
    }
}
