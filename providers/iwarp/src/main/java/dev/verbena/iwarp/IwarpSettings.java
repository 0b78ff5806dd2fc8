package dev.verbena.iwarp;

import dev.verbena.DeviceOptions;
import dev.verbena.soft.Settings;
import java.time.Duration;
import java.util.Set;

/**
 * The settings of a device, as docs/iwarp.md lists them.
 *
 * @param readyToReceive the types to offer for peer-to-peer mode, and to prefer when a peer offers it
 * @param extensions whether immediate data and atomics are spoken (RFC 7306)
 */
record IwarpSettings(
        boolean crc,
        int revision,
        Set<ReadyToReceive> readyToReceive,
        boolean extensions,
        Duration handshakeLimit,
        Duration stallLimit,
        Duration firstFrameLimit) {

    static IwarpSettings of(DeviceOptions options) {
        Settings settings = new Settings(
                options,
                IwarpProvider.NAME,
                Set.of(
                        "crc",
                        "mpaRevision",
                        "rtr",
                        "extensions",
                        "handshakeMillis",
                        "stallMillis",
                        "firstFrameMillis"));
        return new IwarpSettings(
                settings.flag("crc", false),
                settings.number("mpaRevision", 2, 1, 2),
                settings.choices("rtr", ReadyToReceive.class),
                settings.flag("extensions", true),
                settings.millis("handshakeMillis", 10_000),
                settings.millis("stallMillis", 30_000),
                settings.millis("firstFrameMillis", 500));
    }
}
