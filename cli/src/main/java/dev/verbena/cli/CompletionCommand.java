package dev.verbena.cli;

import dev.verbena.cli.support.Subcommand;
import picocli.AutoComplete;
import picocli.CommandLine.Command;

/** {@code verbena completion}. */
@Command(
        name = "completion",
        description = "Print the completion script for bash and zsh. Use it as: source <(verbena completion)")
final class CompletionCommand extends Subcommand {
    @Override
    protected void run() {
        spec.commandLine()
                .getOut()
                .println(AutoComplete.bash(spec.root().name(), spec.root().commandLine()));
    }
}
