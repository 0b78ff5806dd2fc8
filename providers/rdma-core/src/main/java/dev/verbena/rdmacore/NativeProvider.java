package dev.verbena.rdmacore;

import dev.verbena.Addresses;
import dev.verbena.DeviceInfo;
import dev.verbena.DeviceOptions;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.rdmacore.adapter.Adapter;
import dev.verbena.rdmacore.adapter.AdapterDiscovery;
import dev.verbena.rdmacore.adapter.NativeSettings;
import dev.verbena.rdmacore.adapter.RouteResolver;
import dev.verbena.rdmacore.ffi.Libraries;
import dev.verbena.spi.DeviceDriver;
import dev.verbena.spi.Provider;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The {@code native} provider. */
@SuppressWarnings("exports")
public final class NativeProvider implements Provider {
    /** What {@link #devices} last found. */
    private volatile List<Adapter> listed = List.of();

    /** For the service loader. */
    public NativeProvider() {}

    @Override
    public int spiVersion() {
        return SPI_VERSION;
    }

    @Override
    public String name() {
        return NativeSettings.PROVIDER;
    }

    @Override
    public String description() {
        return "RDMA adapters, through libibverbs and librdmacm";
    }

    @Override
    public List<DeviceInfo> devices() throws RdmaException {
        NativeSettings settings = NativeSettings.of(DeviceOptions.of(NativeSettings.PROVIDER));
        listed = new AdapterDiscovery(settings.loadLibraries(), settings).list();
        return listed.stream().map(Adapter::info).toList();
    }

    @Override
    public boolean isLastResort(DeviceInfo device) {
        return listed.stream().anyMatch(adapter -> adapter.info().equals(device) && adapter.canGarble());
    }

    /** An adapter that cannot be opened is not listed, so {@link #open} judges the name, and knows why. */
    @Override
    public void requireDevice(String name) {}

    @Override
    public DeviceDriver open(DeviceOptions options, DeviceDriver.Events events) throws RdmaException {
        for (String setting : List.of("pcap", "faults")) {
            if (!options.settings().getOrDefault(setting, "").isBlank()) {
                throw new IllegalArgumentException("setting " + setting + " needs a software device, since an adapter's"
                        + " packets never pass through Verbena; use the provider iwarp or roce");
            }
        }
        NativeSettings settings = NativeSettings.of(options);
        Libraries libraries = settings.loadLibraries();
        AdapterDiscovery adapters = new AdapterDiscovery(libraries, settings);
        InetAddress local = options.localAddress()
                .filter(address -> !address.isAnyLocalAddress())
                .orElse(null);
        List<Adapter> all = adapters.list();
        Adapter adapter;
        try {
            adapter = choose(all, options.device().orElse(null), local, libraries);
        } catch (RdmaException e) {
            // The right one may be the one that could not be opened.
            throw adapters.problem()
                    .map(other -> new RdmaException(e.reason(), e.getMessage() + ". Also, " + other.getMessage(), e))
                    .orElse(e);
        }
        return new NativeDevice(libraries, adapter, adapters.open(adapter.kernelName()), local, events);
    }

    private static Adapter choose(
            List<Adapter> all, @Nullable String name, @Nullable InetAddress local, Libraries libraries)
            throws RdmaException {
        List<Adapter> fitting = new ArrayList<>();
        for (Adapter adapter : all) {
            if ((name == null || name.equals(adapter.info().name()))
                    && (local == null || RouteResolver.isOn(libraries, adapter, local))) {
                fitting.add(adapter);
            }
        }
        if (fitting.isEmpty()) {
            throw local == null
                    ? Libraries.unavailable("there is no RDMA device named " + name + "; there are "
                            + all.stream().map(one -> one.info().name()).toList())
                    : new RdmaException(
                            Reason.ADDRESS_UNAVAILABLE,
                            Addresses.format(local) + " is not an address of "
                                    + (name == null ? "any RDMA device" : name) + "; bind to one that is");
        }
        DeviceInfo first = fitting.getFirst().info();
        return fitting.stream()
                .filter(adapter -> adapter.info().port().orElseThrow().isActive())
                .min(Comparator.comparing(Adapter::canGarble))
                .orElseThrow(() -> Libraries.unavailable("the port of " + first.name() + " is "
                        + first.port().orElseThrow().state()
                        + "; bring its link up, and check the cable and, on InfiniBand,"
                        + " that a subnet manager runs"));
    }
}
