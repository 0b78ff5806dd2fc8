package dev.verbena.nfs;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/** Stands between a server and its volume, to record calls, hold them up or fail them. */
public final class Spy {
    /** Such as {@code write} and {@code sync}, as each call returns. */
    public final Queue<String> calls = new ConcurrentLinkedQueue<>();

    public final Set<String> threads = ConcurrentHashMap.newKeySet();
    private final Map<String, Step> steps = new ConcurrentHashMap<>();

    /** Runs a step before the next call of a method. */
    public void beforeNext(String method, Step step) {
        steps.put(method, step);
    }

    public void failNext(String method, IOException failure) {
        beforeNext(method, () -> {
            throw failure;
        });
    }

    /** Holds the next call of a method until the gate is opened. */
    public Gate holdNext(String method) {
        return holdNext(method, null);
    }

    /** Holds it, and then fails it unless the failure is null. */
    public Gate holdNext(String method, IOException failure) {
        Gate gate = new Gate(new CountDownLatch(1), new CountDownLatch(1));
        beforeNext(method, () -> {
            gate.reached.countDown();
            assertThat(gate.opened.await(60, TimeUnit.SECONDS)).isTrue();
            if (failure != null) {
                throw failure;
            }
        });
        return gate;
    }

    public List<String> callsAmong(String... methods) {
        return calls.stream().filter(List.of(methods)::contains).toList();
    }

    <T> T wrap(Class<T> type, T real) {
        return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, new Handler(real)));
    }

    public interface Step {
        void run() throws Exception;
    }

    public record Gate(CountDownLatch reached, CountDownLatch opened) {
        public void awaitCall() throws InterruptedException {
            assertThat(reached.await(60, TimeUnit.SECONDS)).isTrue();
        }

        public void open() {
            opened.countDown();
        }
    }

    private final class Handler implements InvocationHandler {
        private final Object real;

        Handler(Object real) {
            this.real = real;
        }

        @Override
        public Object invoke(Object proxy, Method method, Object[] arguments) throws Throwable {
            Step step = steps.remove(method.getName());
            if (step != null) {
                step.run();
            }
            threads.add(Thread.currentThread().getName());
            Object[] unwrapped = arguments == null
                    ? null
                    : Arrays.stream(arguments)
                            .map(one -> one instanceof Node ? ((Handler) Proxy.getInvocationHandler(one)).real : one)
                            .toArray();
            try {
                Object result = method.invoke(real, unwrapped);
                calls.add(method.getName());
                return result instanceof Node node ? wrap(Node.class, node) : result;
            } catch (InvocationTargetException e) {
                throw e.getCause();
            }
        }
    }
}
