package dev.verbena.testkit.runner;

import static java.util.Objects.requireNonNull;

import dev.verbena.DeviceOptions;
import dev.verbena.testkit.fixture.AbstractFixture;
import dev.verbena.testkit.fixture.AdapterFixture;
import dev.verbena.testkit.fixture.IwarpFixture;
import dev.verbena.testkit.fixture.RoceFixture;
import dev.verbena.testkit.suite.Fixture;
import dev.verbena.testkit.suite.ProviderSuite;
import java.io.IOException;
import java.io.OutputStream;
import java.net.InetAddress;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;

/** The process in which {@code verbena report} runs the suite. System properties named {@code suite.KEY} describe the device. */
final class HostSuite extends ProviderSuite {
    /** The arguments name the methods that an earlier process has dealt with. */
    static void main(String[] args) {
        ResultPrinter results = new ResultPrinter(true);
        Thread tests = Thread.currentThread();
        Thread.ofPlatform().name("parent-watch").daemon().start(() -> {
            // The parent closes the pipe when a test hangs, and the kernel does when the parent dies.
            try {
                System.in.transferTo(OutputStream.nullOutputStream());
            } catch (IOException e) {
                // A broken pipe says the same as a closed one.
            }
            results.printStack(tests);
            Runtime.getRuntime().halt(1);
        });
        Pattern wanted = Pattern.compile(property("tests"));
        Set<String> done = Set.of(args);
        SuiteRunner.run(
                List.of("class:" + HostSuite.class.getName()),
                name -> wanted.matcher(name).find() && !done.contains(name),
                results);
        System.exit(0);
    }

    @Override
    protected Fixture newFixture() throws IOException {
        String provider = property("provider");
        String ipv6 = property("ipv6");
        int scaleDown = Integer.parseInt(property("scaleDown"));
        AbstractFixture fixture = switch (provider) {
            case "iwarp" -> new IwarpFixture(DeviceOptions.of(provider), scaleDown);
            case "roce" -> new RoceFixture(DeviceOptions.of(provider), scaleDown);
            default ->
                new AdapterFixture(
                        property("device"),
                        property("driver"),
                        InetAddress.ofLiteral(property("ipv4")),
                        InetAddress.ofLiteral(ipv6.isEmpty() ? "::1" : ipv6),
                        scaleDown);
        };
        return fixture.limitedTo(
                Long.parseLong(property("memory")), fixture instanceof AdapterFixture, !ipv6.isEmpty());
    }

    private static String property(String key) {
        return requireNonNull(System.getProperty("suite." + key), key);
    }
}
