package dev.verbena.run;

import dev.verbena.AddressHandle;
import dev.verbena.RdmaException;
import dev.verbena.rdmacore.ffi.VerbsStructs.Ah;

/** An address handle. */
final class IbvAh extends IbvObject {
    final IbvPd pd;
    final AddressHandle handle;

    IbvAh(long address, IbvPd pd, long attr) throws Refusal, RdmaException {
        super(pd.context, address, pd);
        this.pd = pd;
        handle = pd.domain.createAddressHandle(AhAttributes.peerOf(adapter, Refusal.requirePointer(attr, "attr")));
        Ah.PD.set(address, pd.address);
    }

    /** A Send that is posted still goes out. */
    @Override
    void release() {
        handle.closeLater();
    }

    @Override
    public String toString() {
        return "address handle";
    }
}
