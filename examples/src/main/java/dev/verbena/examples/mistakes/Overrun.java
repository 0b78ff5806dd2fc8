package dev.verbena.examples.mistakes;

import dev.verbena.Device;
import dev.verbena.Region;
import java.io.IOException;

/** Native code sets up a table, and writes one entry too many. */
final class Overrun {
    private static final int ENTRIES = 8;

    private Overrun() {}

    static void faulty(Device device) throws IOException {
        try (Region table = device.defaultDomain().allocate(ENTRIES * Long.BYTES)) {
            for (int entry = 0; entry <= ENTRIES; entry++) {
                NativeCode.setEntry(table.segment().address(), entry, -1);
            }
        }
    }

    static void corrected(Device device) throws IOException {
        try (Region table = device.defaultDomain().allocate(ENTRIES * Long.BYTES)) {
            for (int entry = 0; entry < ENTRIES; entry++) {
                NativeCode.setEntry(table.segment().address(), entry, -1);
            }
        }
    }

    static void main(String[] args) throws Exception {
        Twins.run(args, Overrun::faulty, Overrun::corrected);
    }
}
