package dev.verbena.testkit;

/** The two ends of a connection, which close with the {@link Testbed} unless the test closes them before. */
public record Pair<T>(T client, T server) {}
