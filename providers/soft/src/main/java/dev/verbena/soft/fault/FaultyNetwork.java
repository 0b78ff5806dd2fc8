package dev.verbena.soft.fault;

import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.DatagramPort;
import dev.verbena.soft.net.IoVector;
import dev.verbena.soft.net.Network;
import dev.verbena.soft.net.StreamListener;
import dev.verbena.soft.net.UdpAddress;
import dev.verbena.soft.net.WrappedNetwork;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A network with faults. Those of packets befall what its device sends, and a partition stops both directions. */
public final class FaultyNetwork extends WrappedNetwork {
    private static final int MAX_ORPHANS = 1024;
    private static final int STAGING_BYTES = 64 * 1024;

    /** In a partition the sockets may be ready and go unheeded, so the background thread naps and does not wait on them. */
    private static final long NAP_NANOS = 1_000_000;

    private final Set<FaultyStream> open = new LinkedHashSet<>();
    private final Set<FaultyStream> busy = new LinkedHashSet<>();

    /** Closed by the device, with something still to send. */
    private final Set<FaultyStream> orphans = new LinkedHashSet<>();

    private final List<FaultyPort> ports = new ArrayList<>();

    private final Shared shared;
    private volatile long nextDue;
    private volatile boolean backgroundWaits;
    private @Nullable IoVector vector;

    // Only the first worker's network reports on the port.
    private @Nullable Consumer<Boolean> onPortChanged;
    private @Nullable Plan reportedPlan;
    private int reportedChanges;

    /** The faults must have a seed. They begin now. */
    public FaultyNetwork(Network inner, Faults faults) {
        this(inner, new Shared(new Plan(faults, inner.scheduler().nanoTime())));
    }

    private FaultyNetwork(Network inner, Shared shared) {
        super(inner);
        this.shared = shared;
        nextDue = inner.scheduler().nanoTime();
        shared.networks.add(this);
    }

    @Override
    protected Network wrapSibling(Network sibling) {
        return new FaultyNetwork(sibling, shared);
    }

    /** Returns the one that a network is or wraps, if any. */
    public static @Nullable FaultyNetwork in(Network network) {
        return network.isOrWraps(FaultyNetwork.class) ? network.unwrap(FaultyNetwork.class) : null;
    }

    /** Returns the network itself if there are no faults. If they lack a seed, one is drawn and logged. */
    public static Network around(Network network, Faults faults) {
        if (faults.isEmpty()) {
            return network;
        }
        return new FaultyNetwork(network, faults.seededBy(() -> {
            long seed = network.random().nextInt(Integer.MAX_VALUE);
            if (faults.touchesPackets()) {
                System.getLogger("dev.verbena")
                        .log(
                                System.Logger.Level.INFO,
                                "faults are on; add seed=" + seed + " to get the same ones again");
            }
            return seed;
        }));
    }

    /** Replaces the faults, whose times and counts start afresh. What is held back keeps its time. Any thread. */
    public void begin(Faults faults) {
        shared.plan = new Plan(faults, now());
        shared.networks.forEach(Network::summonBackground);
    }

    /** Any thread. */
    public VerbFaults verbFaults() {
        return plan().verbs;
    }

    /** Sets who is told, under the worker's lock, whether the port is now active. Called before the worker starts. */
    public void reportPortTo(Consumer<Boolean> listener) {
        onPortChanged = listener;
    }

    private void reportPort(Consumer<Boolean> listener, Plan current, long now) {
        if (!current.equals(reportedPlan)) {
            if (reportedChanges % 2 == 1) {
                listener.accept(true);
            }
            reportedPlan = current;
            reportedChanges = 0;
        }
        for (int changes = current.portChanges(now); reportedChanges < changes; ) {
            listener.accept(++reportedChanges % 2 == 0);
        }
    }

    @Override
    public ByteStream connect(InetSocketAddress from, InetSocketAddress peer) throws IOException {
        plan().countCall();
        return super.connect(from, peer);
    }

    @Override
    public StreamListener listen(InetSocketAddress local, int backlog) throws IOException {
        plan().countCall();
        return super.listen(local, backlog);
    }

    @Override
    public DatagramPort bind(
            InetAddress host, UdpAddress local, DatagramPort.Options options, DatagramPort.Receiver receiver)
            throws IOException {
        plan().countCall();
        FaultyPort port = new FaultyPort(this, receiver, shared.portsMade.getAndIncrement());
        port.attach(super.bind(host, local, options, port));
        ports.add(port);
        return port;
    }

    void forget(FaultyPort port) {
        ports.remove(port);
    }

    @Override
    protected ByteStream wrap(ByteStream stream, boolean accepted) throws IOException {
        if (accepted) {
            try {
                plan().countCall();
            } catch (IOException e) {
                stream.close(true);
                throw e;
            }
        }
        // The two ends of a connection differ even if their devices have one seed.
        FaultyStream faulty = new FaultyStream(
                this, stream, 2 * shared.streamsMade.getAndIncrement() + (accepted ? 1 : 0), !accepted);
        open.add(faulty);
        return faulty;
    }

    @Override
    public int dispatch() throws IOException {
        Plan current = plan();
        long now = now();
        setDue(now + current.nanosToChange(now));
        if (onPortChanged != null) {
            reportPort(onPortChanged, current, now);
        }
        int count = 0;
        // In a partition, what a stream receives waits, and what a port receives is lost.
        if (current.isCut(now) && ports.isEmpty()) {
            List.copyOf(open).forEach(FaultyStream::timeOutIfCutTooLong);
        } else {
            count = super.dispatch();
        }
        for (int index = 0; index < ports.size(); index++) {
            count += ports.get(index).serve(now);
        }
        if (!busy.isEmpty()) {
            for (FaultyStream stream : List.copyOf(busy)) {
                count += stream.serve() ? 1 : 0;
            }
        }
        return count;
    }

    void forget(FaultyStream leaving) {
        open.remove(leaving);
        busy.remove(leaving);
    }

    void adopt(FaultyStream joining) {
        open.add(joining);
        review(joining);
    }

    /** Takes note of a stream's new state. */
    void review(FaultyStream stream) {
        if (stream.closed) {
            open.remove(stream);
        }
        if (!stream.isBusy()) {
            busy.remove(stream);
            orphans.remove(stream);
            return;
        }
        busy.add(stream);
        long now = now();
        wakeIn(stream.nanosToNext(now, plan().isCut(now)));
        if (stream.closed && orphans.add(stream) && orphans.size() > MAX_ORPHANS) {
            orphans.iterator().next().hurry();
        }
    }

    void wakeIn(long nanos) {
        long due = now() + nanos;
        if (due - nextDue < 0) {
            setDue(due);
        }
    }

    private void setDue(long due) {
        boolean sooner = due - nextDue < 0;
        nextDue = due;
        if (sooner && backgroundWaits) {
            summonBackground();
        }
    }

    Plan plan() {
        return shared.plan;
    }

    long now() {
        return scheduler().nanoTime();
    }

    boolean isCut() {
        return plan().isCut(now());
    }

    IoVector vector() {
        if (vector == null) {
            vector = new IoVector(Arena.ofAuto(), STAGING_BYTES);
        }
        return vector;
    }

    @Override
    public void startBackground(String name, Background device) {
        super.startBackground(name, new Driven(device));
    }

    @Override
    public void close() {
        List.copyOf(busy).forEach(FaultyStream::hurry);
        super.close();
    }

    /** What the networks of a device's workers have in common. */
    private static final class Shared {
        final List<Network> networks = new CopyOnWriteArrayList<>();
        final AtomicLong streamsMade = new AtomicLong();
        final AtomicLong portsMade = new AtomicLong();
        volatile Plan plan;

        Shared(Plan plan) {
            this.plan = plan;
        }
    }

    /** The worker, with the times of the faults added to those of its timers. */
    private final class Driven implements Background {
        private final Background device;
        private long workedAt = now() - NAP_NANOS;

        Driven(Background device) {
            this.device = device;
        }

        @Override
        public long standbyNanosLeft() {
            long left = device.standbyNanosLeft();
            return isCut() ? Math.max(left, workedAt + NAP_NANOS - now()) : left;
        }

        @Override
        public int work() {
            workedAt = now();
            return device.work();
        }

        @Override
        public long beginWait() {
            long wait = device.beginWait();
            backgroundWaits = true;
            return Math.min(wait, Math.max(0, nextDue - now()));
        }

        @Override
        public void endWait() {
            backgroundWaits = false;
            device.endWait();
        }

        @Override
        public void onCrash(Throwable cause) {
            device.onCrash(cause);
        }
    }
}
