package dev.verbena.cli;

import java.io.Writer;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;

/** Collects what a command prints, for another thread to wait on. */
public final class Lines extends Writer {
    private final StringBuilder text = new StringBuilder();
    private boolean closed;

    @Override
    public synchronized void write(char[] characters, int offset, int length) {
        text.append(characters, offset, length);
        notifyAll();
    }

    @Override
    public void flush() {}

    @Override
    public synchronized void close() {
        closed = true;
        notifyAll();
    }

    /** Returns the lines that are complete. */
    public synchronized List<String> all() {
        return text.substring(0, text.lastIndexOf("\n") + 1).lines().toList();
    }

    public String await(String start) throws InterruptedException {
        return await(line -> line.startsWith(start), "starts with '" + start + "'");
    }

    public String awaitContaining(String part) throws InterruptedException {
        return await(line -> line.contains(part), "contains '" + part + "'");
    }

    private synchronized String await(Predicate<String> wanted, String description) throws InterruptedException {
        long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(60);
        while (true) {
            for (String line : all()) {
                if (wanted.test(line)) {
                    return line;
                }
            }
            if (closed || System.nanoTime() - deadline > 0) {
                throw new AssertionError("no line " + description + " in " + all());
            }
            TimeUnit.NANOSECONDS.timedWait(this, deadline - System.nanoTime());
        }
    }
}
