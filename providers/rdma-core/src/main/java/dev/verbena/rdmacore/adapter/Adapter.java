package dev.verbena.rdmacore.adapter;

import dev.verbena.DeviceInfo;

/**
 * One port of an adapter, which is one device of the provider.
 *
 * @param kernelName such as {@code mlx5_0}
 * @param readSegments the most that one Read may scatter into
 * @param windows which types of memory window it has, as bits 1 and 2
 */
public record Adapter(
        DeviceInfo info,
        String kernelName,
        int port,
        Fabric fabric,
        VendorDriver driver,
        int readSegments,
        int maxRequests,
        int windows) {
    public boolean hasWindows(int type) {
        return (windows & type) != 0;
    }

    public boolean isIwarp() {
        return fabric == Fabric.IWARP;
    }

    /** siw can corrupt a message if its socket fills during a post. */
    public boolean canGarble() {
        return driver == VendorDriver.SIW;
    }

    public boolean isIwarpHardware() {
        return isIwarp() && driver.isHardware();
    }

    /** irdma tells the side that accepts the Read depths only once it is connected (irdma_send_cm_event). */
    public boolean learnsReadDepthsLate() {
        return isIwarp() && driver == VendorDriver.INTEL;
    }

    public enum Fabric {
        INFINIBAND("InfiniBand"),
        ROCE("RoCE"),
        IWARP("iWARP");

        final String title;

        Fabric(String title) {
            this.title = title;
        }
    }
}
