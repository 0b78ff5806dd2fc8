/** A software RoCEv2 device. It exports nothing: open it by its name, {@code roce}. */
module dev.verbena.roce {
    requires dev.verbena.core;
    requires dev.verbena.soft;

    provides dev.verbena.spi.Provider with
            dev.verbena.roce.RoceProvider;
}
