package dev.verbena.testkit.sim;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.RdmaException;
import dev.verbena.soft.SoftProvider;
import dev.verbena.soft.net.UdpAddress;
import dev.verbena.spi.Provider;
import dev.verbena.testkit.internal.FaultSwitch;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;

/** One machine of a {@link SimulatedWorld}, with one address. Its devices and raw streams share its ports. */
public final class SimulatedHost {
    final SimulatedWorld world;

    private final InetAddress address;
    private final FaultSwitch faults;

    SimulatedHost(SimulatedWorld world, InetAddress address) {
        this.world = world;
        this.address = address;
        this.faults = new FaultSwitch(_ -> newNetwork(), world.faultSeeds.split());
    }

    public InetAddress address() {
        return address;
    }

    /**
     * Opens a device here. It closes with the simulation at the latest.
     *
     * @throws IllegalArgumentException unless the provider is one of the software providers
     */
    public Device open(Provider provider, DeviceOptions options) throws RdmaException {
        if (!(provider instanceof SoftProvider soft)) {
            throw new IllegalArgumentException(
                    "provider " + provider.name() + " cannot be simulated; use a software provider, such as iwarp");
        }
        Device device = faults.open(soft, options);
        world.devices.add(device);
        return device;
    }

    public void setFaults(String specification) {
        faults.set(specification);
    }

    /** Starts to connect a stream whose bytes the caller writes and reads. */
    public TcpEndpoint connect(InetSocketAddress peer) throws IOException {
        return world.fabric.connect(new InetSocketAddress(address, 0), peer);
    }

    /** Listens for streams whose bytes the caller writes and reads. Port 0 picks a free port. */
    public TcpListenPort listen(int port, int backlog) throws IOException {
        return world.fabric.listen(new InetSocketAddress(address, port), backlog);
    }

    /** Opens a UDP port whose datagrams the caller sends and receives. */
    public Mailbox bind(int port) throws IOException {
        return world.fabric.datagrams.bind(address, new UdpAddress(address, port));
    }

    SimulatedNetwork newNetwork() {
        return new SimulatedNetwork(world.fabric, world.scheduler, address);
    }
}
