/** {@code verbena perf}: latency and bandwidth tests. Each has a load generator in the client and a responder in the server. */
@NullMarked
package dev.verbena.cli.perf;

import org.jspecify.annotations.NullMarked;
