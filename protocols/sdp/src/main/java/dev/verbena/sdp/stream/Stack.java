package dev.verbena.sdp.stream;

import static java.util.Objects.requireNonNull;

import dev.verbena.CompletionQueue;
import dev.verbena.ConnectRequest;
import dev.verbena.Device;
import dev.verbena.Event;
import dev.verbena.EventQueue;
import dev.verbena.Failure;
import dev.verbena.LimitExceededException;
import dev.verbena.PeerInfo;
import dev.verbena.ProtectionDomain;
import dev.verbena.QueuePair;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.common.Counters;
import dev.verbena.common.Log;
import dev.verbena.common.Threads;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.BindException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NoRouteToHostException;
import java.net.SocketException;
import java.time.Duration;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/** The streams and ports of one device, and the thread that takes their events. That thread closes nothing itself, since closing can block. Thread-safe. */
public final class Stack implements AutoCloseable {
    private static final Duration TICK = Duration.ofMillis(50);
    private static final Duration STANDBY = Duration.ofMillis(1);
    private static final Duration IDLE_TICK = Duration.ofSeconds(1);
    private static final Duration CLOSING_PATIENCE = Duration.ofSeconds(10);
    private static final Duration CLOSING_STEP = Duration.ofMillis(1);
    private static final int FIRST_PORT = 32_768;
    private static final int PORTS = 28_000;

    final Device device;
    final LongSupplier clock;
    final Counters counters = new Counters(
            "bytes_sent",
            "bytes_received",
            "bytes_sent_without_copy",
            "bytes_received_without_copy",
            "connections_made",
            "connections_accepted",
            "connections_refused",
            "resets",
            "malformed",
            "resizes",
            "advertisements_declined",
            "advertisements_cancelled",
            "keep_alives");

    private final ProtectionDomain domain;
    private final EventQueue events;

    private final Set<Stream> streams = ConcurrentHashMap.newKeySet();
    private final Set<Port> ports = new HashSet<>();
    private final Map<CompletionQueue, Vigil> armed = new ConcurrentHashMap<>();

    private final Queue<Vigil> standingBy = new ConcurrentLinkedQueue<>();

    /** At most a few for each stream. */
    private final Queue<Runnable> tasks = new ConcurrentLinkedQueue<>();

    private final AtomicInteger portsGiven =
            new AtomicInteger(ThreadLocalRandom.current().nextInt(PORTS));
    private final Thread thread;
    private volatile boolean closing;
    private volatile boolean closed;

    public Stack(Device device, LongSupplier clock) throws RdmaException {
        this.device = device;
        this.clock = clock;
        domain = device.createProtectionDomain();
        events = device.createEventQueue();
        thread = Threads.start("verbena-sdp", this::run);
    }

    /** Starts to connect, for up to so many milliseconds, or a minute if that is 0. */
    public Stream connect(InetSocketAddress peer, int millis) throws IOException {
        requireOpen();
        try {
            return new Stream(
                    this,
                    peer.getAddress().isAnyLocalAddress()
                            ? new InetSocketAddress(InetAddress.getLoopbackAddress(), peer.getPort())
                            : peer,
                    millis);
        } catch (RdmaException e) {
            throw asForTcp(e.failure());
        } catch (LimitExceededException | IllegalStateException e) {
            throw new SocketException(e.getMessage(), e);
        }
    }

    public Port listen(InetSocketAddress local, int backlog) throws IOException {
        requireOpen();
        // A request can come before the port is in the list.
        synchronized (ports) {
            try {
                Port port = new Port(this, local, backlog, events);
                ports.add(port);
                return port;
            } catch (RdmaException e) {
                throw asForTcp(e.failure());
            }
        }
    }

    private void requireOpen() throws SocketException {
        if (closing) {
            throw new SocketException("SDP is closed on this device");
        }
    }

    static SocketException asForTcp(Failure failure) {
        return switch (failure.reason()) {
            case ADDRESS_UNAVAILABLE -> new BindException(failure.message());
            case NO_ROUTE -> new NoRouteToHostException(failure.message());
            case REFUSED, REJECTED -> new ConnectException("Connection refused (" + failure.message() + ")");
            case UNREACHABLE -> new ConnectException("Connection timed out (" + failure.message() + ")");
            case CONNECTION_LOST, PROTOCOL_ERROR, DISCONNECTED -> new ConnectException(failure.message());
            default -> new SocketException(failure.message());
        };
    }

    public Map<String, Long> counters() {
        Map<String, Long> all = counters.snapshot();
        all.put("connections_open", (long) streams.size());
        return Collections.unmodifiableMap(all);
    }

    Wiring wire(Stream stream) throws RdmaException {
        Wiring wiring = new Wiring(device, domain, events);
        wiring.queuePair.setAttachment(stream);
        return wiring;
    }

    /** Returns null for memory that cannot be registered, such as a confined arena's. */
    @Nullable
    Region register(MemorySegment memory) {
        try {
            return domain.registerUnchecked(memory);
        } catch (RdmaException | IllegalArgumentException | IllegalStateException e) {
            return null;
        }
    }

    /** Under a raw service ID a port only tells connections apart. */
    int nextPort() {
        return FIRST_PORT + Math.floorMod(portsGiven.incrementAndGet(), PORTS);
    }

    void add(Stream stream) {
        streams.add(stream);
        events.wakeUp();
    }

    boolean remove(Stream stream) {
        disarm(stream.completions());
        return streams.remove(stream);
    }

    void remove(Port port) {
        synchronized (ports) {
            ports.remove(port);
        }
    }

    void arm(CompletionQueue completions, Vigil vigil) {
        armed.put(completions, vigil);
        completions.requestEvent(events);
    }

    void disarm(CompletionQueue completions) {
        armed.remove(completions);
    }

    /** Has the stream asked again in a moment whether it needs this thread. */
    void standBy(Vigil vigil) {
        standingBy.add(vigil);
        if (!Thread.currentThread().equals(thread)) {
            events.wakeUp();
        }
    }

    void execute(Runnable task) {
        tasks.add(task);
        events.wakeUp();
    }

    private void run() {
        try {
            long lookedAt = System.nanoTime();
            for (long tickedAt = lookedAt; !closed; ) {
                events.next(!standingBy.isEmpty() ? STANDBY : streams.isEmpty() ? IDLE_TICK : TICK)
                        .ifPresent(event -> survive(() -> onEvent(event)));
                for (int left = tasks.size(); left > 0; left--) {
                    survive(tasks.remove());
                }
                if (System.nanoTime() - lookedAt >= STANDBY.toNanos()) {
                    lookedAt = System.nanoTime();
                    for (int left = standingBy.size(); left > 0; left--) {
                        survive(standingBy.remove()::onStandBy);
                    }
                }
                if (System.nanoTime() - tickedAt >= TICK.toNanos()) {
                    tickedAt = System.nanoTime();
                    long now = clock.getAsLong();
                    streams.forEach(stream -> survive(() -> stream.onTick(now)));
                }
            }
        } catch (RdmaException deviceIsClosed) {
            closing = true;
            streams.forEach(stream -> stream.run(() -> stream.abort("its device is closed")));
            allPorts().forEach(Port::close);
        }
    }

    private static void survive(Runnable task) {
        try {
            task.run();
        } catch (RuntimeException e) {
            Log.warn("serving an SDP connection failed", e);
        }
    }

    private void onEvent(Event event) {
        switch (event) {
            case Event.ConnectRequested(ConnectRequest request) ->
                allPorts().stream()
                        .filter(port -> port.has(request.acceptor()))
                        .forEach(port -> port.onRequest(request));
            case Event.Connected(QueuePair queuePair, PeerInfo peer) ->
                streamOf(queuePair).onConnected(peer);
            case Event.ConnectFailed(QueuePair queuePair, Failure failure) ->
                streamOf(queuePair).onEnded(queuePair, failure);
            case Event.Disconnected(QueuePair queuePair, Failure failure) ->
                streamOf(queuePair).onEnded(queuePair, failure);
            case Event.CompletionsReady(CompletionQueue queue) ->
                Optional.ofNullable(armed.remove(queue)).ifPresent(Vigil::onCompletions);
            default -> {}
        }
    }

    private static Stream streamOf(QueuePair queuePair) {
        return (Stream) requireNonNull(queuePair.attachment());
    }

    private List<Port> allPorts() {
        synchronized (ports) {
            return List.copyOf(ports);
        }
    }

    /** Closes all, and gives what was written 10 s to leave. */
    @Override
    public void close() {
        closing = true;
        allPorts().forEach(Port::close);
        streams.forEach(Stream::abandon);
        boolean interrupted = Thread.interrupted();
        long deadline = System.nanoTime() + CLOSING_PATIENCE.toNanos();
        while (!streams.stream().allMatch(Stream::isDelivered) && System.nanoTime() - deadline < 0) {
            LockSupport.parkNanos(CLOSING_STEP.toNanos());
        }
        closed = true;
        events.wakeUp();
        Threads.awaitEnd(thread);
        streams.forEach(stream -> {
            stream.reset();
            stream.run(() -> stream.abort("SDP is closed on this device"));
        });
        domain.closeLater();
        while (!domain.isClosed() && System.nanoTime() - deadline < CLOSING_PATIENCE.toNanos()) {
            LockSupport.parkNanos(CLOSING_STEP.toNanos());
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }
}
