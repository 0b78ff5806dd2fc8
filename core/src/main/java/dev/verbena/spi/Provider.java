package dev.verbena.spi;

import dev.verbena.DeviceInfo;
import dev.verbena.DeviceOptions;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import java.util.List;
import java.util.ServiceLoader;

/** One kind of RDMA device, found by {@link ServiceLoader}. */
public interface Provider {
    /** The version of this SPI. The compiler copies it into a provider, which is how a stale one is recognised. */
    int SPI_VERSION = 2;

    /** Returns {@link #SPI_VERSION}. */
    int spiVersion();

    /** Returns the name that users choose this provider by, such as {@code iwarp}. */
    String name();

    /** Returns one line that says what this provider is. */
    String description();

    /**
     * Lists the devices that can be opened.
     *
     * @throws RdmaException if the provider cannot work on this machine, naming what is missing
     */
    List<DeviceInfo> devices() throws RdmaException;

    /** Refuses a name that {@link #devices} does not list. It is called before {@link #open}. */
    default void requireDevice(String name) throws RdmaException {
        List<String> names = devices().stream().map(DeviceInfo::name).toList();
        if (!names.contains(name)) {
            throw new RdmaException(
                    Reason.DEVICE_UNAVAILABLE, "provider " + name() + " has no device '" + name + "'; it has " + names);
        }
    }

    /** Returns whether {@link dev.verbena.Verbena#resolve} should choose this device only if no other reaches the peer. */
    default boolean isLastResort(DeviceInfo device) {
        return false;
    }

    DeviceDriver open(DeviceOptions options, DeviceDriver.Events events) throws RdmaException;
}
