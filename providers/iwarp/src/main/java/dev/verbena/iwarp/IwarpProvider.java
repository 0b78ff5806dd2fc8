package dev.verbena.iwarp;

import dev.verbena.DeviceInfo;
import dev.verbena.DeviceOptions;
import dev.verbena.RdmaException;
import dev.verbena.soft.SoftProvider;
import dev.verbena.soft.capture.CapturingNetwork;
import dev.verbena.soft.net.Network;
import dev.verbena.spi.DeviceDriver;
import java.util.List;

/** The {@code iwarp} provider. */
@SuppressWarnings("exports")
public final class IwarpProvider implements SoftProvider {
    static final String NAME = "iwarp";

    /** For the service loader. */
    public IwarpProvider() {}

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
        return "software iWARP over TCP; needs no root and no hardware";
    }

    @Override
    public List<DeviceInfo> devices() {
        return List.of(IwarpDevice.describe(IwarpSettings.of(DeviceOptions.of(NAME))));
    }

    @Override
    public DeviceDriver open(DeviceOptions options, DeviceDriver.Events events, Network network) throws RdmaException {
        IwarpSettings settings = IwarpSettings.of(options);
        return CapturingNetwork.open(network, options, MpaFraming::new, observed -> {
            IwarpDevice device = new IwarpDevice(settings, options, events, observed);
            device.start();
            return device;
        });
    }
}
