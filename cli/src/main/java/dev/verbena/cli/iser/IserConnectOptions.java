package dev.verbena.cli.iser;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.verbena.Device;
import dev.verbena.cli.support.GlobalOptions;
import dev.verbena.cli.support.ServerUrl;
import dev.verbena.iser.IserClient;
import dev.verbena.iser.IserClientOptions;
import dev.verbena.iser.IserServer;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.TypeConversionException;

/** The arguments that the iSER client commands share: the target, and how to connect to it. */
final class IserConnectOptions {
    private static final String FORM = "iser://HOST/IQN/LUN";

    /** As for libiscsi and QEMU, it stands for iSCSI over TCP. */
    private static final String PLAIN_SCHEME = "iscsi";

    private static final int MAX_LUN = 0x3FFF;

    @Parameters(
            index = "0",
            paramLabel = FORM,
            converter = Parser.class,
            description = "HOST may have a port. iscsi:// in place of iser:// means --tcp.")
    private ServerUrl url;

    @Option(names = "--tcp", description = "Use plain iSCSI in place of iSER.")
    private boolean tcp;

    @Option(
            names = "--initiator",
            paramLabel = "NAME",
            description = "This side's name (default: iqn.2026-01.dev.verbena:initiator).")
    private @Nullable String initiator;

    @Mixin
    private ChapSecretOptions chap;

    private @Nullable IserClientOptions options;

    Optional<String> name() {
        return url.path().stream().findFirst().map(bytes -> new String(bytes, UTF_8));
    }

    Optional<Integer> lun() {
        return url.path().stream().skip(1).findFirst().map(bytes -> Integer.parseInt(new String(bytes, UTF_8)));
    }

    int requireLun(GlobalOptions verbena) {
        return lun().orElseThrow(() ->
                verbena.usageError("name a target and a LUN, as in " + FORM + ", which 'verbena iser list' shows"));
    }

    List<String> discover(GlobalOptions verbena, Device device) throws IOException {
        return IserClient.discover(device, verbena.peerAddress(url.server(), IserServer.PORT), options(verbena));
    }

    IserClient logIn(GlobalOptions verbena, Device device, String target) throws IOException {
        return IserClient.logIn(device, verbena.peerAddress(url.server(), IserServer.PORT), target, options(verbena));
    }

    /** The secrets are read once, since they may come from a pipe. */
    private IserClientOptions options(GlobalOptions verbena) throws IOException {
        if (options == null) {
            boolean overTcp = tcp || url.scheme().equals(PLAIN_SCHEME);
            if (overTcp) {
                verbena.requireNoCaptureOrFaults();
            }
            IserClientOptions plain = overTcp ? IserClientOptions.defaults().overTcp() : IserClientOptions.defaults();
            try {
                plain = initiator == null ? plain : plain.withInitiatorName(initiator);
            } catch (IllegalArgumentException e) {
                throw verbena.usageError("--initiator: " + e.getMessage());
            }
            options = chap.apply(plain, plain::withChap, plain::withChap);
        }
        return options;
    }

    static final class Parser implements ITypeConverter<ServerUrl> {
        @Override
        public ServerUrl convert(String text) {
            if (text.matches("[^/]*//[^/]*@.*")) {
                throw new TypeConversionException("a secret does not belong in a URL; use --chap");
            }
            ServerUrl url = ServerUrl.parse(text, FORM, "iser", PLAIN_SCHEME);
            String path = url.path().stream()
                    .map(part -> new String(part, ISO_8859_1).replace('/', '\0'))
                    .collect(Collectors.joining("/"));
            if (!path.matches("([!-.0-~]{1,223}(/\\d{1,5})?)?")
                    || (url.path().size() > 1 && Integer.parseInt(path.substring(path.indexOf('/') + 1)) > MAX_LUN)) {
                throw new TypeConversionException("'" + text + "' is not a URL of the form " + FORM);
            }
            return url;
        }
    }
}
