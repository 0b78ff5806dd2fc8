package dev.verbena.cli.support;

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

    protected abstract void run() throws IOException;

    @Override
    public final Integer call() throws IOException {
        verbena = (GlobalOptions) spec.root().userObject();
        run();
        return failed ? ExitCode.SOFTWARE : ExitCode.OK;
    }
}
