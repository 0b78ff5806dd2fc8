/** Small programs that show the API. The provider is found at run time, so only the core is required. */
module dev.verbena.examples {
    requires dev.verbena.core;
    requires dev.verbena.nfs;

    uses dev.verbena.spi.Provider;
}
