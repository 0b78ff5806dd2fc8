/** Verbs, the connection manager, the blocking {@code Connection}, and the SPI that providers implement. */
module dev.verbena.core {
    requires static transitive org.jspecify;
    requires java.management;
    requires jdk.jfr;

    exports dev.verbena;
    exports dev.verbena.spi;

    uses dev.verbena.spi.Provider;
}
