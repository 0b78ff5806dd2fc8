package dev.verbena.examples.mistakes;

import dev.verbena.Device;
import dev.verbena.Region;
import java.io.IOException;

/** Native code keeps the address of a table, and writes to it after the table is freed. */
final class WriteAfterFree {
    private WriteAfterFree() {}

    static void faulty(Device device) throws IOException {
        try (Link link = new Link(device)) {
            Region table = device.defaultDomain().allocate(64);
            long address = table.segment().address();
            link.postWrite(table);
            link.awaitCompletion();
            table.close();
            NativeCode.setEntry(address, 2, 0);
        }
    }

    static void corrected(Device device) throws IOException {
        try (Link link = new Link(device)) {
            Region table = device.defaultDomain().allocate(64);
            long address = table.segment().address();
            link.postWrite(table);
            link.awaitCompletion();
            NativeCode.setEntry(address, 2, 0);
            table.close();
        }
    }

    static void main(String[] args) throws Exception {
        Twins.run(args, WriteAfterFree::faulty, WriteAfterFree::corrected);
    }
}
