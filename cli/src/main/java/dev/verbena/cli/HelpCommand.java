package dev.verbena.cli;

import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

/** {@code verbena help}. Unlike picocli's own help command, it accepts nested commands such as {@code nfs get}. */
@Command(name = "help", description = "Show the help of a command, as in: verbena help nfs serve")
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
final class HelpCommand implements Runnable {
    @Parameters(paramLabel = "COMMAND", description = "The words that name it.")
    private List<String> words = new ArrayList<>();

    @Spec
    private CommandSpec spec;

    @Override
    public void run() {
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
