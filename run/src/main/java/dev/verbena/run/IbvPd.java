package dev.verbena.run;

import dev.verbena.ProtectionDomain;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import java.lang.foreign.MemorySegment;

/** A protection domain. */
final class IbvPd extends IbvObject {
    final ProtectionDomain domain;

    /** The target of a Read of no bytes. */
    final Region emptyRegion;

    IbvPd(IbvContext context, long address) throws Refusal, RdmaException {
        super(context, address);
        domain = adapter.device.createProtectionDomain();
        emptyRegion = domain.registerUnchecked(MemorySegment.NULL);
    }

    /** A region that the program has deregistered may not have closed yet. */
    @Override
    void release() {
        emptyRegion.closeLater();
        domain.closeLater();
    }

    @Override
    public String toString() {
        return "protection domain";
    }
}
