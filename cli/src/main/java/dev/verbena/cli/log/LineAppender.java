package dev.verbena.cli.log;

import static java.util.Objects.requireNonNullElse;

import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.classic.spi.ThrowableProxyUtil;
import ch.qos.logback.core.UnsynchronizedAppenderBase;
import dev.verbena.cli.support.Output;
import java.time.format.DateTimeFormatter;
import java.time.format.DateTimeFormatterBuilder;
import java.util.List;
import java.util.Locale;
import org.slf4j.event.KeyValuePair;

/** Writes each event to standard error, as text or as one JSON object. Only the thread of its {@link LogQueue} calls it. */
final class LineAppender extends UnsynchronizedAppenderBase<ILoggingEvent> {
    private static final DateTimeFormatter UTC_TO_THE_MILLISECOND =
            new DateTimeFormatterBuilder().appendInstant(3).toFormatter(Locale.ROOT);

    private final Output output;
    private final boolean json;

    LineAppender(Output output, boolean json) {
        this.output = output;
        this.json = json;
    }

    @Override
    protected void append(ILoggingEvent event) {
        String time = UTC_TO_THE_MILLISECOND.format(event.getInstant());
        String trace = ThrowableProxyUtil.asString(event.getThrowableProxy());
        if (json) {
            output.log(toJson(event, time, trace));
        } else {
            // Further lines are indented, so that no text of a peer's can pass for an entry.
            List<String> lines = (event.getMessage() + '\n' + trace).lines().toList();
            output.log(String.format(Locale.ROOT, "%s %-5s %s", time, event.getLevel(), lines.getFirst()));
            lines.stream().skip(1).forEach(line -> output.log("  " + line));
        }
    }

    private static String toJson(ILoggingEvent event, String time, String trace) {
        return Output.toJson(fields -> {
            fields.writeStringField("time", time);
            fields.writeStringField("level", event.getLevel().toString());
            for (KeyValuePair pair : requireNonNullElse(event.getKeyValuePairs(), List.<KeyValuePair>of())) {
                fields.writeStringField(pair.key, String.valueOf(pair.value));
            }
            fields.writeStringField("message", event.getMessage());
            if (!trace.isEmpty()) {
                fields.writeStringField("exception", trace);
            }
        });
    }
}
