package dev.verbena.soft;

import dev.verbena.spi.CompletionQueueDriver;
import dev.verbena.spi.WorkRequest;
import java.lang.reflect.Proxy;

/** Completes a request without a queue pair. */
public final class Completions {
    private static final WorkRequest REQUEST = (WorkRequest) Proxy.newProxyInstance(
            WorkRequest.class.getClassLoader(), new Class<?>[] {WorkRequest.class}, (_, method, _) -> {
                throw new UnsupportedOperationException(method.getName());
            });

    private Completions() {}

    /** Adds a completion that can be waited for, but not polled. It takes no lock, since there is no other producer. */
    public static void add(CompletionQueueDriver queue) {
        ((SoftCompletionQueue) queue).add(REQUEST, false);
    }
}
