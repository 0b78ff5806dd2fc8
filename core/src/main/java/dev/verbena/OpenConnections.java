package dev.verbena;

import java.io.UncheckedIOException;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/** The {@link Connection}s that a program holds, which their device closes if the program has not. Thread-safe. */
final class OpenConnections {
    private final Device device;
    private final ConnectionGroup open;

    OpenConnections(Device device) {
        this.device = device;
        open = new ConnectionGroup(device);
    }

    void add(Connection connection) {
        open.add(connection);
    }

    void remove(Connection connection) {
        open.remove(connection);
    }

    /** Closes them side by side, so that a silent peer holds up no other. Throws what the first to fail threw. */
    void closeAll() {
        ConnectionGroup closing = new ConnectionGroup(device);
        AtomicReference<@Nullable UncheckedIOException> failure = new AtomicReference<>();
        for (Connection connection : open.snapshot()) {
            closing.add(connection);
            device.waiting.scheduler.start("verbena-close", () -> {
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
            closing.awaitEmpty(device.waiting.deadlineAfter(WaitStrategy.FOREVER));
        } catch (RdmaException interrupted) {
            if (closing.snapshot().stream().anyMatch(Connection::owesMessages)) {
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
