package dev.verbena.rdmacore;

import dev.verbena.Addresses;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.rdmacore.adapter.Adapter;
import dev.verbena.rdmacore.ffi.CallFailed;
import dev.verbena.rdmacore.ffi.Downcalls;
import dev.verbena.rdmacore.ffi.NativeHandle;
import dev.verbena.rdmacore.ffi.Symbol;
import dev.verbena.rdmacore.ffi.VerbsStructs.AhAttr;
import dev.verbena.spi.AddressHandleDriver;
import java.lang.foreign.Arena;
import java.net.InetAddress;
import org.jspecify.annotations.Nullable;

/** An address handle, and the membership that a group needs on InfiniBand. */
record NativeAddressHandle(NativeHandle handle, @Nullable MulticastMembership membership)
        implements AddressHandleDriver {
    static NativeAddressHandle create(NativeDomain domain, InetAddress peer) throws RdmaException {
        NativeDevice device = domain.device;
        boolean joins = peer.isMulticastAddress() && device.adapter.fabric() == Adapter.Fabric.INFINIBAND;
        MulticastMembership membership = joins ? new MulticastMembership(device, peer) : null;
        try (Arena arena = Arena.ofConfined()) {
            long path = membership != null ? membership.path() : Downcalls.allocate(arena, AhAttr.BYTES);
            if (membership == null) {
                device.routes.describe(peer, path);
            }
            NativeHandle made =
                    device.libraries.createIn(domain.handle, Symbol.IBV_CREATE_AH, Symbol.IBV_DESTROY_AH, path);
            return new NativeAddressHandle(made, membership);
        } catch (CallFailed e) {
            if (membership != null) {
                membership.close();
            }
            if (CallFailed.isOutOfResources(e.errno)) {
                throw e.during("create an address handle");
            }
            throw new RdmaException(
                    Reason.NO_ROUTE,
                    "cannot find a path to " + Addresses.format(peer) + " (" + e.getMessage()
                            + "); check that it is up",
                    e);
        }
    }

    @Override
    public void close() {
        handle.close();
        if (membership != null) {
            membership.close();
        }
    }
}
