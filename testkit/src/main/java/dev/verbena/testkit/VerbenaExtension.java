package dev.verbena.testkit;

import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.RdmaException;
import java.io.IOException;
import java.lang.reflect.Method;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeoutException;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.InvocationInterceptor;
import org.junit.jupiter.api.extension.ParameterContext;
import org.junit.jupiter.api.extension.ParameterResolutionException;
import org.junit.jupiter.api.extension.ParameterResolver;
import org.junit.jupiter.api.extension.ReflectiveInvocationContext;
import org.junit.platform.commons.support.AnnotationSupport;
import org.opentest4j.TestAbortedException;

/** What {@link WithVerbena} does. */
final class VerbenaExtension
        implements BeforeEachCallback, ParameterResolver, InvocationInterceptor, AfterEachCallback {
    private static final ExtensionContext.Namespace NAMESPACE =
            ExtensionContext.Namespace.create(VerbenaExtension.class);

    @Override
    public void beforeEach(ExtensionContext context) throws RdmaException {
        long seed = Seeds.chosen()
                .orElse(Integer.toUnsignedLong(context.getUniqueId().hashCode()));
        context.getStore(NAMESPACE).put(Testbed.class, new Testbed(annotation(context), seed));
    }

    private static WithVerbena annotation(ExtensionContext context) {
        return AnnotationSupport.findAnnotation(context.getElement(), WithVerbena.class)
                .orElseGet(() -> annotation(context.getParent().orElseThrow()));
    }

    private static Optional<Testbed> testbed(ExtensionContext context) {
        return Optional.ofNullable(context.getStore(NAMESPACE).get(Testbed.class, Testbed.class));
    }

    @Override
    public boolean supportsParameter(ParameterContext parameter, ExtensionContext context) {
        Class<?> type = parameter.getParameter().getType();
        return type == Testbed.class || type == Pair.class;
    }

    @Override
    public Object resolveParameter(ParameterContext parameter, ExtensionContext context) {
        Testbed testbed = testbed(context)
                .orElseThrow(() -> new ParameterResolutionException(
                        "each test has devices of its own; ask for them in the test or in a @BeforeEach method"));
        Type type = parameter.getParameter().getParameterizedType();
        if (type.equals(Testbed.class)) {
            return testbed;
        }
        Type end = type instanceof ParameterizedType generic ? generic.getActualTypeArguments()[0] : Object.class;
        if (!end.equals(Connection.class) && !end.equals(QueuePairEnd.class)) {
            throw new ParameterResolutionException(
                    "ask for a Pair<Connection> or a Pair<QueuePairEnd>, not a " + type.getTypeName());
        }
        // A test and its set-up get the same pair.
        return context.getStore(NAMESPACE).getOrComputeIfAbsent(end, _ -> connect(testbed, end));
    }

    private static Pair<?> connect(Testbed testbed, Type end) {
        try {
            return end.equals(Connection.class)
                    ? testbed.connect(ConnectionOptions.defaults())
                    : testbed.connectQueuePairs(UnaryOperator.identity());
        } catch (IOException e) {
            throw new ParameterResolutionException("the pair did not connect: " + e.getMessage(), e);
        }
    }

    @Override
    public void interceptTestMethod(
            Invocation<Void> test, ReflectiveInvocationContext<Method> method, ExtensionContext context)
            throws Throwable {
        beginFaults(context);
        proceed(test, context);
    }

    /** A wait outside the simulator goes first in the report, since what the test threw afterwards follows from it. */
    private static <T> T proceed(Invocation<T> invocation, ExtensionContext context) throws Throwable {
        T result;
        try {
            result = invocation.proceed();
        } catch (Throwable thrown) {
            testbed(context).ifPresent(testbed -> testbed.throwUntoldFailure(thrown));
            explainRealTimeout(thrown, context);
            throw thrown;
        }
        testbed(context).ifPresent(testbed -> testbed.throwUntoldFailure(null));
        return result;
    }

    /** A timed wait may run out before the simulation has found it. */
    private static void explainRealTimeout(Throwable thrown, ExtensionContext context) {
        Throwable cause = thrown instanceof ExecutionException ? thrown.getCause() : thrown;
        if (cause instanceof TimeoutException
                && annotation(context).simulated()
                && Stream.of(cause.getStackTrace())
                        .limit(1)
                        .anyMatch(frame -> frame.getClassName().equals(CompletableFuture.class.getName()))) {
            thrown.addSuppressed(
                    new Hint("CompletableFuture.get timed out on the real clock, while the simulation stood"
                            + " still; wait with Testbed.until(future::isDone)"));
        }
    }

    @Override
    public void interceptBeforeEachMethod(
            Invocation<Void> setUp, ReflectiveInvocationContext<Method> method, ExtensionContext context)
            throws Throwable {
        proceed(setUp, context);
    }

    @Override
    public void interceptAfterEachMethod(
            Invocation<Void> tearDown, ReflectiveInvocationContext<Method> method, ExtensionContext context)
            throws Throwable {
        proceed(tearDown, context);
    }

    @Override
    public <T> T interceptTestFactoryMethod(
            Invocation<T> factory, ReflectiveInvocationContext<Method> method, ExtensionContext context)
            throws Throwable {
        beginFaults(context);
        return proceed(factory, context);
    }

    private static void beginFaults(ExtensionContext context) {
        String faults = annotation(context).faults();
        if (!faults.isEmpty()) {
            testbed(context).orElseThrow().setFaults(faults);
        }
    }

    @Override
    public void interceptTestTemplateMethod(
            Invocation<Void> test, ReflectiveInvocationContext<Method> method, ExtensionContext context)
            throws Throwable {
        interceptTestMethod(test, method, context);
    }

    @Override
    public void afterEach(ExtensionContext context) {
        testbed(context).ifPresent(testbed -> close(testbed, context));
    }

    private static void close(Testbed testbed, ExtensionContext context) {
        Throwable thrown = context.getExecutionException().orElse(null);
        try {
            testbed.close();
        } catch (AssertionError failure) {
            // A test that was skipped half-way owes no report.
            if (!(thrown instanceof TestAbortedException)) {
                thrown = thrown == null ? failure : thrown;
                throw failure;
            }
        } finally {
            if (thrown != null && !(thrown instanceof TestAbortedException)) {
                addSeed(thrown, testbed, context);
            }
        }
    }

    /** Some runners leave suppressed exceptions out, and others the output, so the seed goes to both. */
    private static void addSeed(Throwable failure, Testbed testbed, ExtensionContext context) {
        String hint = Seeds.replayHint(testbed.seed());
        failure.addSuppressed(new Hint(hint));
        System.err.println(context.getDisplayName() + ' ' + hint);
    }

    private static final class Hint extends Exception {
        private static final long serialVersionUID = 1;

        Hint(String hint) {
            super(hint, null, false, false);
        }
    }
}
