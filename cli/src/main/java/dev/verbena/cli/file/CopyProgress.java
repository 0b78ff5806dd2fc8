package dev.verbena.cli.file;

import dev.verbena.cli.support.GlobalOptions;
import dev.verbena.cli.support.Output;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Optional;
import java.util.function.LongConsumer;

/** Shows how far a copy is, if standard error is a terminal, and reports its result. */
public final class CopyProgress implements LongConsumer, AutoCloseable {
    private static final long REDRAW_NANOS = 100_000_000;
    private static final int WIDTH = 30;
    private static final double MIB = 1 << 20;

    private final GlobalOptions verbena;
    private final long total;
    private final boolean visible = isTerminal();
    private final long began = System.nanoTime();
    private long drawnAt = began - REDRAW_NANOS;
    private boolean drawn;

    /** Starts the clock. The total is -1 if it is not known. */
    public CopyProgress(GlobalOptions verbena, long total) {
        this.verbena = verbena;
        this.total = total;
    }

    /** The JDK's console says nothing of standard error, and is absent when the output is piped. */
    private static boolean isTerminal() {
        try {
            return Files.readSymbolicLink(Path.of("/proc/self/fd/2")).toString().matches("/dev/(pts/|tty|console).*");
        } catch (IOException noProc) {
            return Optional.ofNullable(System.console()).isPresent();
        }
    }

    @Override
    public void accept(long done) {
        long now = System.nanoTime();
        if (visible && now - drawnAt >= REDRAW_NANOS) {
            drawnAt = now;
            drawn = true;
            verbena.output.redraw(describe(done, total, now - began));
        }
    }

    public static String describe(long done, long total, long nanos) {
        String amount = String.format(Locale.ROOT, "%,.1f MiB, %,.1f MiB/s", done / MIB, rate(done, nanos));
        if (total <= 0) {
            return amount;
        }
        double share = Math.min(1, (double) done / total);
        int filled = (int) (share * WIDTH);
        return String.format(
                Locale.ROOT,
                "[%s%s] %3d%% %s",
                "#".repeat(filled),
                " ".repeat(WIDTH - filled),
                (int) (share * 100),
                amount);
    }

    private static double rate(long bytes, long nanos) {
        return bytes / MIB / (Math.max(1, nanos) / 1e9);
    }

    /** Reports a finished copy, as a result unless standard output carries the data. */
    public void finish(long bytes, boolean asResult) throws IOException {
        long nanos = System.nanoTime() - began;
        close();
        Output output = asResult ? verbena.output : verbena.output.toStandardError();
        if (verbena.json) {
            output.json(json -> {
                json.writeNumberField("bytes", bytes);
                Output.writeMeasure(json, "seconds", nanos / 1e9);
                Output.writeMeasure(json, "mib_per_s", rate(bytes, nanos));
            });
        } else if (asResult || visible) {
            output.result(String.format(
                    Locale.ROOT, "copied %,d bytes in %.2f s, %,.1f MiB/s", bytes, nanos / 1e9, rate(bytes, nanos)));
        }
    }

    @Override
    public void close() {
        if (drawn) {
            drawn = false;
            verbena.output.redraw("");
        }
    }
}
