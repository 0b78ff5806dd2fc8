package dev.verbena.iwarp;

import dev.verbena.DeviceOptions;
import dev.verbena.soft.Settings;
import dev.verbena.soft.net.ByteStream;
import java.net.InetAddress;
import java.time.Duration;
import java.util.Set;

/**
 * The settings of a device, as docs/iwarp.md lists them.
 *
 * @param readyToReceive the RTR types to offer for peer-to-peer mode, and to prefer when a peer offers it
 * @param extensions whether immediate data and atomics are enabled (RFC 7306)
 */
record IwarpSettings(
        Crc crc,
        int revision,
        Set<ReadyToReceive> readyToReceive,
        boolean extensions,
        boolean sharedMemory,
        Set<PortMapperRole> portMapper,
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
                        "portMapper",
                        "handshakeMillis",
                        "stallMillis",
                        "firstFrameMillis"));
        return new IwarpSettings(
                settings.choice("crc", Crc.AUTO),
                settings.number("mpaRevision", 2, 1, 2),
                settings.choices("rtr", ReadyToReceive.class),
                settings.flag("extensions", true),
                new Settings(options).flag("shm", true),
                settings.choices("portMapper", PortMapperRole.class),
                settings.millis("handshakeMillis", 10_000),
                // After an outage of 60 s, TCP's back-off can take as long again.
                settings.millis("stallMillis", 150_000),
                settings.millis("firstFrameMillis", 500));
    }

    /** Returns whether to ask for CRCs. They are the default (RFC 5044, 4.4), except for bytes that never leave this host. */
    boolean wantsCrc(ByteStream stream) {
        return crc == Crc.TRUE || (crc == Crc.AUTO && !isOnThisHost(stream));
    }

    static boolean isOnThisHost(ByteStream stream) {
        InetAddress peer = stream.remoteAddress().getAddress();
        return peer.isLoopbackAddress() || peer.equals(stream.localAddress().getAddress());
    }

    enum PortMapperRole {
        ASK,
        ANSWER
    }

    enum Crc {
        AUTO,
        TRUE,
        FALSE
    }
}
