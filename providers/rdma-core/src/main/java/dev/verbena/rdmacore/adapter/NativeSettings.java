package dev.verbena.rdmacore.adapter;

import dev.verbena.DeviceOptions;
import dev.verbena.RdmaException;
import dev.verbena.rdmacore.ffi.Libraries;
import java.util.List;
import java.util.Map;

/** The settings of a device, as docs/native.md lists them. */
public record NativeSettings(String verbsLibrary, String cmLibrary, boolean windows) {
    public static final String PROVIDER = "native";

    private static final String PREFIX = PROVIDER + '.';
    private static final List<String> KEYS = List.of(PREFIX + "cmLibrary", PREFIX + "verbsLibrary", PREFIX + "windows");

    public static NativeSettings of(DeviceOptions options) {
        Map<String, String> all = options.settings();
        for (String key : all.keySet()) {
            if (key.startsWith(PREFIX) && !KEYS.contains(key)) {
                throw new IllegalArgumentException(
                        "unknown setting '" + key + "'; choose from: " + String.join(", ", KEYS));
            }
        }
        String windows = all.getOrDefault(PREFIX + "windows", "true");
        if (!windows.strip().matches("(?i)true|false")) {
            throw new IllegalArgumentException("setting native.windows must be true or false, not '" + windows + "'");
        }
        return new NativeSettings(
                all.getOrDefault(PREFIX + "verbsLibrary", "libibverbs.so.1"),
                all.getOrDefault(PREFIX + "cmLibrary", "librdmacm.so.1"),
                Boolean.parseBoolean(windows.strip()));
    }

    public Libraries loadLibraries() throws RdmaException {
        return Libraries.load(verbsLibrary, cmLibrary);
    }
}
