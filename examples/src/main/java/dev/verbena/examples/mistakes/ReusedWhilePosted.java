package dev.verbena.examples.mistakes;

import dev.verbena.Device;
import dev.verbena.Region;
import java.io.IOException;

/** A buffer is filled with the next message while the device may still be reading the last. */
final class ReusedWhilePosted {
    private ReusedWhilePosted() {}

    static void faulty(Device device) throws IOException {
        try (Region buffer = device.defaultDomain().allocate(64);
                Link link = new Link(device)) {
            buffer.segment().setString(0, "one");
            link.postWrite(buffer);
            buffer.segment().setString(0, "two");
            link.awaitCompletion();
        }
    }

    static void corrected(Device device) throws IOException {
        try (Region buffer = device.defaultDomain().allocate(64);
                Link link = new Link(device)) {
            buffer.segment().setString(0, "one");
            link.postWrite(buffer);
            link.awaitCompletion();
            buffer.segment().setString(0, "two");
        }
    }

    static void main(String[] args) throws Exception {
        Twins.run(args, ReusedWhilePosted::faulty, ReusedWhilePosted::corrected);
    }
}
