package dev.verbena.cli;

import dev.verbena.cli.perf.PerfOperation;
import dev.verbena.cli.support.Durations;
import dev.verbena.cli.support.ErrorMessages;
import dev.verbena.cli.support.HostAndPort;
import dev.verbena.cli.support.Output;
import dev.verbena.cli.support.RawFileNames;
import dev.verbena.common.Timeouts;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import picocli.CommandLine;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.UnmatchedArgumentException;

/** Runs a command, and turns its outcome into an exit status. A command is asked to stop by interrupting its thread. */
public final class Main {
    /** How long a command has to end once it is told to. */
    private static final Duration STOP_WAIT = Duration.ofSeconds(15);

    private Main() {}

    public static void main(String[] args) {
        CompletableFuture<Integer> status = new CompletableFuture<>();
        Thread command = Thread.currentThread();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> stop(command, status), "verbena-stop"));
        try {
            status.complete(run(writerOf(System.out), writerOf(System.err), RawFileNames.restore(args)));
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
            boolean hasEnded = interruptAndAwait(command, status);
            // The second interrupt ends a closing device's wait for a peer that takes nothing.
            if (!hasEnded && !interruptAndAwait(command, status)) {
                new Output(writerOf(System.out), writerOf(System.err))
                        .error("did not end within " + STOP_WAIT.toSeconds()
                                + " s of the signal; data that was under way may be lost");
            }
            Runtime.getRuntime().halt(status.getNow(ExitCode.SOFTWARE));
        }
    }

    private static boolean interruptAndAwait(Thread command, CompletableFuture<Integer> status) {
        command.interrupt();
        return Timeouts.awaitUninterruptibly(STOP_WAIT.dividedBy(2), Timeouts.forEndOf(status));
    }

    static int run(PrintWriter out, PrintWriter err, String... args) {
        Output output = new Output(out, err);
        try {
            return commandLine(output).setOut(out).setErr(err).execute(args);
        } catch (Error e) {
            output.error(ErrorMessages.describe(e));
            return ExitCode.SOFTWARE;
        }
    }

    private static CommandLine commandLine(Output output) {
        return new CommandLine(new VerbenaCommand(output))
                .setExpandAtFiles(false)
                .registerConverter(HostAndPort.class, HostAndPort::parse)
                .registerConverter(Duration.class, new Durations())
                .registerConverter(Path.class, RawFileNames::path)
                .registerConverter(PerfOperation.class, PerfOperation::parse)
                .setParameterExceptionHandler((mistake, _) -> {
                    output.error(describe(mistake));
                    return ExitCode.USAGE;
                })
                .setExecutionExceptionHandler((failure, _, _) -> {
                    output.error(ErrorMessages.describe(failure));
                    return ExitCode.SOFTWARE;
                });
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
}
