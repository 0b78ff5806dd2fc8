package dev.verbena.testkit.internal;

import dev.verbena.Device;
import dev.verbena.DeviceInfo;
import dev.verbena.DeviceOptions;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Verbena;
import dev.verbena.soft.SoftProvider;
import dev.verbena.soft.fault.Faults;
import dev.verbena.soft.fault.FaultyNetwork;
import dev.verbena.soft.net.Network;
import dev.verbena.spi.DeviceDriver;
import dev.verbena.spi.Provider;
import java.util.ArrayList;
import java.util.List;
import java.util.ServiceLoader;
import java.util.random.RandomGenerator;

/** Opens software devices on one kind of network, and changes their faults while they run. */
public final class FaultSwitch {
    private final Networks networks;
    private final RandomGenerator seeds;
    private final List<FaultyNetwork> opened = new ArrayList<>();
    private Faults current = Faults.parse("");

    /** {@code seeds} serves the faults that name no seed. */
    public FaultSwitch(Networks networks, RandomGenerator seeds) {
        this.networks = networks;
        this.seeds = seeds;
    }

    public static Provider installed(String name) throws RdmaException {
        return ServiceLoader.load(Provider.class).stream()
                .map(ServiceLoader.Provider::get)
                .filter(provider -> provider.name().equals(name))
                .findFirst()
                .orElseThrow(() -> new RdmaException(
                        Reason.DEVICE_UNAVAILABLE,
                        "provider '" + name + "' is not installed; add its jar to the dependencies of the tests"));
    }

    /** Opens a device with the faults of its options or, if those have none, with the current ones. */
    public Device open(SoftProvider provider, DeviceOptions options) throws RdmaException {
        return Verbena.open(new Rewired(this, provider), options);
    }

    public void set(String specification) {
        current = Faults.parse(specification);
        opened.forEach(network -> network.begin(current.seededBy(seeds::nextLong)));
    }

    /** Makes the network for one device. */
    public interface Networks {
        Network open(DeviceOptions options) throws RdmaException;
    }

    private record Rewired(FaultSwitch faults, SoftProvider real) implements Provider {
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
            return real.description();
        }

        @Override
        public List<DeviceInfo> devices() throws RdmaException {
            return real.devices();
        }

        @Override
        public DeviceDriver open(DeviceOptions options, DeviceDriver.Events events) throws RdmaException {
            Faults own = Faults.of(options);
            Faults chosen = (own.isEmpty() ? faults.current : own).seededBy(faults.seeds::nextLong);
            FaultyNetwork network = new FaultyNetwork(faults.networks.open(options), chosen);
            try {
                DeviceDriver driver = real.open(options, events, network);
                faults.opened.add(network);
                return driver;
            } catch (RdmaException | RuntimeException e) {
                network.close();
                throw e;
            }
        }
    }
}
