/** The {@code verbena} command. */
@SuppressWarnings("requires-automatic") // HdrHistogram and Prometheus have no module descriptors.
module dev.verbena.cli {
    requires dev.verbena.ipoib;
    requires dev.verbena.common;
    requires dev.verbena.sdp;
    requires dev.verbena.iser;
    requires com.fasterxml.jackson.core;
    requires dev.verbena.core;
    requires dev.verbena.nfs;
    requires HdrHistogram;
    requires info.picocli;
    requires io.prometheus.metrics.exporter.httpserver;
    requires io.prometheus.metrics.model;
    requires java.management;
    requires jdk.httpserver;

    opens dev.verbena.cli to
            info.picocli;
    opens dev.verbena.cli.iser to
            info.picocli;
    opens dev.verbena.cli.nfs to
            info.picocli;
    opens dev.verbena.cli.perf to
            info.picocli;
    opens dev.verbena.cli.ping to
            info.picocli;
    opens dev.verbena.cli.report to
            info.picocli;
    opens dev.verbena.cli.support to
            info.picocli;

    provides java.lang.System.LoggerFinder with
            dev.verbena.cli.ErrorLog;
}
