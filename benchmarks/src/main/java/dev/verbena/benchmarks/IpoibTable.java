package dev.verbena.benchmarks;

import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** iperf3 between two network namespaces, over IPoIB and over socat's relay of a TUN device by UDP, on one veth pair with an MTU of 9,000. */
final class IpoibTable implements AutoCloseable {
    private static final Pattern RATE = Pattern.compile("([\\d.]+) MBytes/sec +receiver");
    private static final List<String> MODES = List.of("connected", "datagram");

    private final ArrayDeque<Child> children = new ArrayDeque<>();
    private final List<Child> hosts = new ArrayList<>();

    private IpoibTable() {}

    static Table measure(int seconds, int rounds) throws IOException {
        try (IpoibTable rig = new IpoibTable()) {
            rig.makeHosts();
            rig.bringUp(1);
            rig.bringUp(2);
            rig.start(
                    2,
                    "iperf3 --server --interval 0 --logfile /dev/null & until ss -Hltn | grep -q 5201; do sleep 0.1; done; echo listening; wait");
            Measurement relay = rig.iperf("socat", 2, seconds);
            return Pairing.table(
                    rounds,
                    List.of(
                            new Pairing(
                                    "Connected mode (MiB/s)",
                                    rig.iperf("connected mode", 0, seconds),
                                    new Comparison.Target(Comparison.Bound.AT_LEAST, 2, relay, "socat")),
                            new Pairing(
                                    "Datagram mode (MiB/s)",
                                    rig.iperf("datagram mode", 1, seconds),
                                    new Comparison.Target(Comparison.Bound.AT_LEAST, 1, relay, "socat"))));
        }
    }

    private void makeHosts() throws IOException {
        for (int host = 1; host <= 2; host++) {
            hosts.add(await(new Child(
                    "a namespace",
                    List.of("unshare", "--net", "sh", "-c", "echo listening; exec sleep infinity"),
                    Map.of())));
        }
        start(
                1,
                "ip link add eth0 mtu 9000 type veth peer name eth0 mtu 9000 netns "
                        + hosts.getLast().pid() + " && echo listening");
    }

    /** Each interface has a device, and so an address, of its own. */
    private void bringUp(int host) throws IOException {
        for (int network = 0; network < MODES.size(); network++) {
            start(
                    host,
                    "ip link set eth0 up && ip address add 192.0.2.%1$d%2$d/24 dev eth0 && exec \"$0\" ipoib --provider roce --bind 192.0.2.%1$d%2$d --network %1$d --address 10.0.%1$d.%2$d/24 --mode %3$s"
                            .formatted(network + 1, host, MODES.get(network)));
        }
        start(host, """
                socat -b 65536 UDP-DATAGRAM:192.0.2.1%d:7000,bind=:7000,rcvbuf=4194304 TUN:10.0.3.%d/24,tun-name=relay,iff-no-pi,iff-up &
                until ip link set relay mtu 4092 2>/dev/null; do sleep 0.1; done; echo listening; wait""".formatted(3 - host, host));
    }

    private Child on(int host, String script) throws IOException {
        return new Child(
                script,
                List.of(
                        "nsenter",
                        "--net",
                        "--target",
                        String.valueOf(hosts.get(host - 1).pid()),
                        "sh",
                        "-c",
                        script,
                        Child.LAUNCHER),
                Map.of());
    }

    private void start(int host, String script) throws IOException {
        await(on(host, script));
    }

    private Child await(Child child) throws IOException {
        children.push(child);
        child.awaitLine(line -> line.startsWith("listening"), 0);
        return child;
    }

    private Measurement iperf(String name, int link, int seconds) {
        return new Measurement("iperf3 over " + name, () -> {
            try (Child client = on(
                    1,
                    "exec iperf3 --client 10.0.%d.2 --time %d --interval 0 --format M".formatted(link + 1, seconds))) {
                Matcher rate = RATE.matcher("");
                client.awaitLine(line -> rate.reset(line).find(), seconds);
                return Double.parseDouble(rate.group(1));
            }
        });
    }

    @Override
    public void close() {
        children.forEach(Child::close);
    }
}
