/** Programs on gRPC. */
@NullMarked
package dev.verbena.engines.grpc;

import org.jspecify.annotations.NullMarked;
