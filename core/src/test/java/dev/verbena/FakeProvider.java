package dev.verbena;

import dev.verbena.spi.AcceptorDriver;
import dev.verbena.spi.AddressHandleDriver;
import dev.verbena.spi.CompletionQueueDriver;
import dev.verbena.spi.ConnectRequestDriver;
import dev.verbena.spi.DeviceDriver;
import dev.verbena.spi.DomainDriver;
import dev.verbena.spi.EventDescriptorDriver;
import dev.verbena.spi.GrantDriver;
import dev.verbena.spi.Provider;
import dev.verbena.spi.QueuePairDriver;
import dev.verbena.spi.QueuePairSetup;
import dev.verbena.spi.RegionDriver;
import dev.verbena.spi.Scheduler;
import dev.verbena.spi.SharedReceiveQueueDriver;
import dev.verbena.spi.WorkQueue;
import dev.verbena.spi.WorkRequest;
import dev.verbena.spi.WorkerDriver;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.function.Consumer;
import java.util.function.IntUnaryOperator;

/** A provider with no wire. It records what the core asks of it, and a test completes the requests. */
class FakeProvider implements Provider {
    static final int DATAGRAM_SIZE = 1024;

    final List<FakeQueuePair> queuePairs = new ArrayList<>();

    /** The drivers that were closed, oldest first. */
    final List<String> closed = new ArrayList<>();

    /** How many threads sleep on each worker. */
    final AtomicIntegerArray sleepers = new AtomicIntegerArray(3);

    /** How often each worker was left to the device's own thread. */
    final AtomicIntegerArray handOvers = new AtomicIntegerArray(3);

    /** Is given a worker's index, and returns how much work it has found. */
    volatile IntUnaryOperator onProgress = _ -> 0;

    DeviceDriver.Events events;

    private final DeviceInfo info;

    FakeProvider() {
        this(EnumSet.allOf(Feature.class));
    }

    FakeProvider(Set<Feature> features) {
        Map<Limit, Long> limits = new EnumMap<>(Limit.class);
        EnumSet.allOf(Limit.class).forEach(limit -> limits.put(limit, 4096L));
        limits.putAll(Map.of(
                Limit.DATAGRAM_SIZE,
                (long) DATAGRAM_SIZE,
                Limit.READ_DEPTH,
                16L,
                Limit.QUEUE_PAIRS,
                3L,
                Limit.GRANTS,
                2L));
        info = new DeviceInfo("fake", "fake0", "none", new Capabilities("fake0", features, limits));
    }

    Device open() throws RdmaException {
        return Verbena.open(this, DeviceOptions.of(name()));
    }

    @Override
    public DeviceDriver open(DeviceOptions options, DeviceDriver.Events deviceEvents) {
        events = deviceEvents;
        return new FakeDevice();
    }

    @Override
    public int spiVersion() {
        return SPI_VERSION;
    }

    @Override
    public String name() {
        return "fake";
    }

    @Override
    public String description() {
        return "a provider with no wire";
    }

    @Override
    public List<DeviceInfo> devices() throws RdmaException {
        return List.of(info);
    }

    private final class FakeDevice implements DeviceDriver {
        @Override
        public DeviceInfo info() {
            return info;
        }

        @Override
        public Scheduler scheduler() {
            return Scheduler.SYSTEM;
        }

        @Override
        public DomainDriver createDomain() {
            return new FakeDomain();
        }

        @Override
        public EventDescriptorDriver openEventDescriptor() throws RdmaException {
            throw new RdmaException(Reason.DEVICE_UNAVAILABLE, "the fake has no descriptors");
        }

        @Override
        public int workerCount() {
            return 3;
        }

        @Override
        public WorkerDriver worker(int index) {
            return new WorkerDriver() {
                @Override
                public CompletionQueueDriver createCompletionQueue(int depth, CompletionQueueDriver.Events events) {
                    return new FakeCompletionQueue();
                }

                @Override
                public int progress() {
                    return onProgress.applyAsInt(index);
                }

                @Override
                public void beginSleep(boolean isPolled) {
                    sleepers.getAndIncrement(index);
                    handOvers.getAndAdd(index, isPolled ? 0 : 1);
                }

                @Override
                public void endSleep() {
                    sleepers.getAndDecrement(index);
                }
            };
        }

        @Override
        public InetAddress resolve(InetSocketAddress peer) throws RdmaException {
            throw new RdmaException(Reason.NO_ROUTE, "there is no wire");
        }

        @Override
        public AcceptorDriver listen(
                InetSocketAddress local, AcceptorOptions options, Consumer<ConnectRequestDriver> requests)
                throws RdmaException {
            throw new RdmaException(Reason.ADDRESS_UNAVAILABLE, "there is no wire");
        }

        @Override
        public void close() {
            closed.add("device");
        }
    }

    private final class FakeDomain implements DomainDriver {
        @Override
        public RegionDriver register(MemorySegment segment) {
            return new FakeRegion(segment);
        }

        @Override
        public QueuePairDriver createQueuePair(QueuePairSetup setup) {
            queuePairs.add(new FakeQueuePair(queuePairs.size() + 1, setup, () -> closed.add("queue pair")));
            return queuePairs.getLast();
        }

        @Override
        public SharedReceiveQueueDriver createSharedReceiveQueue(WorkQueue receives, Runnable onLow)
                throws RdmaException {
            throw new RdmaException(Reason.OUT_OF_RESOURCES, "no shared queue is left");
        }

        @Override
        public AddressHandleDriver createAddressHandle(InetAddress address) {
            return () -> closed.add("address handle");
        }

        @Override
        public void close() {
            closed.add("domain");
        }
    }

    private final class FakeRegion implements RegionDriver {
        private final MemorySegment segment;

        FakeRegion(MemorySegment segment) {
            this.segment = segment;
        }

        @Override
        public MemorySegment segment() {
            return segment;
        }

        @Override
        public GrantDriver shareAt(long address, long offset, long length, Set<Access> access) {
            return share(address, length, access, null);
        }

        @Override
        public GrantDriver share(long offset, long length, Set<Access> access, QueuePairDriver holder) {
            return new GrantDriver() {
                @Override
                public RemoteRegion remote() {
                    return new RemoteRegion(offset, length, 1);
                }

                @Override
                public boolean isValid() {
                    return true;
                }

                @Override
                public void close() {
                    closed.add("grant");
                }
            };
        }

        @Override
        public void close() {
            closed.add("region");
        }
    }

    final class FakeCompletionQueue implements CompletionQueueDriver {
        final Queue<WorkRequest> completed = new ArrayDeque<>();

        /** Runs after each look, as another thread might. */
        Runnable afterLook = () -> {};

        @Override
        public void refill(int wanted) {}

        @Override
        public WorkRequest next() {
            return completed.poll();
        }

        @Override
        public boolean hasCompletions() {
            boolean has = !completed.isEmpty();
            afterLook.run();
            return has;
        }

        @Override
        public void arm(boolean solicitedOnly) {}

        @Override
        public void close() {
            closed.add("completion queue");
        }
    }
}
