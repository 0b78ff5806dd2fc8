package dev.verbena.cli.support;

import dev.verbena.common.Failures;
import java.io.IOException;
import java.util.concurrent.Callable;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Spec;

/** A command beneath {@code verbena}, at any depth. */
public abstract class Subcommand implements Callable<Integer> {
    @Spec
    protected CommandSpec spec;

    @SuppressWarnings("NullAway.Init") // It is set before the command runs.
    protected GlobalOptions verbena;

    /** Set by a command that has reported a failure itself, and so does not throw. */
    protected boolean failed;

    /** Set by a server until it is ready. A signal that cuts its start short is no failure. */
    protected boolean isStarting;

    protected abstract void run() throws IOException;

    @Override
    public final Integer call() throws IOException {
        verbena = (GlobalOptions) spec.root().userObject();
        try {
            run();
        } catch (IOException | RuntimeException e) {
            if (!isStarting || !wasInterrupted(e)) {
                throw e;
            }
        }
        return failed ? ExitCode.SOFTWARE : ExitCode.OK;
    }

    /** File channels fail and leave the interrupt set. The metrics server clears it, and wraps the exception. */
    private static boolean wasInterrupted(Exception failure) {
        return Thread.currentThread().isInterrupted() || Failures.rootCause(failure) instanceof InterruptedException;
    }
}
