package dev.verbena.testkit.sim;

import dev.verbena.Device;
import dev.verbena.DeviceInfo;
import dev.verbena.DeviceOptions;
import dev.verbena.RdmaException;
import dev.verbena.Verbena;
import dev.verbena.soft.SoftProvider;
import dev.verbena.spi.DeviceDriver;
import dev.verbena.spi.Provider;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;

/** One machine of a {@link Simulation}, with one address. Its devices and raw streams share its ports. */
public final class Host {
    private final Simulation simulation;
    private final InetAddress address;

    Host(Simulation simulation, InetAddress address) {
        this.simulation = simulation;
        this.address = address;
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
        Device device = Verbena.open(new Simulated(soft), options);
        simulation.closeLater(device);
        return device;
    }

    /** Starts to connect a stream whose bytes the caller writes and reads. */
    public RawStream connect(InetSocketAddress peer) throws IOException {
        return new RawStream(simulation.fabric.connect(address, peer));
    }

    /** Listens for streams whose bytes the caller writes and reads. Port 0 picks a free port. */
    public RawListener listen(int port, int backlog) throws IOException {
        return new RawListener(simulation.fabric.listen(new InetSocketAddress(address, port), backlog));
    }

    SimulatedNetwork newNetwork() {
        return new SimulatedNetwork(simulation.fabric, simulation.scheduler, address);
    }

    private final class Simulated implements Provider {
        private final SoftProvider real;

        Simulated(SoftProvider real) {
            this.real = real;
        }

        @Override
        public int spiVersion() {
            return real.spiVersion();
        }

        @Override
        public String name() {
            return real.name();
        }

        @Override
        public String description() {
            return real.description() + ", simulated";
        }

        @Override
        public List<DeviceInfo> devices() throws RdmaException {
            return real.devices();
        }

        @Override
        public DeviceDriver open(DeviceOptions options, DeviceDriver.Events events) throws RdmaException {
            return real.open(options, events, newNetwork());
        }
    }
}
