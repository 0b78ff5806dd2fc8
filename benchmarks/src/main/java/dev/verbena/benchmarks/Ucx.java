package dev.verbena.benchmarks;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** One test of {@code ucx_perftest}, over TCP on the loopback device or in shared memory. Its "MB" is a MiB. */
final class Ucx implements Measurement.Source {
    static final String VERSION = "1.22";

    private static final Map<String, String> TCP_ON_LOOPBACK = Map.of("UCX_TLS", "tcp", "UCX_NET_DEVICES", "lo");
    private static final int MAX_TRIALS = 6;
    private static final int INSTALL_SECONDS = 300;

    private final Map<String, String> transport;
    private final String test;
    private final int size;
    private final String column;
    private final int seconds;
    private long iterations = 200;

    private Ucx(Map<String, String> transport, String test, int size, String column, int seconds) {
        this.transport = transport;
        this.test = test;
        this.size = size;
        this.column = column;
        this.seconds = seconds;
    }

    static Measurement measurement(String test, int size, String column, int seconds) {
        return new Measurement("ucx_perftest " + test, new Ucx(TCP_ON_LOOPBACK, test, size, column, seconds));
    }

    static Measurement inSharedMemory(String test, int size, String column, int seconds) {
        return new Measurement(
                "ucx_perftest " + test + " on sm", new Ucx(Map.of("UCX_TLS", "sm,self"), test, size, column, seconds));
    }

    /** The tool counts iterations and not time, so runs that turn out too short only serve to find the count. */
    @Override
    public double take() throws IOException {
        for (int trial = 1; ; trial++) {
            Figures figures = runOnce();
            // A latency test reports its rate in half round trips.
            double perSecond = figures.get("overall_mr") / (test.endsWith("_lat") ? 2 : 1);
            boolean longEnough = iterations / perSecond >= seconds / 2.0;
            iterations = Math.max(100, (long) (perSecond * seconds));
            if (longEnough || trial == MAX_TRIALS) {
                return figures.get(column);
            }
        }
    }

    private Figures runOnce() throws IOException {
        String tool = perftest().toString();
        int port = Loopback.freePort();
        try (Child server = new Child("ucx_perftest", List.of(tool, "-p", "" + port), transport)) {
            server.awaitListening(port);
            List<String> command = List.of(
                    tool,
                    "127.0.0.1",
                    "-p",
                    "" + port,
                    "-t",
                    test,
                    "-s",
                    "" + size,
                    "-n",
                    "" + iterations,
                    "-w",
                    "" + iterations / 10,
                    "-f",
                    "-v");
            try (Child client = new Child("ucx_perftest " + test, command, transport)) {
                String names = client.awaitLine(line -> line.startsWith("iterations,"), seconds);
                return parse(names, client.awaitLine(line -> line.matches(" *\\d+,.*"), seconds));
            }
        }
    }

    private static Figures parse(String names, String numbers) {
        String[] keys = names.split(",", -1);
        String[] values = numbers.split(",", -1);
        Map<String, Double> figures = new HashMap<>();
        for (int i = 0; i < Math.min(keys.length, values.length); i++) {
            figures.put(keys[i].strip(), Double.parseDouble(values[i]));
        }
        return new Figures(figures);
    }

    private static Path perftest() throws IOException {
        String named = System.getenv().getOrDefault("UCX_HOME", "");
        String cache = System.getenv().getOrDefault("XDG_CACHE_HOME", System.getProperty("user.home") + "/.cache");
        Path home = named.isEmpty() ? Path.of(cache, "verbena", "ucx-" + VERSION) : Path.of(named);
        Path tool = home.resolve("bin/ucx_perftest");
        if (!Files.isExecutable(tool) && named.isEmpty()) {
            install(home);
        }
        if (!Files.isExecutable(tool)) {
            throw new IOException("there is no " + tool + "; point UCX_HOME at UCX " + VERSION);
        }
        return tool;
    }

    private static void install(Path home) throws IOException {
        System.err.println("installing UCX " + VERSION + " into " + home);
        List<String> command =
                List.of("micromamba", "create", "-y", "-p", home.toString(), "-c", "conda-forge", "ucx=" + VERSION);
        try (Child micromamba = new Child("micromamba", command, Map.of())) {
            micromamba.awaitSuccess(INSTALL_SECONDS);
        } catch (IOException e) {
            throw new IOException(
                    "cannot install UCX (" + e.getMessage() + "); get micromamba, or point UCX_HOME at UCX", e);
        }
    }
}
