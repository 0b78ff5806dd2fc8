package dev.verbena.cli.report;

import dev.verbena.DeviceInfo;
import dev.verbena.DeviceOptions;
import dev.verbena.cli.support.ByteSizes;
import dev.verbena.cli.support.CapabilityTable;
import dev.verbena.cli.support.Output;
import dev.verbena.cli.support.VersionProvider;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.OperatingSystemMXBean;
import java.nio.file.Path;
import java.util.ArrayList;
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

    List<String> layOut(TestedDevice device, MemoryBudget memory, Pattern tests, TestResults results, List<String> perf)
            throws IOException {
        boolean all = tests.pattern().isEmpty();
        lines.add("Report of " + new VersionProvider().getVersion()[0]);
        lines.add(
                results.summary() + (all ? "" : ", of only the tests that match " + Output.printable(tests.pattern())));
        addSystem(device, memory);
        addDevice(device.info());
        addSection("Features and limits", CapabilityTable.rows(device.info().capabilities()));
        addHeading("Tests");
        addFact("chosen", all ? "all" : "those that match " + tests);
        addFact("memory for a test", ByteSizes.format(memory.bytes()));
        addFact("long loops and messages", "1/" + SuiteCommandLine.SCALE_DOWN + " of their full length");
        Map<String, String> settings = DeviceOptions.defaults().settings();
        settings.forEach((key, value) -> addFact("-Dverbena." + redactor.redact(key), redactor.redact(value)));
        addSection("Failed", results.failures(redactor));
        addSection("Not run", results.omissions(redactor));
        addSection("perf, between two processes on this device", perf);
        return lines;
    }

    private void addSystem(TestedDevice device, MemoryBudget memory) {
        addHeading("System");
        addFact("JDK", System.getProperty("java.vendor") + ' ' + Runtime.version());
        OperatingSystemMXBean kernel = ManagementFactory.getOperatingSystemMXBean();
        addFact("kernel", kernel.getName() + ' ' + kernel.getVersion() + ' ' + kernel.getArch());
        KernelFiles.find(Path.of("/etc/os-release"), "^PRETTY_NAME=\"?([^\"\n]+)")
                .ifPresent(name -> addFact("distribution", name));
        KernelFiles.find(Path.of("/proc/cpuinfo"), "^model name\\s*: (.+)")
                .ifPresent(name -> addFact("processor", name));
        addFact("cores", Integer.toString(kernel.getAvailableProcessors()));
        if (device.isAdapter()) {
            // The library's file is named after its ABI and then the release, as in libibverbs.so.1.14.44.0.
            String library = "/libibverbs\\.so\\.1\\.\\d+\\.(\\S+)";
            addFact(
                    "rdma-core",
                    KernelFiles.find(Path.of("/proc/self/maps"), library).orElse("unknown"));
        }
        long lockable = memory.lockable();
        addFact("locked memory", lockable == MemoryBudget.UNLIMITED ? "unlimited" : ByteSizes.format(lockable));
    }

    private void addDevice(DeviceInfo info) {
        addHeading("Device");
        addFact("provider", info.provider());
        addFact("name", info.name());
        addFact("transport", info.transport());
        info.port().ifPresent(port -> {
            AdapterFacts.of(info).forEach(this::addFact);
            addFact("port", port.state());
            addFact("mtu", Integer.toString(port.mtu()));
        });
    }

    private void addFact(String name, String value) {
        lines.add(CapabilityTable.row(
                name, PRODUCTS.contains(name) ? Output.printable(value) : redactor.redactNames(value)));
    }

    private void addHeading(String heading) {
        lines.addAll(List.of("", heading));
    }

    private void addSection(String heading, List<String> section) {
        if (!section.isEmpty()) {
            addHeading(heading);
            lines.addAll(section);
        }
    }
}
