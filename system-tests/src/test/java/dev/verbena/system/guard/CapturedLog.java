package dev.verbena.system.guard;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.logging.Handler;
import java.util.logging.LogRecord;
import java.util.logging.Logger;

/** Takes what Verbena logs, and keeps it off the console. */
final class CapturedLog extends Handler implements AutoCloseable {
    final List<LogRecord> records = new CopyOnWriteArrayList<>();
    volatile boolean throwing;

    private final Logger logger = Logger.getLogger("dev.verbena");

    CapturedLog() {
        logger.setUseParentHandlers(false);
        logger.addHandler(this);
    }

    @Override
    public void publish(LogRecord entry) {
        records.add(entry);
        if (throwing) {
            throw new OutOfMemoryError("a logger that fails");
        }
        if (Boolean.getBoolean("guard.show")) {
            System.err.println(entry.getMessage());
        }
    }

    @Override
    public void flush() {}

    @Override
    public void close() {
        logger.removeHandler(this);
        logger.setUseParentHandlers(true);
    }
}
