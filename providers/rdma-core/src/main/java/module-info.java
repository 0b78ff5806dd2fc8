/** RDMA adapters, through libibverbs and librdmacm. It exports nothing: open it by its name, {@code native}. */
module dev.verbena.rdmacore {
    requires dev.verbena.core;

    provides dev.verbena.spi.Provider with
            dev.verbena.rdmacore.NativeProvider;
}
