package dev.verbena.examples;

import dev.verbena.Device;
import dev.verbena.Listener;
import dev.verbena.Verbena;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** An example's server on loopback, with a device of its own. */
final class Server implements AutoCloseable {
    private final Device device;
    private final Listener listener;
    private final CompletableFuture<Void> ended = new CompletableFuture<>();

    Server(Body body) throws IOException {
        device = Verbena.open();
        listener = device.listen(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
        Thread.startVirtualThread(() -> {
            try {
                body.serve(device, listener);
                ended.complete(null);
            } catch (IOException | RuntimeException e) {
                ended.completeExceptionally(e);
            }
        });
    }

    InetSocketAddress address() {
        return listener.localAddress();
    }

    /** Stops the server, and throws what it threw. */
    @Override
    public void close() {
        try (device) {
            listener.close();
            ended.orTimeout(30, TimeUnit.SECONDS).join();
        }
    }

    interface Body {
        void serve(Device device, Listener listener) throws IOException;
    }
}
