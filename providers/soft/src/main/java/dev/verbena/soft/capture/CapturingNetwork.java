package dev.verbena.soft.capture;

import dev.verbena.DeviceOptions;
import dev.verbena.RdmaException;
import dev.verbena.soft.Settings;
import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.Network;
import dev.verbena.soft.net.WrappedNetwork;
import java.nio.file.Path;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/** A network whose streams are written to the file that the setting {@code pcap} names. */
public final class CapturingNetwork extends WrappedNetwork {
    private static final String SETTING = "pcap";
    private static final String LIMIT = "limitMiB";

    private final CaptureFile file;
    private final Framing.Factory framings;
    private final Set<CapturedStream> streams = new LinkedHashSet<>();
    private boolean released;

    private CapturingNetwork(Network inner, CaptureFile file, Framing.Factory framings) {
        super(inner);
        this.file = file;
        this.framings = framings;
    }

    /** Returns a network that captures, or the same one if the options ask for no capture. */
    public static Network around(Network network, DeviceOptions options, Framing.Factory framings)
            throws RdmaException {
        int limit = new Settings(options, SETTING, Set.of(LIMIT)).number(LIMIT, 1024, 1, 1 << 20);
        String name = options.settings().get(SETTING);
        if (name == null) {
            return network;
        }
        if (name.isBlank() || name.indexOf(0) >= 0) {
            throw new IllegalArgumentException("setting " + SETTING + " must name a file, such as verbena.pcap");
        }
        return new CapturingNetwork(network, CaptureFile.acquire(Path.of(name), limit, network.scheduler()), framings);
    }

    @Override
    protected ByteStream wrap(ByteStream stream, boolean accepted) {
        Flow outward = new Flow(stream.localAddress(), stream.remoteAddress());
        Flow fromInitiator = accepted ? outward.reversed() : outward;
        if (file.writer.hasStopped() || !file.claim(fromInitiator)) {
            return stream;
        }
        CapturedStream captured = new CapturedStream(stream, accepted, file, framings, ended -> {
            streams.remove(ended);
            file.unclaim(fromInitiator);
        });
        streams.add(captured);
        return captured;
    }

    @Override
    public void close() {
        try {
            super.close();
        } finally {
            releaseFile();
        }
    }

    /** Ends the capture, and leaves the inner network to its owner. This is for a device that failed to open. */
    public void releaseFile() {
        if (!released) {
            released = true;
            List.copyOf(streams).forEach(stream -> stream.recordClose(false));
            file.release();
        }
    }
}
