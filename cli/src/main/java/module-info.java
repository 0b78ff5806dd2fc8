/** The {@code verbena} command. It is open, for picocli to set the options. */
@SuppressWarnings("requires-automatic") // HdrHistogram and Prometheus have no module descriptors.
open module dev.verbena.cli {
    requires dev.verbena.ipoib;
    requires dev.verbena.common;
    requires dev.verbena.sdp;
    requires dev.verbena.iser;
    requires ch.qos.logback.classic;
    requires ch.qos.logback.core;
    requires org.slf4j;
    requires com.fasterxml.jackson.core;
    requires dev.verbena.core;
    requires dev.verbena.nfs;
    requires dev.verbena.run;
    requires HdrHistogram;
    requires info.picocli;
    requires io.prometheus.metrics.exporter.httpserver;
    requires io.prometheus.metrics.core;
    requires io.prometheus.metrics.instrumentation.jvm;
    requires io.prometheus.metrics.model;
    requires java.management;
    requires jdk.httpserver;
    requires jdk.management;
    requires jdk.net;
    requires jdk.unsupported;

    provides java.lang.System.LoggerFinder with
            dev.verbena.cli.ErrorLog;
}
