package dev.verbena.iwarp;

import dev.verbena.iwarp.PortMapperMessage.MessageType;
import dev.verbena.soft.net.ControlSocket;
import java.io.IOException;
import java.net.Inet4Address;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Answers the iwpmd of a connecting peer, whose kernel would else wait 10 s before it dials. Used under the worker's lock.
 *
 * <p>A request for a listener of this device is accepted with the same port. Any other is rejected, and Linux then dials the port that it
 * asked for. So one process that holds the UDP port serves all listeners on its address. Nothing is kept about a request, and an
 * answer is never repeated, nor longer than the request.
 *
 * <p>iwpmd does not start if the port is taken on any address. udev starts it for each iWARP device of the kernel, so where there is
 * one, the port is left free.
 */
final class PortMapperServer {
    private static final Duration REVIEW_INTERVAL = Duration.ofSeconds(1);

    private final IwarpDevice device;
    private final Map<InetAddress, Binding> bindings = new LinkedHashMap<>();
    private long reviewedAt;

    PortMapperServer(IwarpDevice device) {
        this.device = device;
    }

    void add(InetSocketAddress listener) {
        // No adapter reaches loopback.
        if (device.settings.portMapper().contains(IwarpSettings.PortMapperRole.ANSWER)
                && !listener.getAddress().isLoopbackAddress()) {
            bindings.computeIfAbsent(listener.getAddress(), Binding::new).ports.add(listener.getPort());
            review();
        }
    }

    void remove(InetSocketAddress listener) {
        Binding binding = bindings.get(listener.getAddress());
        if (binding != null && binding.ports.remove(listener.getPort()) && binding.ports.isEmpty()) {
            binding.close();
            bindings.remove(listener.getAddress());
        }
    }

    /** The port's holder may have left, or an iWARP device have come. Looking only when a peer connects lets an idle device sleep. */
    void onConnection() {
        if (!bindings.isEmpty() && device.firstWorker().now() - reviewedAt >= REVIEW_INTERVAL.toNanos()) {
            review();
        }
    }

    private void review() {
        reviewedAt = device.firstWorker().now();
        bindings.values().forEach(device.network().kernelDevices().hasIwarpDevice() ? Binding::close : Binding::open);
    }

    private boolean listensAt(InetSocketAddress address) {
        return bindings.values().stream()
                .anyMatch(binding -> binding.covers(address.getAddress()) && binding.ports.contains(address.getPort()));
    }

    /** A wildcard also hears broadcasts. Only the host that a request names may answer it, or one datagram would draw many. */
    private boolean isOwnUnicast(InetAddress host, InetAddress sender) {
        if (host.isLoopbackAddress() || host.isAnyLocalAddress() || host.isMulticastAddress()) {
            return false;
        }
        try {
            InetAddress own = InetAddress.getByAddress(host.getAddress());
            if (own instanceof Inet6Address && own.isLinkLocalAddress() && sender instanceof Inet6Address scoped) {
                own = Inet6Address.getByAddress(null, own.getAddress(), scoped.getScopeId());
            }
            // This fails for a broadcast address too, which Network.owns lets pass.
            return own.equals(host) && device.network().route(own, own).equals(own);
        } catch (IOException notOwn) {
            return false;
        }
    }

    /** The listeners on one address, and the UDP socket there if it could be had. */
    private final class Binding implements ControlSocket.Handler {
        final Set<Integer> ports = new HashSet<>();

        private final InetAddress host;
        private @Nullable ControlSocket socket;

        Binding(InetAddress host) {
            this.host = host;
        }

        void open() {
            try {
                if (socket == null) {
                    socket = device.network()
                            .openControlSocket(new InetSocketAddress(host, PortMapperMessage.UDP_PORT), null, this);
                }
            } catch (IOException taken) {
                // iwpmd or another user's Verbena answers instead, and its reject serves as well.
            }
        }

        void close() {
            if (socket != null) {
                socket.close();
                socket = null;
            }
        }

        /** IPv6's wildcard takes IPv4 too. */
        boolean covers(InetAddress wanted) {
            return host.isAnyLocalAddress()
                    ? host instanceof Inet6Address || wanted instanceof Inet4Address
                    : host.equals(wanted);
        }

        @Override
        public void onDatagram(InetSocketAddress sender, byte[] datagram) {
            PortMapperMessage request = PortMapperMessage.parse(datagram);
            if (socket == null || request == null || request.type() != MessageType.REQUEST) {
                return;
            }
            InetAddress wanted = request.accepting().getAddress();
            if (covers(wanted) && (!host.isAnyLocalAddress() || isOwnUnicast(wanted, sender.getAddress()))) {
                MessageType answer = listensAt(request.accepting()) ? MessageType.ACCEPT : MessageType.REJECT;
                socket.send(sender, request.as(answer).encode());
            }
        }
    }
}
