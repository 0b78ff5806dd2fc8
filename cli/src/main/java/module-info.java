/** The {@code verbena} command. */
@SuppressWarnings("requires-automatic") // HdrHistogram has no module descriptor.
module dev.verbena.cli {
    requires com.fasterxml.jackson.core;
    requires dev.verbena.core;
    requires HdrHistogram;
    requires info.picocli;
    requires java.management;

    opens dev.verbena.cli to
            info.picocli;

    provides java.lang.System.LoggerFinder with
            dev.verbena.cli.ErrorLog;
}
