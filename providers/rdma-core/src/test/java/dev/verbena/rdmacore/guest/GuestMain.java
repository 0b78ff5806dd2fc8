package dev.verbena.rdmacore.guest;

import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.platform.engine.FilterResult;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.PostDiscoveryFilter;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/** Runs this package's tests whose class and method match a regular expression, in one JVM, and prints a line for each. Further arguments name more classes. */
final class GuestMain implements TestExecutionListener {
    private static final int FRAMES_SHOWN = 6;

    private long started;
    private int passed;
    private int failed;

    static void main(String[] args) {
        Pattern wanted = Pattern.compile(args[0]);
        PostDiscoveryFilter filter =
                test -> FilterResult.includedIf(!(test.getSource().orElse(null) instanceof MethodSource method)
                        || wanted.matcher(nameOf(method)).find());
        GuestMain results = new GuestMain();
        LauncherFactory.create()
                .execute(
                        LauncherDiscoveryRequestBuilder.request()
                                .selectors(DiscoverySelectors.selectPackage(GuestMain.class.getPackageName()))
                                .selectors(Stream.of(args)
                                        .skip(1)
                                        .map(DiscoverySelectors::selectClass)
                                        .toList())
                                .filters(filter)
                                .configurationParameter("junit.jupiter.execution.timeout.default", "10m")
                                .build(),
                        results);
        IO.println(results.passed + " passed, " + results.failed + " failed");
        System.exit(results.failed == 0 && results.passed > 0 ? 0 : 1);
    }

    private static String nameOf(MethodSource method) {
        return method.getClassName().replaceFirst(".*[.$]", "") + '.' + method.getMethodName();
    }

    @Override
    public void executionStarted(TestIdentifier test) {
        started = System.nanoTime();
    }

    @Override
    public void executionFinished(TestIdentifier test, TestExecutionResult result) {
        boolean good = result.getStatus() == TestExecutionResult.Status.SUCCESSFUL;
        if (good && !test.isTest()) {
            return;
        }
        String name = test.getSource().orElse(null) instanceof MethodSource method ? nameOf(method) : "";
        String variant = test.getDisplayName().startsWith("[") || name.isEmpty() ? ' ' + test.getDisplayName() : "";
        IO.println((good ? "ok    " : "FAIL  ") + name + variant + " (" + (System.nanoTime() - started) / 1_000_000_000
                + " s)");
        passed += good ? 1 : 0;
        failed += good ? 0 : 1;
        result.getThrowable().ifPresent(thrown -> {
            IO.println("        " + thrown.toString().replaceAll("\\s+", " "));
            Stream.of(thrown.getStackTrace())
                    .filter(frame -> frame.getClassName().startsWith("dev.verbena"))
                    .limit(FRAMES_SHOWN)
                    .forEach(frame -> IO.println("        at " + frame.getFileName() + ':' + frame.getLineNumber()));
        });
    }
}
