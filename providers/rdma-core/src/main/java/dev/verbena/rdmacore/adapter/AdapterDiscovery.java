package dev.verbena.rdmacore.adapter;

import static dev.verbena.rdmacore.ffi.Constants.ENOSYS;
import static dev.verbena.rdmacore.ffi.Constants.IBV_ATOMIC_NONE;
import static dev.verbena.rdmacore.ffi.Constants.IBV_DEVICE_MEM_WINDOW;
import static dev.verbena.rdmacore.ffi.Constants.IBV_DEVICE_MEM_WINDOW_TYPE_2B;
import static dev.verbena.rdmacore.ffi.Constants.IBV_LINK_LAYER_ETHERNET;
import static dev.verbena.rdmacore.ffi.Constants.IBV_MW_TYPE_1;
import static dev.verbena.rdmacore.ffi.Constants.IBV_MW_TYPE_2;
import static dev.verbena.rdmacore.ffi.Constants.IBV_PORT_ACTIVE;
import static dev.verbena.rdmacore.ffi.Constants.IBV_TRANSPORT_IB;
import static dev.verbena.rdmacore.ffi.Constants.IBV_TRANSPORT_IWARP;

import dev.verbena.Capabilities;
import dev.verbena.DeviceInfo;
import dev.verbena.Feature;
import dev.verbena.Limit;
import dev.verbena.PortInfo;
import dev.verbena.RdmaException;
import dev.verbena.rdmacore.ffi.CallFailed;
import dev.verbena.rdmacore.ffi.Downcalls;
import dev.verbena.rdmacore.ffi.Gid;
import dev.verbena.rdmacore.ffi.IbEncodings;
import dev.verbena.rdmacore.ffi.Libraries;
import dev.verbena.rdmacore.ffi.NativeHandle;
import dev.verbena.rdmacore.ffi.Symbol;
import dev.verbena.rdmacore.ffi.VerbsStructs.Context;
import dev.verbena.rdmacore.ffi.VerbsStructs.DeviceAttr;
import dev.verbena.rdmacore.ffi.VerbsStructs.IbvDevice;
import dev.verbena.rdmacore.ffi.VerbsStructs.PortAttr;
import java.lang.foreign.Arena;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** Finds the adapters, opens them, and says what is wrong if there is none to use. */
public final class AdapterDiscovery {
    /** Kept free on each send queue, for binding memory windows. */
    public static final int BIND_SLOTS = 16;

    public static final String CM_DEVICE_FILE = "/dev/infiniband/rdma_cm";

    private static final int INLINE_SIZE = 1024;
    private static final int MAX_SEGMENTS = 32;

    /** The connection manager carries a depth in a byte, and gives 255 another meaning. */
    private static final int MAX_READ_DEPTH = 254;

    private static final Path FILES = Path.of("/dev/infiniband");
    private static final Path KERNEL_DEVICES = Path.of("/sys/class/infiniband_verbs");

    private final Libraries libraries;
    private final NativeSettings settings;
    private @Nullable RdmaException problem;

    public AdapterDiscovery(Libraries libraries, NativeSettings settings) {
        this.libraries = libraries;
        this.settings = settings;
    }

    /**
     * Returns one entry for each usable port, and throws if there is none. An adapter that cannot be opened is skipped.
     */
    public List<Adapter> list() throws RdmaException {
        List<Adapter> found = new ArrayList<>();
        problem = null;
        try (NativeHandle list = deviceList()) {
            devicesIn(list).forEach((name, device) -> {
                try (NativeHandle context = open(name, device)) {
                    found.addAll(describe(context, name));
                } catch (RdmaException e) {
                    problem = e;
                }
            });
        }
        if (found.isEmpty()) {
            throw problem != null ? problem : noDevice("");
        }
        return found;
    }

    /** Returns why the last {@link #list} left an adapter out. */
    public Optional<RdmaException> problem() {
        return Optional.ofNullable(problem);
    }

    private static RdmaException noDevice(String detail) {
        // libibverbs leaves out each device whose file it cannot see.
        if (Files.exists(KERNEL_DEVICES.resolve("uverbs0")) && !Files.isExecutable(FILES)) {
            return Libraries.unavailable("cannot open an RDMA device: " + remedyFor(FILES));
        }
        return Libraries.unavailable(
                "libibverbs finds no RDMA device" + detail + "; load the adapter's driver and ib_uverbs,"
                        + " and install ibverbs-providers, or use --provider iwarp or roce, which needs no hardware");
    }

    public NativeHandle open(String name) throws RdmaException {
        try (NativeHandle list = deviceList()) {
            Long device = devicesIn(list).get(name);
            if (device == null) {
                throw noDevice(" named " + name);
            }
            return open(name, device);
        }
    }

    private NativeHandle open(String name, long device) throws RdmaException {
        int transport = IbvDevice.TRANSPORT_TYPE.get(device);
        if (transport != IBV_TRANSPORT_IB && transport != IBV_TRANSPORT_IWARP) {
            throw Libraries.unavailable(
                    name
                            + " is an AWS EFA or a Cisco usNIC, or another device that is not InfiniBand, RoCE or iWARP."
                            + " It has no reliable connections, so Verbena cannot use it; use --provider iwarp or roce over its network");
        }
        try {
            return libraries.own(libraries.create(Symbol.IBV_OPEN_DEVICE, device), Symbol.IBV_CLOSE_DEVICE);
        } catch (CallFailed e) {
            throw cannotOpen(name, FILES + "/" + Downcalls.text(IbvDevice.DEV_NAME.address(device)), e);
        }
    }

    public static RdmaException cannotOpen(String what, String file, CallFailed cause) {
        if (CallFailed.isOutOfResources(cause.errno)) {
            return cause.during("open " + what);
        }
        // The libraries try other names after the right one, so their errno may be about those.
        Path path = Path.of(file);
        String remedy = !Files.isExecutable(FILES)
                ? remedyFor(FILES)
                : !Files.isReadable(path) || !Files.isWritable(path) ? remedyFor(path) : cause.getMessage();
        return Libraries.unavailable("cannot open " + what + ": " + remedy);
    }

    /** Returns advice for a device file that cannot be opened. */
    private static String remedyFor(Path file) {
        return Files.exists(file)
                ? "no permission on " + file + "; give this user access, as rdma-core's udev rules do"
                : file + " is missing; load ib_uverbs and rdma_ucm, and pass /dev/infiniband into any container";
    }

    private NativeHandle deviceList() throws RdmaException {
        try {
            return libraries.own(libraries.create(Symbol.IBV_GET_DEVICE_LIST, 0), Symbol.IBV_FREE_DEVICE_LIST);
        } catch (CallFailed e) {
            String cause = " (" + e.getMessage() + ")";
            throw noDevice(e.errno == ENOSYS ? ", because the kernel has no RDMA support loaded" : cause);
        }
    }

    /** Returns each {@code ibv_device} by its name. They are valid until the list is closed. */
    private static Map<String, Long> devicesIn(NativeHandle list) {
        Map<String, Long> devices = new TreeMap<>();
        for (long at = list.address, device; (device = Downcalls.pointerAt(at)) != 0; at += Long.BYTES) {
            devices.put(nameOf(device), device);
        }
        return devices;
    }

    static String nameOf(long device) {
        return Downcalls.text(IbvDevice.NAME.address(device));
    }

    private List<Adapter> describe(NativeHandle context, String name) throws RdmaException {
        try (Arena arena = Arena.ofConfined()) {
            long device = Downcalls.allocate(arena, DeviceAttr.BYTES);
            long port = Downcalls.allocate(arena, PortAttr.BYTES);
            libraries.check(Symbol.IBV_QUERY_DEVICE, context.address, device);
            List<Adapter> ports = new ArrayList<>();
            for (int number = 1; number <= DeviceAttr.PHYS_PORT_CNT.get(device); number++) {
                libraries.check(Symbol.IBV_QUERY_PORT, context.address, number, port);
                ports.add(describe(context, name, number, device, port));
            }
            return ports;
        } catch (CallFailed e) {
            throw e.during("query " + name);
        }
    }

    private Adapter describe(NativeHandle context, String kernelName, int number, long device, long port) {
        boolean iwarp = IbvDevice.TRANSPORT_TYPE.get(Context.DEVICE.get(context.address)) == IBV_TRANSPORT_IWARP;
        boolean ethernet = PortAttr.LINK_LAYER.get(port) == IBV_LINK_LAYER_ETHERNET;
        Adapter.Fabric fabric =
                iwarp ? Adapter.Fabric.IWARP : ethernet ? Adapter.Fabric.ROCE : Adapter.Fabric.INFINIBAND;
        String name = number == 1 ? kernelName : kernelName + ':' + number;
        FeatureProbe probe = new FeatureProbe(libraries, context);
        int windows = settings.windows() ? windows(fabric, device, probe) : 0;
        int mtu = IbEncodings.mtuOf(PortAttr.ACTIVE_MTU.get(port));
        PortInfo portInfo = new PortInfo(
                PortAttr.STATE.get(port) == IBV_PORT_ACTIVE,
                libraries.text(Symbol.IBV_PORT_STATE_STR, PortAttr.STATE.get(port)),
                mtu,
                Gid.tableOf(libraries, context.address, number, PortAttr.GID_TBL_LEN.get(port)).stream()
                        .map(Gid::toString)
                        .toList());
        Capabilities capabilities =
                new Capabilities(name, features(fabric, device, windows, probe), limits(fabric, device, port, windows));
        return new Adapter(
                new DeviceInfo(NativeSettings.PROVIDER, name, fabric.title, capabilities, Optional.of(portInfo)),
                kernelName,
                number,
                fabric,
                VendorDriver.of(DeviceAttr.VENDOR_ID.get(device)),
                Math.max(1, DeviceAttr.MAX_SGE_RD.get(device)),
                DeviceAttr.MAX_QP_WR.get(device),
                windows);
    }

    /**
     * Only the flags tell type 2B from 2A. Binding a window of type 1 takes a queue pair that is connected by hand, which iWARP does not
     * allow.
     */
    private static int windows(Adapter.Fabric fabric, long device, FeatureProbe probe) {
        int flags = DeviceAttr.MAX_MW.get(device) == 0 ? 0 : DeviceAttr.DEVICE_CAP_FLAGS.get(device);
        boolean type1 = fabric != Adapter.Fabric.IWARP
                && (flags & IBV_DEVICE_MEM_WINDOW) != 0
                && probe.hasWindows(IBV_MW_TYPE_1);
        boolean type2 = (flags & IBV_DEVICE_MEM_WINDOW_TYPE_2B) != 0 && probe.hasWindows(IBV_MW_TYPE_2);
        return (type1 ? IBV_MW_TYPE_1 : 0) | (type2 ? IBV_MW_TYPE_2 : 0);
    }

    private static Set<Feature> features(Adapter.Fabric fabric, long device, int windows, FeatureProbe probe) {
        Set<Feature> features = EnumSet.noneOf(Feature.class);
        if (fabric != Adapter.Fabric.IWARP) {
            features.addAll(List.of(
                    Feature.SEND_WITH_IMMEDIATE,
                    Feature.WRITE_WITH_IMMEDIATE,
                    Feature.MANUAL_CONNECTION,
                    Feature.RECEIVER_NOT_READY_RETRY,
                    Feature.ACKNOWLEDGED_COMPLETIONS));
            if (probe.hasDatagrams()) {
                features.add(Feature.DATAGRAMS);
                if (DeviceAttr.MAX_MCAST_GRP.get(device) > 0) {
                    features.add(Feature.MULTICAST);
                }
            }
        }
        if (DeviceAttr.MAX_SRQ.get(device) > 0 && probe.hasSharedReceiveQueues()) {
            features.add(Feature.SHARED_RECEIVE_QUEUES);
        }
        if (DeviceAttr.ATOMIC_CAP.get(device) != IBV_ATOMIC_NONE) {
            features.add(Feature.ATOMICS);
        }
        // Of the keys that user space can make, a peer may invalidate only that of a window of type 2.
        if ((windows & IBV_MW_TYPE_2) != 0) {
            features.add(Feature.SEND_WITH_INVALIDATE);
            features.add(Feature.EXCLUSIVE_GRANTS);
        }
        VendorDriver driver = VendorDriver.of(DeviceAttr.VENDOR_ID.get(device));
        if (driver != VendorDriver.SIW) {
            features.add(Feature.IMMEDIATE_REVOCATION);
            features.add(Feature.EMPTY_READS);
        }
        // An iWARP adapter places a Read's data only where its peers may write (RFC 5040, 5.2).
        if (fabric != Adapter.Fabric.IWARP || !driver.isHardware()) {
            features.add(Feature.PROTECTED_READ_SINKS);
        }
        return features;
    }

    private static Map<Limit, Long> limits(Adapter.Fabric fabric, long device, long port, int windows) {
        Map<Limit, Long> limits = new EnumMap<>(Limit.class);
        long regionSize = DeviceAttr.MAX_MR_SIZE.get(device);
        int readDepth = Math.min(DeviceAttr.MAX_QP_RD_ATOM.get(device), DeviceAttr.MAX_QP_INIT_RD_ATOM.get(device));
        long largest = VendorDriver.of(DeviceAttr.VENDOR_ID.get(device)).largestRegion();
        limits.put(Limit.REGION_SIZE, regionSize < 0 ? largest : Math.min(regionSize, largest));
        limits.put(Limit.MESSAGE_SIZE, Math.min(Integer.toUnsignedLong(PortAttr.MAX_MSG_SZ.get(port)), 1L << 31));
        limits.put(Limit.QUEUE_DEPTH, (long) DeviceAttr.MAX_QP_WR.get(device) - (windows == 0 ? 0 : BIND_SLOTS));
        limits.put(Limit.COMPLETION_QUEUE_DEPTH, (long) DeviceAttr.MAX_CQE.get(device));
        limits.put(Limit.SEGMENTS, (long) Math.min(DeviceAttr.MAX_SGE.get(device), MAX_SEGMENTS));
        limits.put(Limit.INLINE_SIZE, (long) INLINE_SIZE);
        limits.put(Limit.READ_DEPTH, (long) Math.min(readDepth, MAX_READ_DEPTH));
        limits.put(Limit.QUEUE_PAIRS, (long) DeviceAttr.MAX_QP.get(device));
        limits.put(Limit.GRANTS, (long) (windows == 0 ? DeviceAttr.MAX_MR : DeviceAttr.MAX_MW).get(device));
        boolean iwarp = fabric == Adapter.Fabric.IWARP;
        // On iWARP the length passes through a byte, with the 4 bytes of the Read depths.
        limits.put(Limit.CONNECT_PRIVATE_DATA, iwarp ? 251L : 56);
        limits.put(Limit.ACCEPT_PRIVATE_DATA, iwarp ? 251L : 196);
        limits.put(Limit.REJECT_PRIVATE_DATA, iwarp ? 251L : 148);
        if (!iwarp) {
            limits.put(Limit.DATAGRAM_SIZE, (long) IbEncodings.mtuOf(PortAttr.ACTIVE_MTU.get(port)));
            limits.put(Limit.LOOK_UP_PRIVATE_DATA, 180L);
            limits.put(Limit.ANSWER_PRIVATE_DATA, 136L);
        }
        return limits;
    }
}
