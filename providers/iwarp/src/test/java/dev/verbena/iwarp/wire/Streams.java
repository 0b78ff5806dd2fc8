package dev.verbena.iwarp.wire;

import dev.verbena.testkit.sim.SimulationOptions;

/** Kinds of stream, which send the same bytes down different paths of the device. */
enum Streams {
    GATHERING,
    STAGED,
    BYTE_BY_BYTE;

    SimulationOptions options() {
        SimulationOptions plain = SimulationOptions.seeded(1);
        return switch (this) {
            case GATHERING -> plain;
            case STAGED -> plain.withGathering(false);
            case BYTE_BY_BYTE -> plain.withTransferLimit(1, 1);
        };
    }
}
