package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.AF_UNIX;
import static dev.verbena.rdmacore.ffi.Constants.EADDRINUSE;
import static dev.verbena.rdmacore.ffi.Constants.SOCK_CLOEXEC;
import static dev.verbena.rdmacore.ffi.Constants.SOCK_DGRAM;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import dev.verbena.rdmacore.ffi.Downcalls;
import dev.verbena.rdmacore.ffi.Gid;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Says to all programs of this host that an address and port of the connection manager, such as 127.0.0.1:7174, lead to one process's device.
 *
 * <p>A claim is the name of an abstract socket, which anyone can read in {@code /proc/net/unix}. It needs no daemon and no file, belongs to the
 * network namespace, and ends with its process.
 */
final class PortClaim {
    /** Stands for the wildcard of both families. */
    private static final String BOTH = "any";

    private static final int SOCKADDR_UN_BYTES = 110;
    private static final int ABSTRACT_NAME_AT = 3;
    private static final Pattern REST =
            Pattern.compile("(any|\\p{XDigit}{8}|\\p{XDigit}{32})/(\\p{XDigit}{8})/(\\d{1,5})");

    private final int descriptor;

    /** {@code target} is where the device listens. */
    PortClaim(int portSpace, InetSocketAddress name, boolean isIpv6Only, InetSocketAddress target) throws Refusal {
        InetAddress host = name.getAddress();
        Entry own = new Entry(
                host instanceof Inet6Address && host.isAnyLocalAddress() && !isIpv6Only ? BOTH : hex(host), target);
        descriptor = bind(prefixOf(portSpace, name.getPort())
                + own.host
                + '/'
                + hex(target.getAddress())
                + '/'
                + target.getPort());
        try {
            // Looking afterwards keeps two processes from both getting it.
            if (entries(portSpace, name.getPort()).stream()
                    .anyMatch(other -> !other.equals(own) && (other.covers(own.host) || own.covers(other.host)))) {
                throw Refusal.ordinary(EADDRINUSE, "another ID has the port");
            }
        } catch (Refusal refusal) {
            close();
            throw refusal;
        }
    }

    /** Returns where the device listens that has claimed an address, or null. */
    static @Nullable InetSocketAddress find(int portSpace, InetSocketAddress name) throws Refusal {
        return entries(portSpace, name.getPort()).stream()
                .filter(entry -> entry.covers(hex(name.getAddress())))
                .map(Entry::target)
                .findFirst()
                .orElse(null);
    }

    private static String prefixOf(int portSpace, int port) {
        return "verbena-cm/" + Integer.toHexString(portSpace) + '/' + port + '/';
    }

    private static String hex(InetAddress address) {
        return HexFormat.of().formatHex(address.getAddress());
    }

    private static int bind(String name) throws Refusal {
        Downcalls.Result socket = Downcalls.libc("socket", AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
        int opened = (int) socket.value();
        if (opened < 0) {
            throw new Refusal(socket.errno(), "the system gives no socket to reserve the port");
        }
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment address = arena.allocate(SOCKADDR_UN_BYTES, Short.BYTES);
            address.set(JAVA_SHORT, 0, (short) AF_UNIX);
            address.setString(ABSTRACT_NAME_AT, name);
            Downcalls.Result bound =
                    Downcalls.libc("bind", opened, address.address(), ABSTRACT_NAME_AT + (long) name.length());
            if ((int) bound.value() < 0) {
                var _ = Downcalls.libc("close", opened);
                throw new Refusal(bound.errno(), "cannot reserve the port");
            }
        }
        return opened;
    }

    private static List<Entry> entries(int portSpace, int port) throws Refusal {
        String marker = " @" + prefixOf(portSpace, port);
        List<Entry> entries = new ArrayList<>();
        for (String line : CmRoutes.socketsIn("unix")) {
            int at = line.indexOf(marker);
            Matcher rest = REST.matcher(at < 0 ? "" : line.substring(at + marker.length()));
            if (rest.matches() && Integer.parseInt(rest.group(3)) <= 0xFFFF) {
                InetAddress device =
                        Gid.read(MemorySegment.ofArray(HexFormat.of().parseHex(rest.group(2))));
                // Any user can make up a claim, which must lead to no other host.
                if (device.isLoopbackAddress()) {
                    entries.add(
                            new Entry(rest.group(1), new InetSocketAddress(device, Integer.parseInt(rest.group(3)))));
                }
            }
        }
        return entries;
    }

    void close() {
        var _ = Downcalls.libc("close", descriptor);
    }

    private record Entry(String host, InetSocketAddress target) {
        boolean covers(String other) {
            return host.equals(BOTH) || host.equals(other) || (host.matches("0+") && host.length() == other.length());
        }
    }
}
