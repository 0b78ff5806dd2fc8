/** The Java half of Verbena's libibverbs, which {@code verbena run} gives to a program. Only the library's C half calls it. */
module dev.verbena.run {
    requires dev.verbena.core;
    requires dev.verbena.rdmacore;
}
