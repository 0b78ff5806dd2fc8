package dev.verbena.soft.capture;

import dev.verbena.DeviceOptions;
import dev.verbena.RdmaException;
import dev.verbena.soft.Settings;
import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.DatagramPort;
import dev.verbena.soft.net.Network;
import dev.verbena.soft.net.UdpAddress;
import dev.verbena.soft.net.WrappedNetwork;
import dev.verbena.spi.DeviceDriver;
import java.io.IOException;
import java.net.InetAddress;
import java.nio.file.Path;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** A network whose traffic is written to the file that the setting {@code pcap} names. */
public final class CapturingNetwork extends WrappedNetwork {
    private static final String SETTING = "pcap";
    private static final String LIMIT = "limitMiB";

    private final CaptureFile file;
    private final Framing.@Nullable Factory framings;
    /** Those of all the device's workers. */
    private final Set<CapturedStream> streams;

    /** Only the first worker's network, which closes last, holds the file. */
    private boolean holdsFile;

    private CapturingNetwork(
            Network inner, CaptureFile file, Framing.@Nullable Factory framings, Set<CapturedStream> streams) {
        super(inner);
        this.file = file;
        this.framings = framings;
        this.streams = streams;
    }

    @Override
    protected Network wrapSibling(Network sibling) {
        return new CapturingNetwork(sibling, file, framings, streams);
    }

    /**
     * Opens a device on a network that captures, if the options ask for that. If it fails, {@code network} is still open.
     *
     * @param framings null for a device that opens no streams
     */
    public static DeviceDriver open(
            Network network, DeviceOptions options, Framing.@Nullable Factory framings, Opener opener)
            throws RdmaException {
        int limit = new Settings(options, SETTING, Set.of(LIMIT)).number(LIMIT, 1024, 1, 1 << 20);
        String name = options.settings().get(SETTING);
        if (name == null) {
            return opener.open(network);
        }
        if (name.isBlank() || name.indexOf(0) >= 0) {
            throw new IllegalArgumentException("setting " + SETTING + " must name a file, such as verbena.pcap");
        }
        CaptureFile file = CaptureFile.acquire(Path.of(name), limit, network.scheduler());
        CapturingNetwork first =
                new CapturingNetwork(network, file, framings, Collections.synchronizedSet(new LinkedHashSet<>()));
        first.holdsFile = true;
        try {
            return opener.open(first);
        } catch (RdmaException | RuntimeException e) {
            first.releaseFile();
            throw e;
        }
    }

    @Override
    protected ByteStream wrap(ByteStream stream, boolean accepted) {
        Flow outward = new Flow(new UdpAddress(stream.localAddress()), new UdpAddress(stream.remoteAddress()));
        Flow fromInitiator = accepted ? outward.reversed() : outward;
        if (framings == null || file.writer.hasStopped() || !file.claimed.add(fromInitiator)) {
            return stream;
        }
        CapturedStream captured =
                new CapturedStream(stream, accepted, new TcpEnd(file, outward, null), framings, ended -> {
                    streams.remove(ended);
                    file.claimed.remove(fromInitiator);
                });
        streams.add(captured);
        return captured;
    }

    @Override
    public DatagramPort bind(
            InetAddress host, UdpAddress local, DatagramPort.Options options, DatagramPort.Receiver receiver)
            throws IOException {
        Flow group = local.host().isMulticastAddress() ? new Flow(local, new UdpAddress(host, 0)) : null;
        CapturedPort port = new CapturedPort(receiver, file, group);
        port.attach(super.bind(host, local, options, port));
        file.senders.add(port.localAddress());
        return port;
    }

    @Override
    public void close() {
        try {
            super.close();
        } finally {
            releaseFile();
        }
    }

    private void releaseFile() {
        if (holdsFile) {
            holdsFile = false;
            List.copyOf(streams).forEach(stream -> stream.recordClose(false));
            file.release();
        }
    }

    /** Makes a device. */
    public interface Opener {
        DeviceDriver open(Network network) throws RdmaException;
    }
}
