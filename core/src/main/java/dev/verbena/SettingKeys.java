package dev.verbena;

import java.util.Set;

/** Catches the mistyped settings that no provider would claim, and so none would refuse. */
final class SettingKeys {
    private static final Set<String> OF_EVERY_DEVICE = Set.of("faults", "guard", "jmx", "pcap", "shm");

    /** The first words of all Verbena's other settings and system properties, whether their modules are installed or not. */
    private static final Set<String> OTHERS = Set.of(
            "cli", "device", "iwarp", "native", "pcap", "provider", "roce", "run", "runs", "sdp", "seed", "soft");

    private SettingKeys() {}

    static void check(String key) {
        if (key.startsWith("verbena.")) {
            throw new IllegalArgumentException(
                    "unknown setting '" + key + "'; only a system property starts with 'verbena.'");
        }
        if (!key.contains(".") && !OF_EVERY_DEVICE.contains(key)) {
            throw new IllegalArgumentException("unknown setting '" + key
                    + "'; choose faults, guard, jmx, pcap or shm, or name its provider, as in iwarp.crc");
        }
    }

    /** Returns whether a key is for something that is known. One that is not may be for a provider that is absent, so it is no error. */
    static boolean hasOwner(String key, String provider) {
        String owner = key.split("\\.", 2)[0];
        return OF_EVERY_DEVICE.contains(key)
                || OTHERS.contains(owner)
                || owner.equals(provider)
                || Providers.load().has(owner);
    }
}
