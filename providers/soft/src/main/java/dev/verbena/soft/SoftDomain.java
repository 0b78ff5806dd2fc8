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
    public RegionDriver register(MemorySegment segment) {
        return new Registration(segment);
    }

    @Override
    public QueuePairDriver createQueuePair(QueuePairSetup setup) {
        return device.createQueuePair(this, setup);
    }

    @Override
    public SharedReceiveQueueDriver createSharedReceiveQueue(WorkQueue receives, Runnable onLow) {
        return new Receives(receives, onLow);
    }

    @Override
    public AddressHandleDriver createAddressHandle(InetAddress address) throws RdmaException {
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
        public GrantDriver share(long offset, long length, Set<Access> access, @Nullable QueuePairDriver holder) {
            return grant(OptionalLong.empty(), offset, length, access, (SoftQueuePair) holder);
        }

        @Override
        public GrantDriver shareAt(long address, long offset, long length, Set<Access> access) {
            return grant(OptionalLong.of(address), offset, length, access, null);
        }

        private GrantDriver grant(
                OptionalLong address, long offset, long length, Set<Access> access, @Nullable SoftQueuePair holder) {
            MemorySegment range = segment.asSlice(offset, length);
            // So that no other thread draws the same key meanwhile.
            synchronized (device.grants) {
                RemoteRegion drawn = device.grants.nameFor(segment, offset, length);
                RemoteRegion remote = new RemoteRegion(address.orElse(drawn.address()), length, drawn.key());
                SoftGrant grant = new SoftGrant(device, SoftDomain.this, holder, range, remote, access);
                device.grants.add(grant);
                return grant;
            }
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
