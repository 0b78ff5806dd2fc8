package dev.verbena.cli.iser;

import dev.verbena.Device;
import dev.verbena.RdmaException;
import dev.verbena.cli.support.Subcommand;
import dev.verbena.iser.IserClient;
import dev.verbena.iser.RemoteDisk;
import dev.verbena.iser.ScsiException;
import java.io.IOException;
import java.util.Locale;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

/** {@code verbena iser list}. */
@Command(
        name = "list",
        description =
                "List disks: target, LUN, size, block size, serial number, and rw or ro. Leave out the LUN, or the IQN too, for all.")
final class IserListCommand extends Subcommand {
    @Mixin
    private IserConnectOptions target;

    @Override
    protected void run() throws IOException {
        try (Device device = verbena.openDevice()) {
            for (String name :
                    target.name().isPresent() ? target.name().stream().toList() : target.discover(verbena, device)) {
                try (IserClient client = target.logIn(verbena, device, name)) {
                    for (int lun :
                            target.lun().isPresent() ? target.lun().stream().toList() : client.luns()) {
                        try {
                            print(name, lun, client.disk(lun));
                        } catch (ScsiException e) {
                            // Another disk may be ready.
                            verbena.output.error("LUN " + lun + " of " + name + ": " + e.getMessage());
                            failed = true;
                        }
                    }
                } catch (RdmaException e) {
                    // Another target may admit us.
                    verbena.output.error(String.valueOf(e.getMessage()));
                    failed = true;
                }
            }
        }
    }

    private void print(String name, int lun, RemoteDisk disk) throws IOException {
        if (verbena.json) {
            verbena.output.json(json -> {
                json.writeStringField("target", name);
                json.writeNumberField("lun", lun);
                json.writeNumberField("size", disk.size());
                json.writeNumberField("block_size", disk.blockSize());
                json.writeStringField("serial", disk.serial());
                json.writeBooleanField("read_only", disk.isReadOnly());
            });
        } else {
            verbena.output.result(String.format(
                    Locale.ROOT,
                    "%s %3d %15d %4d %s %s",
                    name,
                    lun,
                    disk.size(),
                    disk.blockSize(),
                    disk.serial().isEmpty() ? "-" : disk.serial(),
                    disk.isReadOnly() ? "ro" : "rw"));
        }
    }
}
