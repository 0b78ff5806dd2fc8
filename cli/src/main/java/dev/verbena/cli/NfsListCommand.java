package dev.verbena.cli;

import dev.verbena.Device;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.NfsClient;
import java.io.IOException;
import java.time.temporal.ChronoUnit;
import java.util.Locale;
import java.util.Optional;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.ParentCommand;

/** {@code verbena nfs ls}. */
@Command(
        name = "ls",
        description =
                "List a directory, or one file, in the server's order: mode, owner, group, size, time (UTC) and name.")
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
final class NfsListCommand implements Callable<Integer> {
    private static final String PERMISSIONS = "rwxrwxrwx";

    @ParentCommand
    private NfsCommand nfs;

    @Mixin
    private NfsTarget target;

    @Override
    public Integer call() throws IOException {
        try (Device device = nfs.verbena.openDevice();
                NfsClient client = target.mount(nfs.verbena, device, target.path())) {
            FileAttributes attributes = client.root().attributes();
            if (attributes.isDirectory() || target.path().isEmpty()) {
                client.list(client.root(), this::print);
            } else {
                print(target.path().getLast(), Optional.of(attributes));
            }
        }
        return ExitCode.OK;
    }

    private void print(FileName name, Optional<FileAttributes> attributes) throws IOException {
        Output output = nfs.verbena.output;
        if (!nfs.verbena.json) {
            output.result(
                    attributes.map(NfsListCommand::describe).orElse("?".repeat(10) + " ".repeat(47)) + ' ' + name);
            return;
        }
        output.json(json -> {
            json.writeStringField("name", name.toString());
            if (attributes.isPresent()) {
                FileAttributes file = attributes.get();
                json.writeStringField("type", file.type().name().toLowerCase(Locale.ROOT));
                json.writeStringField("mode", String.format(Locale.ROOT, "%04o", file.mode()));
                json.writeNumberField("uid", Integer.toUnsignedLong(file.uid()));
                json.writeNumberField("gid", Integer.toUnsignedLong(file.gid()));
                json.writeNumberField("size", file.size());
                json.writeStringField("modified", file.modified().toString());
            }
        });
    }

    private static String describe(FileAttributes file) {
        return String.format(
                Locale.ROOT,
                "%s %5d %5d %13d %s",
                modeOf(file),
                Integer.toUnsignedLong(file.uid()),
                Integer.toUnsignedLong(file.gid()),
                file.size(),
                file.modified().truncatedTo(ChronoUnit.SECONDS));
    }

    private static String modeOf(FileAttributes file) {
        StringBuilder text = new StringBuilder(
                switch (file.type()) {
                    case REGULAR -> "-";
                    case DIRECTORY -> "d";
                    case BLOCK_DEVICE -> "b";
                    case CHARACTER_DEVICE -> "c";
                    case SYMBOLIC_LINK -> "l";
                    case SOCKET -> "s";
                    case FIFO -> "p";
                });
        for (int bit = 0; bit < PERMISSIONS.length(); bit++) {
            boolean set = (file.mode() & 0400 >> bit) != 0;
            boolean special = bit % 3 == 2 && (file.mode() & 04000 >> (bit / 3)) != 0;
            text.append(special ? (set ? "sst" : "SST").charAt(bit / 3) : set ? PERMISSIONS.charAt(bit) : '-');
        }
        return text.toString();
    }
}
