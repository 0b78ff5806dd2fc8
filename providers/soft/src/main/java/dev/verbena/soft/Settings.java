package dev.verbena.soft;

import dev.verbena.DeviceOptions;
import java.net.InetAddress;
import java.time.Duration;
import java.util.EnumSet;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The {@linkplain DeviceOptions#withSetting settings} under one prefix, parsed with errors that name the key. */
public final class Settings {
    private final String prefix;
    private final Map<String, String> values;

    /** Refuses any key under the prefix that is not {@code known}, since that is a typing mistake. */
    public Settings(DeviceOptions options, String prefix, Set<String> known) {
        this.prefix = prefix + '.';
        this.values = options.settings();
        for (String key : values.keySet()) {
            if (key.startsWith(this.prefix) && !known.contains(key.substring(this.prefix.length()))) {
                throw new IllegalArgumentException("unknown setting '" + key + "'; choose from: "
                        + known.stream().sorted().map(this.prefix::concat).collect(Collectors.joining(", ")));
            }
        }
    }

    /** Reads the settings that have no prefix, which the core has checked for typing mistakes. */
    public Settings(DeviceOptions options) {
        prefix = "";
        values = options.settings();
    }

    public boolean has(String name) {
        return values.containsKey(prefix + name);
    }

    public boolean flag(String name, boolean fallback) {
        return switch (text(name, String.valueOf(fallback))) {
            case "true" -> true;
            case "false" -> false;
            default -> throw invalid(name, "true or false");
        };
    }

    public int number(String name, int fallback, int least, int most) {
        String text = text(name, String.valueOf(fallback));
        if (!text.matches("\\d{1,18}") || Long.parseLong(text) < least || Long.parseLong(text) > most) {
            throw invalid(name, "a whole number from " + least + " to " + most);
        }
        return Integer.parseInt(text);
    }

    /** Reads a number of milliseconds. */
    public Duration millis(String name, int fallback) {
        return Duration.ofMillis(number(name, fallback, 1, Integer.MAX_VALUE));
    }

    public <E extends Enum<E>> E choice(String name, E fallback) {
        return constant(name, fallback.getDeclaringClass(), text(name, fallback.name()));
    }

    /** Reads an IP literal, and returns null if there is none. */
    public @Nullable InetAddress address(String name) {
        try {
            return values.containsKey(prefix + name) ? InetAddress.ofLiteral(text(name, "")) : null;
        } catch (IllegalArgumentException e) {
            throw invalid(name, "an IPv4 or IPv6 address");
        }
    }

    /** Reads a list with commas, or {@code none}. The fallback is all of them. */
    public <E extends Enum<E>> Set<E> choices(String name, Class<E> type) {
        if (!values.containsKey(prefix + name)) {
            return EnumSet.allOf(type);
        }
        Set<E> chosen = EnumSet.noneOf(type);
        String text = text(name, "");
        if (!text.equals("none")) {
            for (String word : text.split(",", -1)) {
                chosen.add(constant(name, type, word.strip()));
            }
        }
        return chosen;
    }

    private <E extends Enum<E>> E constant(String name, Class<E> type, String word) {
        Set<E> all = EnumSet.allOf(type);
        return all.stream()
                .filter(constant -> constant.name().equalsIgnoreCase(word))
                .findFirst()
                .orElseThrow(() -> invalid(name, "among " + all.toString().toLowerCase(Locale.ROOT)));
    }

    private String text(String name, String fallback) {
        return values.getOrDefault(prefix + name, fallback).strip().toLowerCase(Locale.ROOT);
    }

    public IllegalArgumentException invalid(String name, String expected) {
        return new IllegalArgumentException(
                "setting " + prefix + name + " must be " + expected + ", not '" + values.get(prefix + name) + "'");
    }
}
