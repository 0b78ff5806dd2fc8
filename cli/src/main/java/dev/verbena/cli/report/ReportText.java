package dev.verbena.cli.report;

import dev.verbena.DeviceInfo;
import dev.verbena.DeviceOptions;
import dev.verbena.cli.support.ByteSizes;
import dev.verbena.cli.support.CapabilityTable;
import dev.verbena.cli.support.Output;
import dev.verbena.cli.support.VersionProvider;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;

/** Lays out what {@code verbena report} prints. All that could name the host or its user passes the {@link Redactor}. */
final class ReportText {
    /** Fixed vendor strings are not redacted: removing "debian" from them would reveal that the host has that name. */
    private static final Set<String> PRODUCTS = Set.of("JDK", "distribution", "processor", "driver");

    private final Redactor redactor = Redactor.ofThisHost();
    private final List<String> lines = new ArrayList<>();

    private ReportText() {}

    static List<String> of(
            TestedDevice device, MemoryBudget memory, Pattern tests, TestResults results, List<String> perf)
            throws IOException {
        ReportText text = new ReportText();
        text.lines.add("Report of " + new VersionProvider().getVersion()[0]);
        text.lines.add(results.summary()
                + (tests.pattern().isEmpty()
                        ? ""
                        : ", of only the tests that match " + Output.printable(tests.pattern())));
        text.addFacts("System", system(device, memory));
        text.addFacts("Device", device(device));
        text.add("Features and limits", CapabilityTable.rows(device.info().capabilities()));
        text.addFacts("Tests", text.tests(memory, tests));
        text.add("Failed", results.failures(text.redactor));
        text.add("Not run", results.omissions(text.redactor));
        text.add("perf, between two processes on this device", perf);
        return text.lines;
    }

    private static Map<String, String> system(TestedDevice device, MemoryBudget memory) {
        Map<String, String> facts = new LinkedHashMap<>();
        facts.put("JDK", System.getProperty("java.vendor") + ' ' + Runtime.version());
        facts.put(
                "kernel",
                System.getProperty("os.name")
                        + ' '
                        + System.getProperty("os.version")
                        + ' '
                        + System.getProperty("os.arch"));
        KernelFiles.find(Path.of("/etc/os-release"), "^PRETTY_NAME=\"?([^\"\n]+)")
                .ifPresent(name -> facts.put("distribution", name));
        KernelFiles.find(Path.of("/proc/cpuinfo"), "^model name\\s*: (.+)")
                .ifPresent(name -> facts.put("processor", name));
        facts.put("cores", Integer.toString(Runtime.getRuntime().availableProcessors()));
        if (device.isAdapter()) {
            // The library's file is named after its ABI and then the release, as in libibverbs.so.1.14.44.0.
            facts.put(
                    "rdma-core",
                    KernelFiles.find(Path.of("/proc/self/maps"), "/libibverbs\\.so\\.1\\.\\d+\\.(\\S+)")
                            .orElse("unknown"));
        }
        facts.put(
                "locked memory",
                memory.lockable() == MemoryBudget.UNLIMITED ? "unlimited" : ByteSizes.format(memory.lockable()));
        return facts;
    }

    private static Map<String, String> device(TestedDevice device) {
        DeviceInfo info = device.info();
        Map<String, String> facts = new LinkedHashMap<>();
        facts.put("provider", info.provider());
        facts.put("name", info.name());
        facts.put("transport", info.transport());
        info.port().ifPresent(port -> {
            facts.putAll(AdapterFacts.of(info));
            facts.put("port", port.state());
            facts.put("mtu", Integer.toString(port.mtu()));
        });
        return facts;
    }

    private Map<String, String> tests(MemoryBudget memory, Pattern tests) {
        Map<String, String> facts = new LinkedHashMap<>();
        facts.put("chosen", tests.pattern().isEmpty() ? "all" : "those that match " + tests);
        facts.put("memory for a test", ByteSizes.format(memory.bytes()));
        facts.put("long loops and messages", "1/" + SuiteCommandLine.SCALE_DOWN + " of their full length");
        DeviceOptions.defaults()
                .settings()
                .forEach((key, value) -> facts.put("-Dverbena." + redactor.redact(key), redactor.redact(value)));
        return facts;
    }

    private void addFacts(String heading, Map<String, String> facts) {
        add(
                heading,
                facts.entrySet().stream()
                        .map(fact -> CapabilityTable.row(
                                fact.getKey(),
                                PRODUCTS.contains(fact.getKey())
                                        ? Output.printable(fact.getValue())
                                        : redactor.redactNames(fact.getValue())))
                        .toList());
    }

    private void add(String heading, List<String> section) {
        if (!section.isEmpty()) {
            lines.add("");
            lines.add(heading);
            lines.addAll(section);
        }
    }
}
