package dev.verbena.testkit;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.RdmaException;
import dev.verbena.testkit.internal.FaultSwitch;
import dev.verbena.testkit.sim.SimulatedHost;
import java.net.InetAddress;

/** One machine of a {@link Simulation}, with one address. */
public final class Host {
    final SimulatedHost simulated;

    Host(SimulatedHost simulated) {
        this.simulated = simulated;
    }

    public InetAddress address() {
        return simulated.address();
    }

    /** Opens a guarded device of an installed software provider, such as {@code iwarp}. */
    public Device open(String provider) throws RdmaException {
        return open(DeviceOptions.of(provider));
    }

    /**
     * Opens a device, which closes with the simulation at the latest. It is guarded unless the setting {@code guard} is
     * false.
     *
     * @throws IllegalArgumentException unless the options name one of the software providers
     */
    public Device open(DeviceOptions options) throws RdmaException {
        return simulated.open(
                FaultSwitch.installed(options.provider()),
                options.settings().containsKey("guard") ? options : options.withSetting("guard", "true"));
    }

    /**
     * Replaces the faults of this host's devices, and gives them to those that are opened later. Times and calls are
     * counted from now. Without a seed of their own, the faults follow from the simulation's.
     *
     * @param specification as for {@link DeviceOptions#withFaults}; the empty string ends all faults
     */
    public void setFaults(String specification) {
        simulated.setFaults(specification);
    }
}
