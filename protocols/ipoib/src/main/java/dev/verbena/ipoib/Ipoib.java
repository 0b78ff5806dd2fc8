package dev.verbena.ipoib;

import static java.util.Objects.requireNonNull;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.Event;
import dev.verbena.EventQueue;
import dev.verbena.Feature;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.UnsupportedFeatureException;
import dev.verbena.ipoib.link.LinkConfig;
import dev.verbena.ipoib.link.LinkEngine;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/**
 * The IP links of one device, and the loop that serves them in turn. It starts no thread, and one thread at a time may use it. Another
 * may take over once {@link #open} or {@link #run} has returned.
 *
 * {@snippet :
 * try (TunInterface tun = TunInterface.create("ib0"); Ipoib ipoib = Ipoib.on(device)) {
 *     ipoib.open(IpoibOptions.defaults().addingAddress("10.0.0.1/24"), tun);
 *     ipoib.run();
 * }
 * }
 */
public final class Ipoib implements AutoCloseable {
    private static final Duration TICK = Duration.ofMillis(100);
    private static final Duration NAP = Duration.ofMillis(5);
    private static final int EVENT_BUDGET = 16;

    final EventQueue events;
    final List<IpoibLink> links = new ArrayList<>();
    private final Device device;
    private final InetAddress local;
    private final Consumer<Event> onEvent = this::offer;
    private long tickAt;

    private Ipoib(Device device, InetAddress local) {
        this.device = device;
        this.local = local;
        events = device.createEventQueue();
    }

    /**
     * Starts on a device, which stays the caller's, to close afterwards.
     *
     * @throws IllegalArgumentException unless it was opened {@linkplain DeviceOptions#withLocalAddress with its address}
     * @throws UnsupportedFeatureException if the device has no datagrams
     */
    public static Ipoib on(Device device) {
        device.capabilities().require(Feature.DATAGRAMS);
        String advice = "IPoIB needs the device's address on the fabric; open it with DeviceOptions.withLocalAddress";
        return new Ipoib(device, device.localAddress().orElseThrow(() -> new IllegalArgumentException(advice)));
    }

    /**
     * Joins a link.
     *
     * @throws IllegalArgumentException if the options do not suit the device, or name a network that is open already
     */
    public IpoibLink open(IpoibOptions options, IpStack stack) throws IOException {
        LinkConfig config = options.configFor(device, local, stack instanceof TunInterface);
        if (links.stream().anyMatch(other -> other.link.config.network() == config.network())) {
            throw new IllegalArgumentException(
                    "network " + config.network() + " is open already; give this link another number");
        }
        IpoibLink link = new IpoibLink(this, new LinkEngine(device, events, config, requireNonNull(stack)));
        links.add(link);
        try {
            stack.onOpened(link);
        } catch (IOException | RuntimeException e) {
            link.close();
            throw e;
        }
        link.link.handOver();
        tickAt = device.nanoTime();
        return link;
    }

    /**
     * Gives each link one turn in each direction, of at most 64 packets, and keeps the timers. It does not block. Call it at least every
     * 100 ms.
     *
     * @return 0 if there was nothing to do
     * @throws RdmaException if the device has failed
     */
    public int poll() throws RdmaException {
        long now = device.nanoTime();
        boolean ticks = now - tickAt >= 0;
        tickAt = ticks ? now + TICK.toNanos() : tickAt;
        for (int index = 0; index < links.size(); index++) {
            links.get(index).link.now = now;
        }
        int done = events.poll(onEvent, EVENT_BUDGET);
        for (int index = 0; index < links.size(); index++) {
            LinkEngine link = links.get(index).link;
            if (ticks) {
                link.onTick();
            }
            done += link.poll();
        }
        return done;
    }

    private void offer(Event event) {
        for (int index = 0; index < links.size(); index++) {
            links.get(index).link.onEvent(event);
        }
    }

    /** Polls, and sleeps when there is nothing to do, until the thread is interrupted. It leaves the interrupt set. */
    public void run() throws IOException {
        try {
            while (!Thread.currentThread().isInterrupted()) {
                if (poll() == 0) {
                    sleep();
                }
            }
        } catch (UncheckedIOException e) {
            throw requireNonNull(e.getCause());
        } catch (RdmaException e) {
            if (e.reason() != Reason.INTERRUPTED) {
                throw e;
            }
        } finally {
            links.forEach(link -> link.link.handOver());
        }
    }

    private void sleep() throws RdmaException {
        boolean isHeldUp = false;
        for (int index = 0; index < links.size(); index++) {
            isHeldUp |= links.get(index).link.prepareToSleep();
        }
        events.await(isHeldUp ? NAP : TICK);
    }

    @Override
    public void close() {
        List.copyOf(links).forEach(IpoibLink::close);
    }
}
