package dev.verbena.guard;

import java.util.List;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** A thread, and where it was. Capturing one is cheap, because its frames are decoded only for a report. */
public final class Site {
    private static final int FRAMES_SHOWN = 6;
    private static final Set<String> OWN_PACKAGES = Set.of(
            "dev.verbena",
            "dev.verbena.guard",
            "dev.verbena.spi",
            "dev.verbena.soft",
            "dev.verbena.soft.net",
            "dev.verbena.iwarp");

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
        return all.isEmpty() ? "" : all.get(firstOfApplication(all)).toString();
    }

    /** Returns whether the thread was inside a call to Verbena, and not in the application's own code. */
    boolean isInsideVerbena() {
        List<StackTraceElement> all = List.of(frames.get());
        return all.subList(0, firstOfApplication(all)).stream().anyMatch(Site::isOwn);
    }

    public String thread() {
        return thread.isEmpty() ? "thread #" + threadId : "thread \"" + thread.replaceAll("\\p{Cntrl}", "?") + '"';
    }

    /** Returns a few lines, under a heading such as "allocated". */
    public String describe(String role) {
        return frames().stream()
                .limit(FRAMES_SHOWN)
                .map(frame -> "\n      at " + frame)
                .collect(Collectors.joining("", role + " by " + thread(), ""));
    }

    private static int firstOfApplication(List<StackTraceElement> all) {
        return IntStream.range(0, all.size())
                .filter(i -> !isOwn(all.get(i)) && !all.get(i).getClassName().matches("(java|jdk|sun)\\..*"))
                .findFirst()
                .orElse(0);
    }

    private static boolean isOwn(StackTraceElement frame) {
        String name = frame.getClassName();
        return OWN_PACKAGES.contains(name.substring(0, Math.max(0, name.lastIndexOf('.'))));
    }
}
