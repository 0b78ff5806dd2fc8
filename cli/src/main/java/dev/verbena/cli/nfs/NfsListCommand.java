package dev.verbena.cli.nfs;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.verbena.Device;
import dev.verbena.cli.support.Subcommand;
import dev.verbena.nfs.FileAttributes;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.NfsClient;
import dev.verbena.nfs.NfsException;
import java.io.IOException;
import java.nio.charset.CharsetEncoder;
import java.time.temporal.ChronoUnit;
import java.util.HexFormat;
import java.util.Locale;
import java.util.Optional;
import java.util.stream.Collectors;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

/** {@code verbena nfs ls}. */
@Command(
        name = "ls",
        description =
                "List a directory, or one file, in the server's order: mode, owner, group, size, time (UTC) and name.")
final class NfsListCommand extends Subcommand {
    private static final String PERMISSIONS = "rwxrwxrwx";

    @Mixin
    private NfsConnectOptions target;

    @Override
    protected void run() throws IOException {
        try (Device device = verbena.openDevice();
                NfsClient client = target.mount(verbena, device, target.path())) {
            FileAttributes attributes = client.root().attributes();
            if (attributes.isDirectory() || target.path().isEmpty()) {
                try {
                    client.list(client.root(), this::print);
                } catch (NfsException e) {
                    throw new NfsException(e.status(), "cannot list " + target.describe());
                }
            } else {
                print(target.path().getLast(), Optional.of(attributes));
            }
        }
    }

    private void print(FileName name, Optional<FileAttributes> attributes) throws IOException {
        if (!verbena.json) {
            verbena.output.result(attributes.map(NfsListCommand::describe).orElse("?".repeat(10) + " ".repeat(47))
                    + ' '
                    + spell(name));
            return;
        }
        verbena.output.json(json -> {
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

    /** Escapes what the locale would print as a question mark. */
    private static String spell(FileName name) {
        CharsetEncoder locale = System.out.charset().newEncoder();
        return name.toString()
                .codePoints()
                .mapToObj(Character::toString)
                .map(one -> locale.canEncode(one)
                        ? one
                        : HexFormat.of().withPrefix("\\x").formatHex(one.getBytes(UTF_8)))
                .collect(Collectors.joining());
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
