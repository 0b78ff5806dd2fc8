package dev.verbena.guard;

import java.util.List;
import java.util.Set;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** A thread, and where it was. Capturing one is cheap, because its frames are decoded only for a report. */
public final class Site {
    private static final int CALLERS_SHOWN = 2;
    private static final Set<String> OWN_PACKAGES = Set.of(
            "dev.verbena",
            "dev.verbena.guard",
            "dev.verbena.internal",
            "dev.verbena.internal.connection",
            "dev.verbena.spi",
            "dev.verbena.iwarp",
            "dev.verbena.roce",
            "dev.verbena.roce.cm",
            "dev.verbena.roce.port",
            "dev.verbena.roce.rc",
            "dev.verbena.roce.ud",
            "dev.verbena.roce.wire",
            "dev.verbena.rdmacore",
            "dev.verbena.rdmacore.adapter",
            "dev.verbena.rdmacore.ffi",
            "dev.verbena.testkit.sim");
    private static final Pattern JDK = Pattern.compile("(java|javax|jdk|sun)\\.");
    private static final Pattern WAIT = Pattern.compile("park|sleep|wait|yield");

    private final String thread;
    private final long threadId;
    private final Supplier<StackTraceElement[]> frames;

    private Site(Thread thread, Supplier<StackTraceElement[]> frames) {
        this.thread = thread.getName();
        this.threadId = thread.threadId();
        this.frames = frames;
    }

    public static Site here() {
        return new Site(Thread.currentThread(), new Throwable()::getStackTrace);
    }

    /** Samples another thread. */
    static Site of(Thread thread) {
        StackTraceElement[] frames = thread.getStackTrace();
        return new Site(thread, () -> frames);
    }

    /** Returns the frames from the call by which the application entered Verbena or the JDK, outwards. */
    public List<StackTraceElement> frames() {
        List<StackTraceElement> all = List.of(frames.get());
        return all.subList(Math.max(0, firstOfApplication(all) - 1), all.size());
    }

    /** Returns the application's innermost line, by which repeats are recognised. */
    public String line() {
        List<StackTraceElement> all = List.of(frames.get());
        int first = firstOfApplication(all);
        boolean known = first < all.size() && isApplication(all.get(first));
        return known ? all.get(first).toString() : all.toString();
    }

    /** Returns whether the thread was waiting, and by the application's own doing, not inside a call to Verbena. */
    boolean isWaitingInApplication() {
        List<StackTraceElement> all = List.of(frames.get());
        List<StackTraceElement> called = all.subList(0, firstOfApplication(all));
        return called.stream().noneMatch(Site::isOwn)
                && called.stream()
                        .anyMatch(frame -> WAIT.matcher(frame.getMethodName()).lookingAt());
    }

    public String thread() {
        return thread.isEmpty() ? "thread #" + threadId : "thread \"" + thread.replaceAll("\\p{Cntrl}", "?") + '"';
    }

    /** Returns what was called and the application's innermost lines, under a heading such as "allocated". */
    public String describe(String role) {
        List<StackTraceElement> all = frames();
        return Stream.concat(
                        all.stream().limit(1),
                        all.stream().skip(1).filter(Site::isApplication).limit(CALLERS_SHOWN))
                .map(frame -> "\n    at " + withoutModule(frame))
                .collect(Collectors.joining("", role + " by " + thread(), ""));
    }

    private static StackTraceElement withoutModule(StackTraceElement frame) {
        return new StackTraceElement(
                frame.getClassName(), frame.getMethodName(), frame.getFileName(), frame.getLineNumber());
    }

    /** A thread that was handed a method reference has no such frame, so this is then the caller of Verbena. */
    private static int firstOfApplication(List<StackTraceElement> all) {
        return IntStream.range(0, all.size())
                .filter(i -> isApplication(all.get(i)))
                .findFirst()
                .orElseGet(() -> 1
                        + IntStream.range(0, all.size())
                                .filter(i -> isOwn(all.get(i)))
                                .max()
                                .orElse(-1));
    }

    private static boolean isApplication(StackTraceElement frame) {
        // The stack of another thread includes the hidden classes of lambdas, which have no source.
        return !isOwn(frame)
                && !JDK.matcher(frame.getClassName()).lookingAt()
                && !frame.getClassName().contains("$$Lambda");
    }

    private static boolean isOwn(StackTraceElement frame) {
        String name = frame.getClassName();
        // The test kit allocates for its caller, whose regions would otherwise all have one line.
        return name.startsWith("dev.verbena.soft.")
                || name.equals("dev.verbena.testkit.QueuePairEnd")
                || OWN_PACKAGES.contains(name.substring(0, Math.max(0, name.lastIndexOf('.'))));
    }
}
