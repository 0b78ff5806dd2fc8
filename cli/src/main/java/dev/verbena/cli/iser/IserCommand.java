package dev.verbena.cli.iser;

import dev.verbena.cli.support.GlobalOptions;
import picocli.CommandLine.Command;
import picocli.CommandLine.ParentCommand;

/** {@code verbena iser}. */
@Command(
        name = "iser",
        description = "Serve files as SCSI disks over iSER and iSCSI, or copy disks from and to a target.",
        subcommands = {IserServeCommand.class, IserListCommand.class, IserGetCommand.class, IserPutCommand.class},
        synopsisSubcommandLabel = "COMMAND")
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class IserCommand implements Runnable {
    @ParentCommand
    GlobalOptions verbena;

    @Override
    public void run() {
        throw verbena.usageError("name a command: serve, list, get or put");
    }
}
