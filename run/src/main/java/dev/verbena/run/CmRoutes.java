package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.EADDRNOTAVAIL;
import static dev.verbena.rdmacore.ffi.Constants.EAFNOSUPPORT;
import static dev.verbena.rdmacore.ffi.Constants.EIO;
import static dev.verbena.rdmacore.ffi.Constants.ENODEV;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Objects.requireNonNull;

import dev.verbena.Addresses;
import dev.verbena.RdmaException;
import dev.verbena.rdmacore.ffi.SocketAddresses;
import java.io.IOException;
import java.net.BindException;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.SocketException;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Leads from the addresses that a program uses to those of devices. On RoCE, each process's device has an address of its own on loopback, and any
 * address of this host stands for whichever device has made a {@link PortClaim} to it.
 */
final class CmRoutes {
    /** A server may take this much longer to listen than on the kernel, where programs count on its winning that race. */
    private static final Duration GRACE = Duration.ofMillis(500);

    private static final Duration RETRY_INTERVAL = Duration.ofMillis(10);
    private static final int ROCE_PORT = 4791;

    private final Adapter adapter;

    CmRoutes(Adapter adapter) {
        this.adapter = adapter;
    }

    static InetSocketAddress read(long sockaddr, String name) throws Refusal {
        if (!SocketAddresses.isIp(Refusal.requirePointer(sockaddr, name))) {
            throw new Refusal(EAFNOSUPPORT, "the family of " + name + " must be AF_INET or AF_INET6");
        }
        return SocketAddresses.read(sockaddr);
    }

    /** As a destination, the wildcard means this host. */
    static InetSocketAddress withoutWildcard(InetSocketAddress address) {
        return address.getAddress().isAnyLocalAddress()
                ? new InetSocketAddress(loopbackLike(address.getAddress()), address.getPort())
                : address;
    }

    private static InetAddress loopbackLike(InetAddress address) {
        return InetAddress.ofLiteral(address instanceof Inet6Address ? "::1" : "127.0.0.1");
    }

    private static boolean isOfThisHost(InetAddress address) throws Refusal {
        try {
            return address.isLoopbackAddress() || NetworkInterface.getByInetAddress(address) != null;
        } catch (SocketException e) {
            throw new Refusal(EIO, "cannot list this host's addresses: " + e.getMessage());
        }
    }

    /** Throws unless an ID may be bound to an address. */
    void requireUsable(InetAddress address) throws Refusal {
        if (address.isAnyLocalAddress()) {
            return;
        }
        if (!isOfThisHost(address)) {
            throw new Refusal(EADDRNOTAVAIL, Addresses.format(address) + " is not an address of this host");
        }
        InetAddress only =
                adapter.hasOwnAddress ? address : adapter.device.localAddress().orElse(address);
        if (!only.equals(address)) {
            throw new Refusal(
                    ENODEV,
                    "--bind has given the device " + Addresses.format(only) + ", and not " + Addresses.format(address));
        }
    }

    /** Returns the address from which the program sees itself reach a peer. */
    InetAddress sourceFor(InetSocketAddress peer) throws Refusal {
        InetAddress host = peer.getAddress();
        if (host.isMulticastAddress()) {
            return adapter.hasOwnAddress ? loopbackLike(host) : adapter.address;
        }
        if (!adapter.isIwarp && isOfThisHost(host)) {
            return adapter.hasOwnAddress ? host : adapter.address;
        }
        if (adapter.hasOwnAddress) {
            throw AhAttributes.beyondLoopback(host);
        }
        try {
            return adapter.device.connectionManager().resolve(peer).localAddress();
        } catch (RdmaException e) {
            throw Refusal.of(e);
        }
    }

    /**
     * Gives {@code call} what the device is to call for an ID's peer, under the lock of the adapter. If nothing listens at an address of this host, that
     * waits for up to {@link #GRACE}.
     */
    void whenListening(CmId id, Consumer<InetSocketAddress> call) throws Refusal {
        InetSocketAddress peer = requireNonNull(id.peer);
        InetSocketAddress target = isOfThisHost(peer.getAddress()) ? find(id.portSpace, peer) : peer;
        if (target != null) {
            call.accept(target);
            return;
        }
        retryWithinGrace(isLast -> {
            InetSocketAddress found = findOrNull(id.portSpace, peer);
            if (id.state == CmId.State.CONNECTING && !id.isDestroyed && (found != null || isLast)) {
                // Without a RoCE device there, the call would get silence. This one refuses it, as the kernel would.
                call.accept(found != null ? found : adapter.isIwarp ? peer : new InetSocketAddress(adapter.address, 0));
            }
            return found != null;
        });
    }

    /** Repeats an attempt on the device's worker, under the lock of the adapter, until it returns true. It is told whether it is the last. */
    void retryWithinGrace(Predicate<Boolean> attempt) {
        retryUntil(adapter.device.deadlineAfter(GRACE), attempt);
    }

    private void retryUntil(long deadline, Predicate<Boolean> attempt) {
        Runnable again = () -> {
            synchronized (adapter) {
                boolean isLast = adapter.device.nanoTime() - deadline >= 0;
                if (!attempt.test(isLast) && !isLast) {
                    retryUntil(deadline, attempt);
                }
            }
        };
        adapter.worker.newTask(again).scheduleAfter(RETRY_INTERVAL);
    }

    private @Nullable InetSocketAddress findOrNull(int portSpace, InetSocketAddress peer) {
        try {
            return find(portSpace, peer);
        } catch (Refusal outOfDescriptors) {
            return null;
        }
    }

    private @Nullable InetSocketAddress find(int portSpace, InetSocketAddress peer) throws Refusal {
        if (adapter.isIwarp) {
            return mayHaveTcpListener(peer) ? peer : null;
        }
        InetSocketAddress claimed = PortClaim.find(portSpace, peer);
        return claimed == null && hasDevice(peer.getAddress()) ? peer : claimed;
    }

    /**
     * With {@code SO_REUSEADDR}, a bind fails where a socket listens, and does not keep a server from starting. Reading {@code /proc/net/tcp} instead
     * takes milliseconds, since the kernel walks its whole table of connections.
     */
    private static boolean mayHaveTcpListener(InetSocketAddress address) throws Refusal {
        try (SocketChannel probe = SocketChannel.open()) {
            probe.setOption(StandardSocketOptions.SO_REUSEADDR, true).bind(address);
            return false;
        } catch (BindException takenOrPrivileged) {
            return true;
        } catch (IOException e) {
            throw new Refusal(EIO, "the system gives no socket: " + e.getMessage());
        }
    }

    /** The kernel prints an address as words in the machine's byte order. The last is enough to tell a host's own addresses apart. */
    private static boolean hasDevice(InetAddress address) throws Refusal {
        byte[] bytes = address.getAddress();
        int word = ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder()).getInt(bytes.length - Integer.BYTES);
        String bound = "%08X:%04X ".formatted(word, Integer.getInteger("verbena.roce.port", ROCE_PORT));
        return Stream.concat(socketsIn("udp").stream(), socketsIn("udp6").stream())
                .anyMatch(line -> line.contains(bound));
    }

    /** Returns the lines of a table in {@code /proc/net}. That of a protocol which the kernel lacks is empty. */
    static List<String> socketsIn(String table) throws Refusal {
        Path file = Path.of("/proc/thread-self/net", table);
        try {
            return table.endsWith("6") && !Files.exists(file) ? List.of() : Files.readAllLines(file, ISO_8859_1);
        } catch (IOException e) {
            throw new Refusal(
                    EIO,
                    "programs on one host find each other through " + file + ", which cannot be read; or use --bind");
        }
    }
}
