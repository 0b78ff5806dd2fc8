package dev.verbena.cli;

import dev.verbena.cli.support.Subcommand;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Parameters;

/** {@code verbena help}. Unlike picocli's own help command, it accepts nested commands such as {@code nfs get}. */
@Command(name = "help", description = "Show the help of a command, as in: verbena help nfs serve")
final class HelpCommand extends Subcommand {
    @Parameters(paramLabel = "COMMAND", description = "The words that name it.")
    private List<String> words = new ArrayList<>();

    @Override
    protected void run() {
        CommandLine command = spec.root().commandLine();
        for (String word : words) {
            CommandLine next = command.getSubcommands().get(word);
            if (next == null) {
                throw new ParameterException(command, "unknown command '" + word + "'");
            }
            command = next;
        }
        command.usage(spec.commandLine().getOut());
    }
}
