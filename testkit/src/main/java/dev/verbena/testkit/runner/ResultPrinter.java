package dev.verbena.testkit.runner;

import static java.util.stream.Collectors.joining;

import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.TestPlan;

/**
 * Prints a line for each result, with its details indented below it, and at last the counts. {@code verbena report} reads
 * these lines:
 *
 * <pre>
 * plan  Topic.method              for each, before any runs
 * start Topic.method [2] CASE
 * ok    Topic.method [2] CASE (0 s)     or FAIL, or skip
 *         detail
 * done  3 passed, 0 failed, 0 not run
 * </pre>
 */
final class ResultPrinter implements TestExecutionListener {
    private static final String INDENT = "        ";
    private static final int MAX_FRAMES = 6;
    private static final int MAX_CAUSES = 3;
    private static final int MAX_MESSAGE = 1000;

    private final boolean forParent;
    private long started;
    private int passed;
    private int failed;
    private int skipped;

    /** Those of the skipped that an annotation has turned off. */
    private int disabled;

    /** @param forParent whether to print the plan and the starts too */
    ResultPrinter(boolean forParent) {
        this.forParent = forParent;
    }

    static String nameOf(MethodSource method) {
        return method.getClassName().replaceFirst(".*[.$]", "") + '.' + method.getMethodName();
    }

    private static String nameOf(TestIdentifier test) {
        String shown = test.getDisplayName();
        return test.getSource().orElse(null) instanceof MethodSource method
                ? nameOf(method) + (shown.startsWith("[") ? ' ' + oneLine(shown) : "")
                : shown;
    }

    boolean allPassed() {
        return passed > 0 && failed == 0 && skipped == disabled;
    }

    @Override
    public void testPlanExecutionStarted(TestPlan plan) {
        if (forParent) {
            plan.getRoots().stream()
                    .flatMap(root -> plan.getDescendants(root).stream())
                    .filter(test -> test.getSource().orElse(null) instanceof MethodSource)
                    .forEach(test -> print("plan  " + nameOf(test)));
        }
    }

    @Override
    public void executionStarted(TestIdentifier test) {
        started = System.nanoTime();
        if (forParent && test.isTest()) {
            print("start " + nameOf(test));
        }
    }

    @Override
    public void executionSkipped(TestIdentifier test, String reason) {
        skipped++;
        disabled++;
        print("skip  " + nameOf(test) + " (0 s)\n" + INDENT + oneLine(reason));
    }

    @Override
    public void executionFinished(TestIdentifier test, TestExecutionResult result) {
        String title = nameOf(test) + " (" + (System.nanoTime() - started) / 1_000_000_000 + " s)";
        Throwable thrown = result.getThrowable().orElse(null);
        switch (result.getStatus()) {
            case SUCCESSFUL -> {
                if (test.isTest()) {
                    passed++;
                    print("ok    " + title);
                }
            }
            case ABORTED -> {
                skipped++;
                print("skip  " + title + '\n' + INDENT + oneLine(thrown == null ? null : thrown.getMessage()));
            }
            case FAILED -> {
                failed++;
                print("FAIL  " + title + (thrown == null ? "" : describe(thrown)));
            }
        }
    }

    @Override
    public void testPlanExecutionFinished(TestPlan plan) {
        print((forParent ? "done  " : "") + passed + " passed, " + failed + " failed, " + skipped + " not run");
    }

    /** Prints where a thread is, as the details of the test that it runs. May be called on any thread. */
    void printStack(Thread thread) {
        print(frames(thread.getStackTrace()));
    }

    private static String describe(Throwable thrown) {
        StringBuilder text = new StringBuilder("\n" + INDENT + oneLine(thrown.toString()));
        text.append(frames(thrown.getStackTrace()));
        Throwable cause = thrown.getCause();
        for (int count = 0; cause != null && count < MAX_CAUSES; count++, cause = cause.getCause()) {
            text.append("\n" + INDENT + "caused by ").append(oneLine(cause.toString()));
        }
        return text.toString();
    }

    private static String frames(StackTraceElement[] stack) {
        return Stream.of(stack)
                .filter(frame -> frame.getClassName().startsWith("dev.verbena")
                        && !frame.getClassName().startsWith(ResultPrinter.class.getPackageName()))
                .limit(MAX_FRAMES)
                .map(frame -> "\n" + INDENT + "at " + frame.getFileName() + ':' + frame.getLineNumber())
                .collect(joining());
    }

    /** A long text is cut at a space, since half of an address would not be known for one, and so not be redacted. */
    private static String oneLine(@Nullable String text) {
        String line = String.valueOf(text).strip().replaceAll("\\s+", " ");
        return line.length() <= MAX_MESSAGE ? line : line.substring(0, line.lastIndexOf(' ', MAX_MESSAGE) + 1) + "...";
    }

    /** The first line break ends whatever a C library has left unfinished on the same pipe. */
    private void print(String lines) {
        System.out.print((forParent ? "\n" : "") + lines + '\n');
        System.out.flush();
    }
}
