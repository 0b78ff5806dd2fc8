package dev.verbena.soft;

import dev.verbena.DeviceOptions;
import dev.verbena.RdmaException;
import dev.verbena.soft.fault.Faults;
import dev.verbena.soft.fault.FaultyNetwork;
import dev.verbena.soft.net.Network;
import dev.verbena.soft.net.SocketNetwork;
import dev.verbena.spi.DeviceDriver;
import dev.verbena.spi.Provider;

/** A provider whose devices run on any {@link Network}, which is how a simulation takes the place of sockets. */
public interface SoftProvider extends Provider {
    /** Opens a device, which then owns the network. */
    DeviceDriver open(DeviceOptions options, DeviceDriver.Events events, Network network) throws RdmaException;

    @Override
    default DeviceDriver open(DeviceOptions options, DeviceDriver.Events events) throws RdmaException {
        Faults faults = Faults.of(options);
        Network network = FaultyNetwork.around(openSockets(options), faults);
        try {
            return open(options, events, network);
        } catch (RdmaException | RuntimeException e) {
            network.close();
            throw e;
        }
    }

    /** Opens the real network that the setting {@code soft.sockets} chooses. */
    static Network openSockets(DeviceOptions options) throws RdmaException {
        return SocketNetwork.open(SoftDevice.settingsOf(options).choice("sockets", SocketNetwork.Kind.AUTO));
    }
}
