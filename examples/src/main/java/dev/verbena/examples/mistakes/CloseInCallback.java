package dev.verbena.examples.mistakes;

import dev.verbena.Device;
import dev.verbena.Event;
import dev.verbena.QueuePairState;
import dev.verbena.Region;
import java.io.IOException;
import java.util.function.Consumer;

/** The peer resets a connection, and the event's callback deregisters the connection's memory, which can sleep. */
final class CloseInCallback {
    private CloseInCallback() {}

    static void faulty(Device device) throws IOException {
        Region buffer = device.defaultDomain().allocate(4096);
        onReset(device, _ -> buffer.close());
    }

    static void corrected(Device device) throws IOException {
        Region buffer = device.defaultDomain().allocate(4096);
        onReset(device, _ -> buffer.closeLater());
    }

    private static void onReset(Device device, Consumer<Event> callback) throws IOException {
        try (Link link = new Link(device)) {
            link.far.modify(QueuePairState.ERROR);
            link.events.await(Twins.PATIENCE);
            link.events.poll(callback, 1); // Disconnected
        }
    }

    static void main(String[] args) throws Exception {
        Twins.run(args, CloseInCallback::faulty, CloseInCallback::corrected);
    }
}
