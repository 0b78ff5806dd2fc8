package dev.verbena.soft;

import dev.verbena.Access;
import dev.verbena.RdmaException;
import dev.verbena.RemoteRegion;
import dev.verbena.soft.net.AnonymousMemory;
import dev.verbena.spi.AddressHandleDriver;
import dev.verbena.spi.DomainDriver;
import dev.verbena.spi.GrantDriver;
import dev.verbena.spi.QueuePairDriver;
import dev.verbena.spi.QueuePairSetup;
import dev.verbena.spi.RegionDriver;
import dev.verbena.spi.SharedReceiveQueueDriver;
import dev.verbena.spi.WorkQueue;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.util.OptionalLong;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** A protection domain, which for a software device is an identity and no more. */
public final class SoftDomain implements DomainDriver {
    private final SoftDevice device;

    SoftDomain(SoftDevice device) {
        this.device = device;
    }

    @Override
    public RegionDriver register(MemorySegment segment) throws RdmaException {
        device.countCall("ibv_reg_mr");
        return new Registration(segment);
    }

    @Override
    public QueuePairDriver createQueuePair(QueuePairSetup setup) throws RdmaException {
        device.countCall("ibv_create_qp");
        return device.createQueuePair(this, setup);
    }

    @Override
    public SharedReceiveQueueDriver createSharedReceiveQueue(WorkQueue receives, Runnable onLow) throws RdmaException {
        device.countCall("ibv_create_srq");
        return new Receives(receives, onLow);
    }

    @Override
    public AddressHandleDriver createAddressHandle(InetAddress address) throws RdmaException {
        device.countCall("ibv_create_ah");
        return device.firstWorker().call(() -> device.newAddressHandle(address));
    }

    @Override
    public void close() {}

    private final class Registration implements RegionDriver {
        private final MemorySegment segment;
        private volatile boolean isAnonymous;

        Registration(MemorySegment segment) {
            this.segment = segment;
        }

        @Override
        public MemorySegment segment() {
            return segment;
        }

        @Override
        public GrantDriver share(long offset, long length, Set<Access> access, @Nullable QueuePairDriver holder)
                throws RdmaException {
            return grant(OptionalLong.empty(), offset, length, access, (SoftQueuePair) holder);
        }

        @Override
        public GrantDriver shareAt(long address, long offset, long length, Set<Access> access) throws RdmaException {
            return grant(OptionalLong.of(address), offset, length, access, null);
        }

        private GrantDriver grant(
                OptionalLong address, long offset, long length, Set<Access> access, @Nullable SoftQueuePair holder)
                throws RdmaException {
            // So that no other thread takes the same key meanwhile.
            synchronized (device.grants) {
                RemoteRegion drawn = device.grants.nameFor(segment, offset, length);
                return shareAs(
                        new RemoteRegion(address.orElse(drawn.address()), length, drawn.key()), offset, access, holder);
            }
        }

        @Override
        public GrantDriver shareAs(RemoteRegion name, long offset, Set<Access> access, @Nullable QueuePairDriver holder)
                throws RdmaException {
            device.countCall("ibv_alloc_mw");
            MemorySegment range = segment.asSlice(offset, name.length());
            synchronized (device.grants) {
                if (device.grants.find(name.key()) != null) {
                    throw new IllegalArgumentException("an open grant has that key; close it first, or choose another");
                }
                SoftGrant grant = new SoftGrant(device, SoftDomain.this, (SoftQueuePair) holder, range, name, access);
                device.grants.add(grant);
                return grant;
            }
        }

        @Override
        public void awaitRevoked() {
            // A transfer that found the memory usable holds its worker's lock until it has left it.
            device.startedWorkers().forEach(worker -> worker.locked(() -> {}));
        }

        @Override
        public void markAnonymous() {
            isAnonymous = true;
            AnonymousMemory.add(segment);
        }

        @Override
        public void close() {
            if (isAnonymous) {
                AnonymousMemory.remove(segment);
            }
        }
    }
}
