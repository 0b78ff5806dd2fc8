package dev.verbena.sdp.stream;

import static java.util.Objects.requireNonNull;

import dev.verbena.Acceptor;
import dev.verbena.CompletionQueue;
import dev.verbena.ConnectRequest;
import dev.verbena.Device;
import dev.verbena.Event;
import dev.verbena.EventQueue;
import dev.verbena.Failure;
import dev.verbena.Feature;
import dev.verbena.LimitExceededException;
import dev.verbena.PeerInfo;
import dev.verbena.ProtectionDomain;
import dev.verbena.QueuePair;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.Verbena;
import dev.verbena.common.Counters;
import dev.verbena.common.Log;
import dev.verbena.common.Threads;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.net.BindException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NoRouteToHostException;
import java.net.SocketException;
import java.time.Duration;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.LongSupplier;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * The streams and listeners of one device, and the event thread that serves them.
 *
 * <p>Thread-safe. The event thread handles connection events, timers, and the completions of streams that no application thread is
 * driving. It takes a stream's lock to do so. It closes no resource itself, since closing can block. The monitor of {@code ports}
 * guards the listeners.
 */
public final class SdpStack implements AutoCloseable {
    private static final Duration TICK = Duration.ofMillis(50);
    private static final Duration ARM_DELAY = Duration.ofMillis(1);
    private static final Duration IDLE_TICK = Duration.ofSeconds(1);
    private static final Duration RELEASE_LIMIT = Duration.ofSeconds(10);
    private static final Duration RELEASE_STEP = Duration.ofMillis(1);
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
            "undelivered",
            "malformed",
            "resizes",
            "advertisements_declined",
            "advertisements_cancelled",
            "keep_alives");
    final DataLossLog losses = new DataLossLog();

    private final ProtectionDomain domain;
    private final EventQueue events;

    private final Set<SdpStream> streams = ConcurrentHashMap.newKeySet();
    private final Map<Acceptor, SdpListener> ports = new HashMap<>();
    private final Map<CompletionQueue, CompletionNotifier> armed = new ConcurrentHashMap<>();

    private final Queue<CompletionNotifier> deferredArms = new ConcurrentLinkedQueue<>();

    /** At most a few for each stream. */
    private final Queue<Runnable> tasks = new ConcurrentLinkedQueue<>();

    private final AtomicInteger portsGiven =
            new AtomicInteger(ThreadLocalRandom.current().nextInt(PORTS));
    private final Thread thread;
    private final boolean ownsDevice;
    private final Predicate<? super ConnectRequest> filter;
    private final Runnable closeHook = this::onDeviceClosing;

    /** Held while the stack closes, so that the device waits for a close that is under way. */
    private final ReentrantLock closeLock = new ReentrantLock();

    private volatile boolean closing;
    private volatile boolean closed;

    /**
     * Starts a stack, which closes before its device does.
     *
     * @param clock what the peers' silence is measured on
     * @param ownsDevice whether the end of the process closes the device too
     * @param filter says which requests the ports take
     */
    public SdpStack(Device device, LongSupplier clock, boolean ownsDevice, Predicate<? super ConnectRequest> filter)
            throws RdmaException {
        this.device = device;
        this.filter = filter;
        this.clock = clock;
        this.ownsDevice = ownsDevice;
        domain = device.createProtectionDomain();
        events = device.createEventQueue();
        thread = Threads.start("verbena-sdp", this::run);
        ProcessExit.add(this);
        device.addCloseHook(closeHook);
    }

    /** Starts to connect, for up to so many milliseconds, or {@link SdpStream#PEER_TIMEOUT} if that is 0. */
    public SdpStream connect(InetSocketAddress peer, int millis) throws IOException {
        try {
            requireOpen();
            SdpStream stream = new SdpStream(
                    this,
                    peer.getAddress().isAnyLocalAddress()
                            ? new InetSocketAddress(InetAddress.getLoopbackAddress(), peer.getPort())
                            : peer,
                    millis);
            // A close that began meanwhile may have missed it.
            if (closing) {
                stream.reset();
                requireOpen();
            }
            return stream;
        } catch (RdmaException e) {
            throw toSocketException(e.failure());
        } catch (LimitExceededException | IllegalStateException e) {
            throw new SocketException(e.getMessage(), e);
        } finally {
            ProcessExit.holdIfExiting();
        }
    }

    public SdpListener listen(InetSocketAddress local, int backlog) throws IOException {
        try {
            // A request can come before the port is in the map.
            synchronized (ports) {
                requireOpen();
                SdpListener listener = new SdpListener(this, local, backlog, events);
                listener.acceptors().forEach(acceptor -> ports.put(acceptor, listener));
                return listener;
            }
        } catch (RdmaException e) {
            throw toSocketException(e.failure());
        } catch (LimitExceededException | IllegalStateException e) {
            throw new SocketException(e.getMessage(), e);
        } finally {
            ProcessExit.holdIfExiting();
        }
    }

    boolean isClosing() {
        return closing;
    }

    private void requireOpen() throws SocketException {
        if (closing) {
            throw new SocketException("SDP is closed on this device");
        }
    }

    static SocketException toSocketException(Failure failure) {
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

    SdpQueuePair createQueuePair(SdpStream stream) throws RdmaException {
        SdpQueuePair qp = new SdpQueuePair(device, domain, events);
        qp.queuePair.setAttachment(stream);
        return qp;
    }

    /**
     * Returns whether a grant on this memory would admit one peer alone. All streams share one domain, so any other grant would let one
     * stream's peer read another's data. An adapter binds no window to read-only memory.
     */
    boolean canAdvertise(MemorySegment memory) {
        return device.capabilities().supports(Feature.EXCLUSIVE_GRANTS)
                && (!memory.isReadOnly() || device.info().port().isEmpty());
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

    void add(SdpStream stream) {
        streams.add(stream);
        events.wakeUp();
    }

    boolean remove(SdpStream stream) {
        disarm(stream.completions());
        return streams.remove(stream);
    }

    void remove(SdpListener listener) {
        synchronized (ports) {
            listener.acceptors().forEach(ports::remove);
        }
    }

    void arm(CompletionQueue completions, CompletionNotifier notifier) {
        armed.put(completions, notifier);
        completions.requestEvent(events);
    }

    void disarm(CompletionQueue completions) {
        armed.remove(completions);
    }

    /** Has the event thread check again, after about {@link #ARM_DELAY}, whether the stream's CQ must be armed. */
    void deferArm(CompletionNotifier notifier) {
        deferredArms.add(notifier);
        if (!Thread.currentThread().equals(thread)) {
            events.wakeUp();
        }
    }

    void execute(Runnable task) {
        tasks.add(task);
        events.wakeUp();
    }

    private void run() {
        long armedAt = System.nanoTime();
        long stoppedNanos = stoppedNanos();
        for (long tickedAt = armedAt; !closed && !device.isClosed(); ) {
            nextEvent().ifPresent(event -> runLoggingFailure(() -> onEvent(event)));
            for (int left = tasks.size(); left > 0; left--) {
                runLoggingFailure(tasks.remove());
            }
            if (System.nanoTime() - armedAt >= ARM_DELAY.toNanos()) {
                armedAt = System.nanoTime();
                for (int left = deferredArms.size(); left > 0; left--) {
                    runLoggingFailure(deferredArms.remove()::onDeferredArm);
                }
            }
            if (System.nanoTime() - tickedAt >= TICK.toNanos()) {
                tickedAt = System.nanoTime();
                long now = clock.getAsLong();
                streams.forEach(stream -> runLoggingFailure(() -> stream.onTick(now)));
                // A socket's timeout counts a stop of the process, and the device's waits do not. So waiting callers
                // are woken to check their deadlines.
                if (stoppedNanos() - stoppedNanos > TICK.toNanos()) {
                    stoppedNanos = stoppedNanos();
                    streams.forEach(stream -> runLoggingFailure(() -> stream.runLocked(stream.notifier::signalAll)));
                }
            }
        }
    }

    /** Grows by the time for which the process is stopped. */
    private static long stoppedNanos() {
        return System.nanoTime() - Verbena.nanoTime();
    }

    private Optional<Event> nextEvent() {
        try {
            return events.next(!deferredArms.isEmpty() ? ARM_DELAY : streams.isEmpty() ? IDLE_TICK : TICK);
        } catch (RdmaException interruptedOrClosed) {
            // A container may interrupt every thread that it finds, which is no reason to end the connections.
            var _ = Thread.interrupted();
            return Optional.empty();
        }
    }

    private static void runLoggingFailure(Runnable task) {
        try {
            task.run();
        } catch (RuntimeException e) {
            Log.warn("serving an SDP connection failed", e);
        }
    }

    private void onEvent(Event event) {
        switch (event) {
            case Event.ConnectRequested(ConnectRequest request) ->
                portOf(request).ifPresent(listener -> offer(request, listener));
            case Event.Connected(QueuePair queuePair, PeerInfo peer) ->
                streamOf(queuePair).onConnected(peer);
            case Event.ConnectFailed(QueuePair queuePair, Failure failure) ->
                streamOf(queuePair).onEnded(queuePair, failure);
            case Event.Disconnected(QueuePair queuePair, Failure failure) ->
                streamOf(queuePair).onEnded(queuePair, failure);
            case Event.CompletionsReady(CompletionQueue queue) ->
                Optional.ofNullable(armed.remove(queue)).ifPresent(CompletionNotifier::onCompletions);
            default -> {}
        }
    }

    private void offer(ConnectRequest request, SdpListener listener) {
        if (filter.test(request)) {
            listener.onRequest(request);
        } else {
            counters.increment("connections_refused");
            request.reject("the listener does not admit this peer");
        }
    }

    private static SdpStream streamOf(QueuePair queuePair) {
        return (SdpStream) requireNonNull(queuePair.attachment());
    }

    private Optional<SdpListener> portOf(ConnectRequest request) {
        synchronized (ports) {
            return Optional.ofNullable(ports.get(request.acceptor()));
        }
    }

    /** Stops listening and connecting, and makes every stream an orphan. */
    void abandon() {
        stopListening();
        streams.forEach(stream -> stream.runLocked(stream.teardown::abandon));
    }

    /** The connections that were not accepted are reset with the others. */
    private void stopListening() {
        Set<SdpListener> open;
        synchronized (ports) {
            closing = true;
            open = Set.copyOf(ports.values());
        }
        open.forEach(SdpListener::stop);
    }

    /** Waits uninterruptibly until what was written has arrived or is recorded as lost. */
    void flush() {
        // All start at once, so that their limits do not add up.
        streams.forEach(stream -> flush(stream, WaitMode.NEVER));
        streams.forEach(stream -> flush(stream, WaitMode.UNINTERRUPTIBLY));
    }

    private static boolean flush(SdpStream stream, WaitMode wait) {
        return stream.callLocked(() -> stream.teardown.flush(wait));
    }

    /** Tells the peers what they need to know before this process halts with sockets open. */
    void prepareToHalt() {
        streams.forEach(stream -> stream.runLocked(stream.teardown::prepareToHalt));
    }

    /** Closes, and leaves it to the caller to report lost data. */
    void closeAtExit() {
        drainAndStop(!ownsDevice);
        if (ownsDevice) {
            device.close();
        }
    }

    /**
     * Closes every stream and port, and waits until what was written has arrived. An interrupt that comes meanwhile ends the wait.
     *
     * @throws UncheckedIOException if any connection has lost written data that no call has failed for
     */
    @Override
    public void close() {
        drainAndStop(true);
        throwLosses();
    }

    /** The device releases everything itself, and may be closing on the very thread that a wait for that would need. */
    private void onDeviceClosing() {
        drainAndStop(false);
        throwLosses();
    }

    private void throwLosses() {
        ProcessExit.holdIfExiting();
        losses.take().ifPresent(loss -> {
            throw new UncheckedIOException(loss, new SocketException(loss));
        });
    }

    private void drainAndStop(boolean awaitsRelease) {
        boolean interrupted = Thread.interrupted();
        closeLock.lock();
        try {
            if (closed) {
                return;
            }
            stopListening();
            streams.forEach(stream -> stream.runLocked(stream.teardown::closeForStack));
            boolean isFlushed = streams.stream().allMatch(stream -> flush(stream, WaitMode.ON_A_CHANNEL));
            interrupted |= Thread.interrupted();
            stop(isFlushed ? "SDP is closed on this device" : "the wait for it was interrupted");
            if (awaitsRelease) {
                awaitRelease();
            }
        } finally {
            closeLock.unlock();
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    private void stop(String why) {
        closed = true;
        events.wakeUp();
        Threads.awaitEnd(thread);
        streams.forEach(stream -> stream.runLocked(() -> {
            stream.abort(why);
            stream.reset();
        }));
        domain.closeLater();
        device.removeCloseHook(closeHook);
        ProcessExit.remove(this);
    }

    private void awaitRelease() {
        long deadline = Verbena.nanoTime() + RELEASE_LIMIT.toNanos();
        while (!domain.isClosed() && Verbena.nanoTime() - deadline < 0) {
            LockSupport.parkNanos(RELEASE_STEP.toNanos());
        }
    }
}
