package dev.verbena.cli.log;

import ch.qos.logback.classic.AsyncAppender;
import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.LoggerContext;
import ch.qos.logback.classic.util.LogbackMDCAdapter;
import dev.verbena.Addresses;
import dev.verbena.common.Log;
import org.jspecify.annotations.Nullable;
import org.slf4j.spi.LoggingEventBuilder;

/**
 * Hands entries to Logback, whose own thread writes them. So a reader of standard error that stalls costs lines, and holds up no client.
 * Logback is set up in code, which spares its search for configuration files. Thread-safe.
 */
final class LogQueue implements AutoCloseable {
    private static final int MAX_WAITING = 4096;

    private final LoggerContext context = new LoggerContext();
    private final Logger logger = context.getLogger(Log.NAME);

    LogQueue(LineAppender lines) {
        context.setMDCAdapter(new LogbackMDCAdapter());
        lines.setContext(context);
        lines.start();
        AsyncAppender queue = new AsyncAppender();
        queue.setContext(context);
        queue.setName("verbena-log");
        queue.setQueueSize(MAX_WAITING);
        queue.setNeverBlock(true);
        queue.addAppender(lines);
        queue.start();
        logger.setLevel(Level.DEBUG);
        logger.addAppender(queue);
        context.start();
    }

    void add(System.Logger.Level level, Log.Entry entry, @Nullable Throwable cause) {
        LoggingEventBuilder event = switch (level) {
            case ERROR, OFF -> logger.atError();
            case WARNING -> logger.atWarn();
            case INFO -> logger.atInfo();
            case DEBUG, TRACE, ALL -> logger.atDebug();
        };
        if (entry.event() != null) {
            event = event.addKeyValue("event", entry.event());
        }
        if (entry.peer() != null) {
            event = event.addKeyValue("peer", Addresses.format(entry.peer().address()))
                    .addKeyValue("transport", entry.peer().transport());
        }
        // With no arguments, nothing in the message is taken for a placeholder.
        event.setCause(cause).log(entry.message());
    }

    /** Waits up to a second for the lines that are queued. */
    @Override
    public void close() {
        context.stop();
    }
}
