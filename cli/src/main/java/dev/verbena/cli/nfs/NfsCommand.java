package dev.verbena.cli.nfs;

import dev.verbena.cli.support.GlobalOptions;
import picocli.CommandLine.Command;
import picocli.CommandLine.ParentCommand;

/** {@code verbena nfs}. */
@Command(
        name = "nfs",
        description = "Serve a directory over NFS and RDMA, or copy files from and to a server.",
        subcommands = {NfsServeCommand.class, NfsListCommand.class, NfsGetCommand.class, NfsPutCommand.class},
        synopsisSubcommandLabel = "COMMAND")
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class NfsCommand implements Runnable {
    @ParentCommand
    GlobalOptions verbena;

    @Override
    public void run() {
        throw verbena.usageError("name a command: serve, ls, get or put");
    }
}
