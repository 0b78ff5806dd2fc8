package dev.verbena.roce;

import dev.verbena.DeviceInfo;
import dev.verbena.DeviceOptions;
import dev.verbena.RdmaException;
import dev.verbena.roce.port.RoceSettings;
import dev.verbena.soft.SoftProvider;
import dev.verbena.soft.capture.CapturingNetwork;
import dev.verbena.soft.net.Network;
import dev.verbena.spi.DeviceDriver;
import java.net.InetAddress;
import java.util.List;

/** The {@code roce} provider. */
@SuppressWarnings("exports")
public final class RoceProvider implements SoftProvider {
    static final String NAME = RoceSettings.PROVIDER;

    /** For the service loader. */
    public RoceProvider() {}

    @Override
    public int spiVersion() {
        return SPI_VERSION;
    }

    @Override
    public String name() {
        return NAME;
    }

    @Override
    public String description() {
        return "software RoCEv2 over UDP; needs no root and no hardware";
    }

    @Override
    public List<DeviceInfo> devices() {
        return List.of(
                RoceDevice.describe(RoceSettings.of(DeviceOptions.of(NAME)).mtu()));
    }

    @Override
    public DeviceDriver open(DeviceOptions options, DeviceDriver.Events events, Network network) throws RdmaException {
        RoceSettings settings = RoceSettings.of(options);
        InetAddress named = settings.address();
        DeviceOptions bound =
                named == null || options.localAddress().isPresent() ? options : options.withLocalAddress(named);
        return CapturingNetwork.open(
                network, options, null, observed -> RoceDevice.open(settings, bound, events, observed));
    }
}
