/** The driver, baselines and probes of {@code benchmarks/run}. */
@SuppressWarnings("requires-automatic") // HdrHistogram and Aeron have no module descriptors.
module dev.verbena.benchmarks {
    requires dev.verbena.ipoib;
    requires dev.verbena.sdp;
    requires dev.verbena.iser;
    requires com.fasterxml.jackson.core;
    requires dev.verbena.core;
    requires dev.verbena.nfs;
    requires HdrHistogram;
    requires info.picocli;
    requires io.aeron.all;
    requires jdk.management;

    opens dev.verbena.benchmarks to
            info.picocli;
}
