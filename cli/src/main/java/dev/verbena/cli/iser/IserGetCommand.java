package dev.verbena.cli.iser;

import dev.verbena.Device;
import dev.verbena.cli.file.ChecksumChannel;
import dev.verbena.cli.file.CopyProgress;
import dev.verbena.cli.file.DownloadTarget;
import dev.verbena.cli.file.FileAccess;
import dev.verbena.cli.support.Subcommand;
import dev.verbena.iser.IserClient;
import dev.verbena.iser.RemoteDisk;
import java.io.IOException;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** {@code verbena iser get}. */
@Command(name = "get", description = "Copy a whole disk from a target. The copy gets its name only once it is whole.")
final class IserGetCommand extends Subcommand {
    @Mixin
    private IserConnectOptions target;

    @Parameters(
            index = "1",
            arity = "0..1",
            paramLabel = "LOCAL",
            description = "A file, a directory, or - for standard output (default: lunN.img here).")
    private String local = ".";

    @Option(
            names = "--read-once",
            description = "Do not read the disk a second time to see that it has not changed during the copy.")
    private boolean readOnce;

    @Override
    protected void run() throws IOException {
        int lun = target.requireLun(verbena);
        try (Device device = verbena.openDevice();
                IserClient client = target.logIn(verbena, device, target.name().orElseThrow())) {
            RemoteDisk disk = client.disk(lun);
            try (DownloadTarget copy = DownloadTarget.open(local, () -> "lun" + lun + ".img", FileAccess.PRIVATE);
                    CopyProgress progress = new CopyProgress(verbena, disk.size())) {
                if (readOnce) {
                    disk.download(copy, progress);
                } else {
                    downloadUnchanged(disk, copy, progress);
                }
                copy.commit();
                progress.finish(disk.size(), !copy.isStandardOutput());
            }
        }
    }

    /**
     * SCSI has no time of the last change. But if a second pass finds the same bytes, the copy is the disk as it was
     * between the two.
     */
    private static void downloadUnchanged(RemoteDisk disk, DownloadTarget copy, CopyProgress progress)
            throws IOException {
        ChecksumChannel first = new ChecksumChannel(copy);
        disk.download(first, done -> progress.accept(done / 2));
        ChecksumChannel second = new ChecksumChannel(null);
        disk.download(second, done -> progress.accept((disk.size() + done) / 2));
        if (first.sum() != second.sum()) {
            throw new IOException("the disk changed during the copy; try again when nothing writes to it");
        }
    }
}
