package dev.verbena.roce.port;

import dev.verbena.DeviceOptions;
import dev.verbena.roce.wire.Packet;
import dev.verbena.roce.wire.TimeCodes;
import dev.verbena.soft.Settings;
import java.net.InetAddress;
import java.time.Duration;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The settings of a device, as docs/roce.md lists them.
 *
 * @param hasAckTimeout whether the ACK timeout was given, which makes the retry count decide when a peer is given up
 */
public record RoceSettings(
        @Nullable InetAddress address,
        int port,
        int peerPort,
        int mtu,
        boolean offload,
        boolean delayAcks,
        int ackTimeoutCode,
        boolean hasAckTimeout,
        Duration handshakeLimit) {
    public static final String PROVIDER = "roce";

    public static RoceSettings of(DeviceOptions options) {
        Settings settings = new Settings(
                options,
                PROVIDER,
                Set.of(
                        "address",
                        "port",
                        "peerPort",
                        "mtu",
                        "offload",
                        "delayAcks",
                        "ackTimeoutMillis",
                        "handshakeMillis"));
        int port = settings.number("port", RocePort.ROCE_V2_UDP_PORT, 0, 0xFFFF);
        int mtu = settings.number("mtu", Packet.MAX_MTU, 256, Packet.MAX_MTU);
        if (Integer.bitCount(mtu) != 1) {
            throw settings.invalid("mtu", "256, 512, 1024, 2048 or 4096");
        }
        return new RoceSettings(
                settings.address("address"),
                port,
                settings.number("peerPort", port == 0 ? RocePort.ROCE_V2_UDP_PORT : port, 1, 0xFFFF),
                mtu,
                settings.flag("offload", true),
                settings.flag("delayAcks", true),
                TimeCodes.ofTimeout(settings.millis("ackTimeoutMillis", 500)),
                settings.has("ackTimeoutMillis"),
                settings.millis("handshakeMillis", 10_000));
    }
}
