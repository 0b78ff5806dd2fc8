package dev.verbena.cli;

import dev.verbena.LimitExceededException;
import dev.verbena.UnsupportedFeatureException;
import java.io.IOException;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import picocli.CommandLine;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.UnmatchedArgumentException;

/** Runs a command, and turns its outcome into an exit status. A command is asked to stop by interrupting its thread. */
public final class Main {
    /** Longer than a closing device lingers. */
    private static final long STOP_SECONDS = 15;

    private Main() {}

    public static void main(String[] args) {
        CompletableFuture<Integer> status = new CompletableFuture<>();
        Thread command = Thread.currentThread();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> stop(command, status), "verbena-stop"));
        try {
            status.complete(run(writerOf(System.out), writerOf(System.err), args));
        } finally {
            status.complete(ExitCode.SOFTWARE);
        }
        System.exit(status.join());
    }

    private static PrintWriter writerOf(PrintStream stream) {
        return new PrintWriter(stream, true, stream.charset());
    }

    /** On a signal, lets the command end in its own way. Only halting replaces the JVM's status of 128 + signal. */
    private static void stop(Thread command, CompletableFuture<Integer> status) {
        if (!status.isDone()) {
            command.interrupt();
            Runtime.getRuntime()
                    .halt(status.completeOnTimeout(ExitCode.SOFTWARE, STOP_SECONDS, TimeUnit.SECONDS)
                            .join());
        }
    }

    static int run(PrintWriter out, PrintWriter err, String... args) {
        Output output = new Output(out, err);
        return new CommandLine(new VerbenaCommand(output))
                .setOut(out)
                .setErr(err)
                .setExpandAtFiles(false)
                .registerConverter(Address.class, Address::parse)
                .registerConverter(Operation.class, Operation::parse)
                .setParameterExceptionHandler((mistake, _) -> {
                    output.error(describe(mistake));
                    return ExitCode.USAGE;
                })
                .setExecutionExceptionHandler((failure, _, _) -> {
                    output.error(describe(failure));
                    return ExitCode.SOFTWARE;
                })
                .execute(args);
    }

    private static String describe(ParameterException mistake) {
        String command = mistake.getCommandLine().getCommandSpec().qualifiedName();
        String message = String.valueOf(mistake.getMessage());
        if (mistake instanceof UnmatchedArgumentException unmatched
                && !unmatched.getUnmatched().isEmpty()) {
            List<String> similar = unmatched.getSuggestions();
            String kind = unmatched.isUnknownOption()
                    ? "unknown option"
                    : mistake.getCommandLine().getSubcommands().isEmpty() ? "surplus argument" : "unknown command";
            message = kind + " '" + unmatched.getUnmatched().getFirst() + "'"
                    + (similar.isEmpty() ? "" : " (did you mean " + similar.getFirst() + "?)");
        }
        return message + "; see '" + command + " --help'";
    }

    /** Returns the line for a failure. One that nothing foresaw says where it came from. */
    static String describe(Exception failure) {
        return switch (failure) {
            case UncheckedIOException wrapped when wrapped.getCause() != null -> describe(wrapped.getCause());
            case IOException _, LimitExceededException _, UnsupportedFeatureException _ ->
                String.valueOf(failure.getMessage());
            default -> {
                StackTraceElement[] trace = failure.getStackTrace();
                yield "internal error: " + failure + (trace.length == 0 ? "" : " at " + trace[0])
                        + "; please report it";
            }
        };
    }
}
