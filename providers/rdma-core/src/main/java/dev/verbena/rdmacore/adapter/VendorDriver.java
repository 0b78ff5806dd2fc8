package dev.verbena.rdmacore.adapter;

import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_WITH_INV;

/** The drivers that need workarounds, recognised by their vendor ID. Seen in Linux 6.12. */
public enum VendorDriver {
    /**
     * Checks a remote access against the region behind a window, and not against the window. Flags an invalidation with the
     * kernel's bit, and not the library's. Takes 7 retries to mean for ever, also after a timeout.
     */
    RXE,

    /** Does not report invalidations, lets a Read outlive its key, never notifies of a solicited completion, and needs no remote right for a Read's target. */
    SIW,

    /** Gives Read depths from this side's view, ignores the fence of a Write, and wants no segment in an empty Read. */
    CHELSIO,

    /** On iWARP, a connect request lacks the peer's Read depths, and an accept ignores the depths that it is given. */
    INTEL,

    OTHER;

    private static final int KERNEL_WITH_INVALIDATE = 4;
    private static final long ADDRESS_SPACE = 1L << 47;

    static VendorDriver of(int vendor) {
        return switch (vendor) {
            case 0xFFFFFF -> RXE;
            case 0x626D74 -> SIW;
            case 0x1425 -> CHELSIO;
            case 0x8086 -> INTEL;
            default -> OTHER;
        };
    }

    public boolean isHardware() {
        return this != RXE && this != SIW;
    }

    /** rxe lists a region's pages in one allocation of at most 4 MiB, whatever limit it reports. */
    long largestRegion() {
        return this == RXE ? (1L << 30) - 4096 : ADDRESS_SPACE;
    }

    public int invalidationFlags() {
        return IBV_WC_WITH_INV | (this == RXE ? KERNEL_WITH_INVALIDATE : 0);
    }
}
