package dev.verbena.cli.support;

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
import java.util.function.Consumer;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The options that the file and disk servers share, and how they run until they are stopped. */
public final class ServeOptions {
    private static final Duration TICK = Duration.ofSeconds(1);

    @Option(
            names = "--listen",
            paramLabel = "ADDR",
            description = "Where to listen (default: loopback). Port 0 picks free ports.")
    private HostAndPort listen = HostAndPort.DEFAULT;

    @Option(
            names = "--allow",
            paramLabel = "CIDR",
            split = ",",
            description =
                    "Admit these hosts besides this one, by name, address or network, as in 192.0.2.0/24. localhost trusts every user of this one. May be repeated.")
    public List<String> allowed = new ArrayList<>();

    @Option(names = "--read-only", description = "Refuse every change.")
    public boolean readOnly;

    @Mixin
    public MetricsOptions metrics;

    public InetSocketAddress address(GlobalOptions verbena, int defaultPort) throws IOException {
        return verbena.listenAddress(listen, defaultPort);
    }

    /** Returns the address before {@code --bind} narrows a wildcard, which is what names a state directory. */
    public InetSocketAddress givenAddress(GlobalOptions verbena, int defaultPort) throws IOException {
        return listen.resolve(defaultPort, verbena.boundAddress());
    }

    /** Announces a server that has started, with lines that say how to use it. */
    public void announce(
            Output output,
            InetSocketAddress address,
            String otherPorts,
            List<String> advice,
            Consumer<String> adviser) {
        if (allowed.isEmpty() && !address.getAddress().isLoopbackAddress()) {
            adviser.accept("only this machine is admitted; name other hosts with --allow");
        }
        advice.forEach(adviser);
        output.log(ThreadPerClientServer.LISTENING + Addresses.format(address) + otherPorts);
    }

    /** Returns once the server has ended or this thread is interrupted, and throws if the device fails. */
    public static void await(Device device, End end) throws IOException {
        try {
            while (!end.await(TICK)) {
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
    public static String hostOf(InetSocketAddress address) {
        InetAddress host = address.getAddress();
        String text = host.isAnyLocalAddress() ? "HOST" : Addresses.format(host);
        return text.contains(":") ? '[' + text + ']' : text;
    }

    public interface End {
        boolean await(Duration limit) throws IOException, InterruptedException;
    }
}
