/** The Java half of Verbena's libibverbs and librdmacm, which {@code verbena run} gives to a program. Only their C half calls it, and the command's checks. */
module dev.verbena.run {
    requires dev.verbena.core;
    requires dev.verbena.rdmacore;
    requires dev.verbena.soft;

    exports dev.verbena.run to
            dev.verbena.cli;
    exports dev.verbena.run.guard to
            dev.verbena.cli;
}
