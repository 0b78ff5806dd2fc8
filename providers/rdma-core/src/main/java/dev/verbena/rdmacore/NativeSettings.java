package dev.verbena.rdmacore;

import dev.verbena.DeviceOptions;
import java.util.List;
import java.util.Map;

/** The settings of a device, as docs/native.md lists them. */
record NativeSettings(String verbsLibrary, String cmLibrary, boolean windows) {
    private static final String PREFIX = NativeProvider.NAME + '.';
    private static final List<String> KEYS = List.of(PREFIX + "cmLibrary", PREFIX + "verbsLibrary", PREFIX + "windows");

    static NativeSettings of(DeviceOptions options) {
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
}
