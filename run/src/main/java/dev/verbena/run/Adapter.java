package dev.verbena.run;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.RdmaException;
import dev.verbena.Verbena;
import dev.verbena.rdmacore.ffi.VerbsStructs.DeviceAttr;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** The one device of the process, which all its contexts share, and the tables of their objects. */
final class Adapter {
    /** As {@code OBJECT_BYTES} in {@code library.h}: the extended queues are laid out there. */
    private static final int QUEUE_BYTES = 512;

    private static final int SMALL_BYTES = 64;
    private static final int SRQ_BYTES = 256;

    final Device device;
    final InetAddress address;
    final Explanations explanations = new Explanations();
    final KeyTable keys = new KeyTable();
    final AsyncEvents asyncEvents;

    /** The {@code struct ibv_device_attr} that the program is shown. */
    final long limits;

    final ObjectTable<IbvPd> pds;
    final ObjectTable<IbvMr> mrs;
    final ObjectTable<IbvMw> mws;
    final ObjectTable<IbvAh> ahs;
    final ObjectTable<IbvCompChannel> channels;
    final ObjectTable<IbvCq> cqs;
    final ObjectTable<IbvSrq> srqs;
    final ObjectTable<IbvQp> qps;

    private final Map<Long, IbvContext> contexts = new ConcurrentHashMap<>();

    Adapter(InetAddress address, long limits, MemorySegment space) throws RdmaException {
        this.address = address;
        this.limits = limits;
        // A queue pair may report to any two completion queues, so all must be on one worker.
        DeviceOptions options =
                DeviceOptions.of("roce").withLocalAddress(address).withSetting("soft.workers", "1");
        String capture = System.getProperty("verbena.run.pcap");
        device = Verbena.open(capture == null ? options : options.withCapture(forThisProcess(Path.of(capture))));
        asyncEvents = new AsyncEvents(device, explanations);
        ObjectTable.Space free = new ObjectTable.Space(space);
        pds = new ObjectTable<>("pd", free, DeviceAttr.MAX_PD.get(limits), SMALL_BYTES);
        mrs = new ObjectTable<>("mr", free, DeviceAttr.MAX_MR.get(limits), SMALL_BYTES);
        mws = new ObjectTable<>("mw", free, DeviceAttr.MAX_MW.get(limits), SMALL_BYTES);
        ahs = new ObjectTable<>("ah", free, DeviceAttr.MAX_AH.get(limits), SMALL_BYTES);
        channels = new ObjectTable<>("comp_channel", free, DeviceAttr.MAX_CQ.get(limits), SMALL_BYTES);
        cqs = new ObjectTable<>("cq", free, DeviceAttr.MAX_CQ.get(limits), QUEUE_BYTES);
        srqs = new ObjectTable<>("srq", free, DeviceAttr.MAX_SRQ.get(limits), SRQ_BYTES);
        qps = new ObjectTable<>("qp", free, DeviceAttr.MAX_QP.get(limits), QUEUE_BYTES);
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
            context.close();
        }
    }

    /** Closing sends the last acknowledgements, as an adapter would, and finishes a capture. */
    void onExit() {
        device.close();
    }
}
