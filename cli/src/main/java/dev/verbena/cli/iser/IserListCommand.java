package dev.verbena.cli.iser;

import dev.verbena.Device;
import dev.verbena.RdmaException;
import dev.verbena.cli.support.GlobalOptions;
import dev.verbena.cli.support.Output;
import dev.verbena.iser.IserClient;
import dev.verbena.iser.RemoteDisk;
import dev.verbena.iser.ScsiException;
import java.io.IOException;
import java.util.Locale;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.ParentCommand;

/** {@code verbena iser list}. */
@Command(
        name = "list",
        description =
                "List disks: target, LUN, size, block size, serial number, and rw or ro. Leave out the LUN, or the IQN too, for all.")
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
final class IserListCommand implements Callable<Integer> {
    @ParentCommand
    private IserCommand iser;

    @Mixin
    private IserConnectOptions target;

    @Override
    public Integer call() throws IOException {
        GlobalOptions verbena = iser.verbena;
        int status = ExitCode.OK;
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
                            status = ExitCode.SOFTWARE;
                        }
                    }
                } catch (RdmaException e) {
                    // Another target may admit us.
                    verbena.output.error(String.valueOf(e.getMessage()));
                    status = ExitCode.SOFTWARE;
                }
            }
        }
        return status;
    }

    private void print(String name, int lun, RemoteDisk disk) throws IOException {
        Output output = iser.verbena.output;
        if (iser.verbena.json) {
            output.json(json -> {
                json.writeStringField("target", name);
                json.writeNumberField("lun", lun);
                json.writeNumberField("size", disk.size());
                json.writeNumberField("block_size", disk.blockSize());
                json.writeStringField("serial", disk.serial());
                json.writeBooleanField("read_only", disk.isReadOnly());
            });
        } else {
            output.result(String.format(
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
