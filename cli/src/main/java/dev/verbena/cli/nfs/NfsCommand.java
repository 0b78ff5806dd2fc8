package dev.verbena.cli.nfs;

import dev.verbena.cli.support.Subcommand;
import picocli.CommandLine.Command;

/** {@code verbena nfs}. */
@Command(
        name = "nfs",
        description = "Serve a directory over NFS and RDMA, or copy files from and to a server.",
        subcommands = {NfsServeCommand.class, NfsListCommand.class, NfsGetCommand.class, NfsPutCommand.class},
        synopsisSubcommandLabel = "COMMAND")
public final class NfsCommand extends Subcommand {
    @Override
    protected void run() {
        throw verbena.usageError("name a command: serve, ls, get or put");
    }
}
