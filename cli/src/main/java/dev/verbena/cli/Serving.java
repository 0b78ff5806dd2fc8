package dev.verbena.cli;

import dev.verbena.Addresses;
import dev.verbena.Device;
import dev.verbena.Event;
import dev.verbena.RdmaException;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.OptionalInt;
import java.util.function.BiFunction;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The options that the file and disk servers share, and how they run until they are stopped. */
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
final class Serving {
    private static final Duration TICK = Duration.ofSeconds(1);

    @Option(
            names = "--listen",
            paramLabel = "ADDR",
            description = "Where to listen (default: loopback). Port 0 picks free ports.")
    @Nullable
    Address listen;

    @Option(
            names = "--allow",
            paramLabel = "CIDR",
            split = ",",
            description =
                    "Admit these hosts besides this one, as in 192.0.2.0/24. 127.0.0.1 trusts every user of this one. May be repeated.")
    List<String> allowed = new ArrayList<>();

    @Option(names = "--read-only", description = "Refuse every change.")
    boolean readOnly;

    @Mixin
    private Metrics.Wanted metrics;

    InetSocketAddress address(VerbenaCommand verbena, int defaultPort) throws IOException {
        return verbena.listenAddress(listenOrDefault(), defaultPort);
    }

    /** Returns the address before {@code --bind} narrows a wildcard, which is what names a state directory. */
    InetSocketAddress givenAddress(VerbenaCommand verbena, int defaultPort) throws IOException {
        return listenOrDefault().resolve(defaultPort, verbena.boundAddress());
    }

    private Address listenOrDefault() {
        return listen != null ? listen : new Address("", OptionalInt.empty());
    }

    /** Adds each {@code --allow} to a server's options. */
    <T> T allow(VerbenaCommand verbena, T options, BiFunction<T, String, T> adder) {
        return allow(verbena, allowed, options, adder);
    }

    static <T> T allow(VerbenaCommand verbena, List<String> allowed, T options, BiFunction<T, String, T> adder) {
        T result = options;
        for (String network : allowed) {
            try {
                result = adder.apply(result, network);
            } catch (IllegalArgumentException e) {
                throw verbena.usageError("--allow: " + e.getMessage());
            }
        }
        return result;
    }

    /** Announces a server that has started, and returns once this thread is interrupted. */
    void run(VerbenaCommand verbena, Device device, Running server) throws IOException {
        try (Metrics _ = metrics.start(verbena, server.name, server.counters, device)) {
            if (allowed.isEmpty() && !server.address.getAddress().isLoopbackAddress()) {
                verbena.output.log("only this machine is admitted; name other hosts with --allow");
            }
            server.advice.forEach(verbena.output::log);
            verbena.output.log(Server.LISTENING + Addresses.format(server.address) + server.otherPorts);
            while (!server.end.await(TICK)) {
                requireWorking(device);
            }
        } catch (InterruptedException e) {
            // This is how a server ends.
        }
    }

    private static void requireWorking(Device device) throws RdmaException {
        List<Event> events = new ArrayList<>();
        device.events().poll(events::add, Integer.MAX_VALUE);
        for (Event event : events) {
            if (event instanceof Event.DeviceFailed failed) {
                throw new RdmaException(failed.failure());
            }
        }
    }

    /** Returns the name by which a client reaches an address. */
    static String hostOf(InetSocketAddress address) {
        InetAddress host = address.getAddress();
        String text = host.isAnyLocalAddress() ? "HOST" : Addresses.format(host);
        return text.contains(":") ? '[' + text + ']' : text;
    }

    /**
     * A server that has started.
     *
     * @param name starts the names of its metrics
     * @param advice lines that say how to use it
     */
    record Running(
            String name,
            InetSocketAddress address,
            String otherPorts,
            List<String> advice,
            Supplier<Map<String, Long>> counters,
            End end) {}

    interface End {
        boolean await(Duration limit) throws IOException, InterruptedException;
    }
}
