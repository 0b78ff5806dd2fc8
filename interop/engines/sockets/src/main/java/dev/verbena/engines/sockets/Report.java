package dev.verbena.engines.sockets;

import static java.util.stream.Collectors.joining;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.spi.SelectorProvider;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.TreeMap;

/** The lines that the scripts and the benchmarks read. No other class of these programs knows that there may be an agent. */
public final class Report {
    private Report() {}

    public static void listening(int port) {
        IO.println("listening on " + Arguments.HOST + ':' + port);
    }

    /** Prints one line of JSON, with the figures and this JVM's counters. */
    public static void print(Map<String, ? extends Number> figures) {
        Map<String, Number> all = new TreeMap<>(counters());
        all.putAll(figures);
        IO.println(all.entrySet().stream()
                .map(entry -> '"' + entry.getKey() + "\":" + entry.getValue())
                .collect(joining(",", "{", "}")));
    }

    /** Returns the agent's counters, if it runs, and {@code epoll}, which is 1 if Netty has loaded that transport. */
    public static Map<String, Long> counters() {
        Map<String, Long> counters = new TreeMap<>();
        counters.put("epoll", aboutThisProcess("maps").contains("transport_native_epoll") ? 1L : 0L);
        Class<?> provider = SelectorProvider.provider().getClass();
        if (provider.getModule() != Object.class.getModule()) {
            try {
                ((Map<?, ?>) provider.getMethod("counters").invoke(null))
                        .forEach((name, value) -> counters.put((String) name, (Long) value));
            } catch (ReflectiveOperationException e) {
                throw new IllegalStateException("cannot read the counters of " + provider, e);
            }
        }
        return counters;
    }

    static String aboutThisProcess(String file) {
        try {
            return Files.readString(Path.of("/proc/self", file));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
