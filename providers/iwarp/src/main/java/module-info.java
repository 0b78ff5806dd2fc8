/** A software iWARP device. It exports nothing: open it by its name, {@code iwarp}. */
module dev.verbena.iwarp {
    requires dev.verbena.core;
    requires dev.verbena.soft;

    provides dev.verbena.spi.Provider with
            dev.verbena.iwarp.IwarpProvider;
}
