package dev.verbena.cli.iser;

import dev.verbena.cli.support.Subcommand;
import picocli.CommandLine.Command;

/** {@code verbena iser}. */
@Command(
        name = "iser",
        description = "Serve files as SCSI disks over iSER and iSCSI, or copy disks from and to a target.",
        subcommands = {IserServeCommand.class, IserListCommand.class, IserGetCommand.class, IserPutCommand.class},
        synopsisSubcommandLabel = "COMMAND")
public final class IserCommand extends Subcommand {
    @Override
    protected void run() {
        throw verbena.usageError("name a command: serve, list, get or put");
    }
}
