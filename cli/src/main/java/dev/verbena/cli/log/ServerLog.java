package dev.verbena.cli.log;

import dev.verbena.cli.support.Output;
import dev.verbena.common.Log;
import java.lang.System.Logger.Level;
import java.util.Deque;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedDeque;
import org.jspecify.annotations.Nullable;

/** The log of a server that runs until it is stopped: each line has a time and a level. Thread-safe. */
public final class ServerLog implements AutoCloseable {
    /** A process has one, but a test may run several servers. */
    private static final Deque<ServerLog> OPEN = new ConcurrentLinkedDeque<>();

    private final Output output;
    private final Level least;
    private final boolean json;

    /** Logback loads on another thread while the server starts. */
    private final CompletableFuture<LogQueue> queue;

    ServerLog(Output output, Level least, boolean json) {
        this.output = output;
        this.least = least;
        this.json = json;
        queue = CompletableFuture.supplyAsync(
                () -> new LogQueue(new LineAppender(output, json)),
                task -> Thread.ofPlatform().name("verbena-log-start").daemon().start(task));
        OPEN.add(this);
    }

    /** Returns the log that was opened last, or null if no server runs. */
    public static @Nullable ServerLog current() {
        return OPEN.peekLast();
    }

    public boolean isLoggable(Level level) {
        return least != Level.OFF && level.getSeverity() >= least.getSeverity();
    }

    public void write(Level level, Log.Entry entry, @Nullable Throwable cause) {
        if (isLoggable(level)) {
            queue.join().add(level, entry, cause);
        }
    }

    /** Prints a line for the operator at any level, such as a command to copy. It is bare, unless the log is JSON. */
    public void advise(String line) {
        if (json) {
            queue.join().add(Level.INFO, new Log.Entry(line, null, null), null);
        } else {
            output.log(line);
        }
    }

    /** Writes the lines that still wait. */
    @Override
    public void close() {
        OPEN.remove(this);
        queue.join().close();
    }
}
