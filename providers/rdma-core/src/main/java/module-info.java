/** RDMA adapters, through libibverbs and librdmacm. It exports nothing to programs: open it by its name, {@code native}. */
module dev.verbena.rdmacore {
    requires dev.verbena.core;

    exports dev.verbena.rdmacore.ffi to
            dev.verbena.run;

    provides dev.verbena.spi.Provider with
            dev.verbena.rdmacore.NativeProvider;
}
