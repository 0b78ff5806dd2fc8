package dev.verbena.cli.report;

import dev.verbena.DeviceInfo;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;

/** What sysfs says of an adapter's model. It leaves out what tells one card from another, such as GUIDs and the node description. */
final class AdapterFacts {
    private static final Path DEVICES = Path.of("/sys/class/infiniband");
    private static final String UNKNOWN = "unknown";

    private AdapterFacts() {}

    static Map<String, String> of(DeviceInfo device) {
        return of(DEVICES, device.name());
    }

    /** @param name as the provider has it: {@code mlx5_0}, or {@code mlx5_0:2} for the second port */
    static Map<String, String> of(Path devices, String name) {
        String[] parts = name.split(":", 2);
        Path folder = devices.resolve(parts[0]);
        Map<String, String> facts = new LinkedHashMap<>();
        facts.put("driver", driver(folder).orElse(UNKNOWN));
        facts.put("driver version", read(folder, "device/driver/module/version"));
        facts.put("firmware", read(folder, "fw_ver"));
        facts.put("vendor ID", read(folder, "device/vendor"));
        facts.put("part ID", read(folder, "device/device"));
        KernelFiles.read(folder.resolve("board_id")).ifPresent(board -> facts.put("board ID", board));
        facts.put("rate", read(folder, "ports/" + (parts.length > 1 ? parts[1] : "1") + "/rate"));
        return facts;
    }

    private static String read(Path folder, String file) {
        return KernelFiles.read(folder.resolve(file)).orElse(UNKNOWN);
    }

    /** Linux's software drivers sit on no bus. Only rxe has the file {@code parent}, and siw's description cannot be changed. */
    private static Optional<String> driver(Path folder) {
        if (Files.exists(folder.resolve("parent"))) {
            return Optional.of("rxe");
        }
        if (KernelFiles.find(folder.resolve("node_desc"), "^(Software iWARP)").isPresent()) {
            return Optional.of("siw");
        }
        return KernelFiles.find(folder.resolve("device/uevent"), "^DRIVER=(.+)");
    }
}
