package dev.verbena.cli.support;

import java.math.BigDecimal;
import java.math.RoundingMode;
import java.time.Duration;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.TypeConversionException;

/** Reads a length of time: a number of seconds, or numbers with units, as in {@code 500ms} and {@code 1m30s}. */
public final class Durations implements ITypeConverter<Duration> {
    private static final String NUMBER = "(?:\\d+\\.?\\d*|\\.\\d+)";
    private static final Pattern SECONDS = Pattern.compile("[+-]?" + NUMBER + "(?:e[+-]?\\d{1,2})?");
    private static final Pattern TERM = Pattern.compile("\\G(" + NUMBER + ")\\h*(\\p{L}+)\\h*");

    @Override
    public Duration convert(String text) {
        String typed = text.strip().toLowerCase(Locale.ROOT);
        if (SECONDS.matcher(typed).matches()) {
            return times(typed, Duration.ofSeconds(1), text);
        }
        Duration sum = Duration.ZERO;
        int end = 0;
        for (Matcher term = TERM.matcher(typed); term.find(); end = term.end()) {
            sum = sum.plus(times(term.group(1), unitOf(term.group(2), text), text));
        }
        if (end == 0 || end < typed.length()) {
            throw malformed(text);
        }
        return sum;
    }

    private static Duration unitOf(String name, String text) {
        return switch (name) {
            case "us", "\u00B5s", "\u03BCs", "usec" -> Duration.ofNanos(1000);
            case "ms", "msec", "millisecond", "milliseconds" -> Duration.ofMillis(1);
            case "s", "sec", "secs", "second", "seconds" -> Duration.ofSeconds(1);
            case "m", "min", "mins", "minute", "minutes" -> Duration.ofMinutes(1);
            case "h", "hr", "hour", "hours" -> Duration.ofHours(1);
            case "d", "day", "days" -> Duration.ofDays(1);
            default -> throw malformed(text);
        };
    }

    private static Duration times(String number, Duration unit, String text) {
        try {
            return Duration.ofNanos(new BigDecimal(number)
                    .multiply(BigDecimal.valueOf(unit.toNanos()))
                    .setScale(0, RoundingMode.HALF_UP)
                    .longValueExact());
        } catch (ArithmeticException e) {
            throw new TypeConversionException("'" + text + "' is too long a time");
        }
    }

    private static TypeConversionException malformed(String text) {
        return new TypeConversionException("'" + text + "' is not a time; write it as 90, 1.5s, 500ms, 2m or 1h");
    }
}
