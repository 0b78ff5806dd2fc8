package dev.verbena.internal.connection;

import dev.verbena.Connection;
import dev.verbena.Device;
import dev.verbena.RdmaException;
import dev.verbena.Verbena;
import java.io.UncheckedIOException;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/** The {@link Connection}s that a program holds, which their device closes if the program has not. Thread-safe. */
public final class OpenConnections {
    public final Device device;
    final ConnectionGroup open;
    final SendBufferPool sendBuffers = new SendBufferPool();

    public OpenConnections(Device device) {
        this.device = device;
        open = new ConnectionGroup(device);
    }

    /** Closes them side by side, so that a silent peer holds up no other. Throws what the first to fail threw. */
    public void closeAll() {
        ConnectionGroup closing = new ConnectionGroup(device);
        AtomicReference<@Nullable UncheckedIOException> failure = new AtomicReference<>();
        for (Session connection : open.snapshot()) {
            closing.add(connection);
            device.startThread("verbena-close", () -> {
                try {
                    connection.close();
                } catch (UncheckedIOException e) {
                    failure.compareAndSet(null, e);
                } finally {
                    closing.remove(connection);
                }
            });
        }
        try {
            closing.awaitEmpty(Verbena.FOREVER);
        } catch (RdmaException interrupted) {
            if (closing.snapshot().stream().anyMatch(Session::owesMessages)) {
                failure.compareAndSet(
                        null,
                        new UncheckedIOException(
                                new RdmaException("deliver the last messages of " + device, interrupted.failure())));
            }
        }
        UncheckedIOException first = failure.get();
        if (first != null) {
            throw new UncheckedIOException(first.getMessage(), first.getCause());
        }
    }
}
