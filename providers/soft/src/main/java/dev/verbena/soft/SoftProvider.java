package dev.verbena.soft;

import dev.verbena.DeviceOptions;
import dev.verbena.RdmaException;
import dev.verbena.soft.net.Network;
import dev.verbena.soft.net.SocketNetwork;
import dev.verbena.spi.DeviceDriver;
import dev.verbena.spi.Provider;
import java.util.Set;

/** A provider whose devices run on any {@link Network}, which is how a simulation takes the place of sockets. */
public interface SoftProvider extends Provider {
    /** Opens a device, which then owns the network. */
    DeviceDriver open(DeviceOptions options, DeviceDriver.Events events, Network network) throws RdmaException;

    @Override
    default DeviceDriver open(DeviceOptions options, DeviceDriver.Events events) throws RdmaException {
        Network network = SocketNetwork.open(
                new Settings(options, "soft", Set.of("sockets")).choice("sockets", SocketNetwork.Kind.AUTO));
        try {
            return open(options, events, network);
        } catch (RdmaException | RuntimeException e) {
            network.close();
            throw e;
        }
    }
}
