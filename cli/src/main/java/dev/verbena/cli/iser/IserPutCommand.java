package dev.verbena.cli.iser;

import dev.verbena.Device;
import dev.verbena.cli.file.CopyProgress;
import dev.verbena.cli.file.UploadSource;
import dev.verbena.cli.support.Subcommand;
import dev.verbena.iser.IserClient;
import dev.verbena.iser.RemoteDisk;
import java.io.IOException;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

/** {@code verbena iser put}. */
@Command(
        name = "put",
        description = "Copy a file over the start of a disk, and flush it. The rest of the disk stays as it is.")
final class IserPutCommand extends Subcommand {
    @Mixin
    private IserConnectOptions target;

    @Parameters(index = "1", paramLabel = "LOCAL", description = "A file, or - for standard input.")
    private String local;

    @Override
    protected void run() throws IOException {
        int lun = target.requireLun(verbena);
        try (UploadSource source = UploadSource.open(local);
                Device device = verbena.openDevice();
                IserClient client = target.logIn(verbena, device, target.name().orElseThrow())) {
            RemoteDisk disk = client.disk(lun);
            if (disk.isReadOnly() || source.size() > disk.size()) {
                throw new IOException("nothing was written: "
                        + (disk.isReadOnly()
                                ? "the disk is read-only"
                                : local + " has " + source.size() + " bytes, and the disk only " + disk.size()));
            }
            try (CopyProgress progress = new CopyProgress(verbena, source.size())) {
                long bytes = disk.upload(source, progress);
                source.requireTrueEnd();
                progress.finish(bytes, true);
            } catch (IOException e) {
                throw new IOException(e.getMessage() + "; the disk may hold a part of the copy", e);
            }
        }
    }
}
