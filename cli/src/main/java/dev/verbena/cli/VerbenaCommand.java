package dev.verbena.cli;

import dev.verbena.cli.iser.IserCommand;
import dev.verbena.cli.nfs.NfsCommand;
import dev.verbena.cli.perf.PerfCommand;
import dev.verbena.cli.ping.PingCommand;
import dev.verbena.cli.report.ReportCommand;
import dev.verbena.cli.run.RunCommand;
import dev.verbena.cli.status.StatusCommand;
import dev.verbena.cli.support.GlobalOptions;
import dev.verbena.cli.support.Output;
import dev.verbena.cli.support.VersionProvider;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.AutoComplete;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.ScopeType;

/** {@code verbena}: the root of the tree of commands. */
@Command(
        name = "verbena",
        description = "RDMA from Java, with or without RDMA hardware.",
        subcommands = {
            RunCommand.class,
            DevicesCommand.class,
            PingCommand.class,
            PerfCommand.class,
            ReportCommand.class,
            NfsCommand.class,
            IserCommand.class,
            StatusCommand.class,
            SdpCommand.class,
            IpoibCommand.class
        },
        synopsisSubcommandLabel = "COMMAND",
        versionProvider = VersionProvider.class,
        mixinStandardHelpOptions = true,
        sortOptions = false,
        scope = ScopeType.INHERIT,
        footer = {
            "",
            "An address is a name, IPv4 or IPv6, with an optional port: [::1]:7174.",
            "A size is 4096, 4k, 4KB or 4KiB; likewise M and G. All are powers of 1,024.",
            "A time is a number of seconds, or has units: 500ms, 1.5s, 2m, 1h.",
            "Exit status: 0 done, 1 failed, 2 wrong usage."
        })
final class VerbenaCommand extends GlobalOptions implements Runnable {
    VerbenaCommand(Output output) {
        super(output);
    }

    @Override
    public void run() {
        throw usageError("name a command: run, devices, ping, perf, report, nfs, iser, status, sdp or ipoib");
    }

    @Command(description = "Print the completion script for bash and zsh. Use it as: source <(verbena completion)")
    void completion() {
        spec.commandLine().getOut().println(AutoComplete.bash(spec.name(), spec.commandLine()));
    }

    /** Unlike picocli's own help command, it accepts nested commands such as {@code nfs get}. */
    @Command(description = "Show the help of a command, as in: verbena help nfs serve")
    void help(
            @Parameters(paramLabel = "COMMAND", description = "The words that name it.") @Nullable List<String> words) {
        CommandLine command = spec.commandLine();
        for (String word : words == null ? List.<String>of() : words) {
            CommandLine next = command.getSubcommands().get(word);
            if (next == null) {
                throw new ParameterException(command, "unknown command '" + word + "'");
            }
            command = next;
        }
        command.usage(spec.commandLine().getOut());
    }
}
