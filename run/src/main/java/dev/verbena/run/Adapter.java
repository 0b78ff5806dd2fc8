package dev.verbena.run;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.RdmaException;
import dev.verbena.Verbena;
import dev.verbena.Worker;
import dev.verbena.rdmacore.ffi.VerbsStructs.DeviceAttr;
import dev.verbena.run.guard.ProcessGuard;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.nio.file.Path;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * The one device of the process, which all its contexts share, and the tables of their objects. Its monitor is the lock for creating, changing and
 * destroying them.
 */
final class Adapter {
    /** As {@code OBJECT_BYTES} in {@code library.h}: the extended queues are laid out there. */
    private static final int QUEUE_BYTES = 512;

    private static final int SMALL_BYTES = 64;
    private static final int SRQ_BYTES = 256;

    final Device device;
    final Worker worker;
    final InetAddress address;
    final boolean isIwarp = "iwarp".equals(System.getProperty("verbena.run.provider"));

    /** Whether {@link #address} is the one on loopback that a RoCE device gets unless the user names one. */
    final boolean hasOwnAddress;

    final Limits limits;
    final RunFaults faults = new RunFaults(System.getProperty("verbena.run.faults", ""));
    final @Nullable ProcessGuard guard;
    final Explanations explanations;
    final KeyTable keys = new KeyTable();
    final AsyncEvents asyncEvents;

    final ObjectTable.Space space;
    final ObjectTable<IbvPd> pds;
    final ObjectTable<IbvMr> mrs;
    final ObjectTable<IbvMw> mws;
    final ObjectTable<IbvAh> ahs;
    final ObjectTable<IbvCompChannel> channels;
    final ObjectTable<IbvCq> cqs;
    final ObjectTable<IbvSrq> srqs;
    final ObjectTable<IbvQp> qps;

    final Map<Integer, IbvQp> qpsByNumber = new HashMap<>();
    final Map<Long, IbvContext> contexts = new ConcurrentHashMap<>();

    /** {@code deviceAttr} is the {@code struct ibv_device_attr} that the program is shown. */
    Adapter(InetAddress address, long deviceAttr, MemorySegment memory) throws RdmaException {
        this.address = address;
        boolean isBound = Boolean.getBoolean("verbena.run.bound");
        hasOwnAddress = !isIwarp && !isBound;
        device = open(isIwarp ? "iwarp" : "roce", isIwarp && !isBound ? null : address, faults.ofDevice);
        worker = device.worker(0);
        limits = new Limits(deviceAttr, device.capabilities());
        guard = ProcessGuard.ifOn(device);
        explanations = new Explanations(guard);
        space = new ObjectTable.Space(memory);
        pds = new ObjectTable<>("ibv_pd", space, limits.of(DeviceAttr.MAX_PD), SMALL_BYTES);
        mrs = new ObjectTable<>("ibv_mr", space, limits.of(DeviceAttr.MAX_MR), SMALL_BYTES);
        mws = new ObjectTable<>("ibv_mw", space, limits.of(DeviceAttr.MAX_MW), SMALL_BYTES);
        ahs = new ObjectTable<>("ibv_ah", space, limits.of(DeviceAttr.MAX_AH), SMALL_BYTES);
        channels = new ObjectTable<>("ibv_comp_channel", space, limits.of(DeviceAttr.MAX_CQ), SMALL_BYTES);
        cqs = new ObjectTable<>("ibv_cq", space, limits.of(DeviceAttr.MAX_CQ), QUEUE_BYTES);
        srqs = new ObjectTable<>("ibv_srq", space, limits.of(DeviceAttr.MAX_SRQ), SRQ_BYTES);
        qps = new ObjectTable<>("ibv_qp", space, limits.of(DeviceAttr.MAX_QP), QUEUE_BYTES);
        asyncEvents = new AsyncEvents(this);
    }

    private static Device open(String provider, @Nullable InetAddress address, String faults) throws RdmaException {
        DeviceOptions options = DeviceOptions.of(provider)
                // A queue pair may report to any two completion queues, so all must be on one worker.
                .withSetting("soft.workers", "1")
                .withSetting(provider + ".handshakeMillis", String.valueOf(CmConnection.TIMEOUT.toMillis()))
                // Its reports would be about this library's calls, and not the program's.
                .withSetting("guard", "false")
                .withFaults(faults);
        String capture = System.getProperty("verbena.run.pcap");
        options = capture == null ? options : options.withCapture(forThisProcess(Path.of(capture)));
        return Verbena.open(address == null ? options : options.withLocalAddress(address));
    }

    /** Puts the process ID before the extension. */
    private static Path forThisProcess(Path file) {
        String id = "-" + ProcessHandle.current().pid();
        return file.resolveSibling(String.valueOf(file.getFileName()).replaceFirst("(?<=.)(\\.[^.]*)?$", id + "$1"));
    }

    /** The C half has checked that the context is open. */
    IbvContext context(long address) {
        return contexts.computeIfAbsent(address, _ -> new IbvContext(this, address));
    }

    void closeContext(long address) {
        IbvContext context = contexts.remove(address);
        if (context != null) {
            reportLeaks(List.of(context), "when its device is closed");
            context.close();
        }
    }

    /** Closing sends the last acknowledgements and disconnects, as an adapter and the kernel would, and finishes a capture. */
    void onExit() {
        device.close();
        synchronized (this) {
            reportLeaks(contexts.values(), "at exit");
        }
    }

    private void reportLeaks(Collection<IbvContext> open, String when) {
        if (guard != null) {
            guard.reporter().report(Leaks.among(open, when));
        }
    }
}
