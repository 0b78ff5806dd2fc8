package dev.verbena.cli;

import dev.verbena.Device;
import dev.verbena.iser.IserClient;
import dev.verbena.iser.RemoteDisk;
import java.io.IOException;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.ParentCommand;

/** {@code verbena iser get}. */
@Command(name = "get", description = "Copy a whole disk from a target. The copy gets its name only once it is whole.")
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
final class IserGetCommand implements Callable<Integer> {
    private static final int PRIVATE = 0600;

    @ParentCommand
    private IserCommand iser;

    @Mixin
    private IserTarget target;

    @Parameters(
            index = "1",
            arity = "0..1",
            paramLabel = "LOCAL",
            description = "A file, a directory, or - for standard output (default: lunN.img here).")
    private String local = ".";

    @Override
    public Integer call() throws IOException {
        VerbenaCommand verbena = iser.verbena;
        int lun = target.requireLun(verbena);
        try (Device device = verbena.openDevice();
                IserClient client = target.logIn(verbena, device, target.name().orElseThrow())) {
            RemoteDisk disk = client.disk(lun);
            try (LocalTarget copy = LocalTarget.open(local, () -> "lun" + lun + ".img", PRIVATE);
                    Progress progress = new Progress(verbena, disk.size())) {
                disk.download(copy, progress);
                copy.commit();
                progress.finish(disk.size(), !copy.isStandardOutput());
            }
        }
        return ExitCode.OK;
    }
}
