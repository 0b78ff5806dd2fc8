package dev.verbena.common;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.BufferedReader;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.function.Predicate;

/** Finds a socket in the tables of {@code /proc/net}. It needs no native access, but may read the line of every socket. */
final class ProcNet {
    private static final Path TABLES = Path.of("/proc/self/net");
    private static final int ADDRESS = 1;
    private static final int REMOTE = 2;
    private static final int STATE = 3;
    private static final int UID = 7;
    private static final int INODE = 9;
    private static final int HEX = 16;

    private ProcNet() {}

    static boolean exists() {
        return Files.exists(TABLES.resolve("tcp"));
    }

    /** Returns the sockets that are bound to a port and pass a test. */
    static Set<SocketEntry> find(SocketEntry.Protocol protocol, int port, Predicate<SocketEntry> wanted)
            throws IOException {
        String name = protocol.name().toLowerCase(Locale.ROOT);
        String portText = ":" + HexFormat.of().withUpperCase().toHexDigits((short) port) + " ";
        Set<SocketEntry> found = new HashSet<>();
        // An IPv6 socket can have an IPv4 address, as the JDK's do.
        for (Path table : List.of(TABLES.resolve(name + "6"), TABLES.resolve(name))) {
            if (!Files.exists(table)) {
                continue;
            }
            try (BufferedReader lines = Files.newBufferedReader(table, ISO_8859_1)) {
                for (String line; (line = lines.readLine()) != null; ) {
                    SocketEntry entry = line.contains(portText) ? parse(line) : null;
                    if (entry != null && entry.address().getPort() == port && wanted.test(entry)) {
                        found.add(entry);
                    }
                }
            }
        }
        return found;
    }

    private static SocketEntry parse(String line) throws IOException {
        String[] fields = line.strip().split(" +", -1);
        return new SocketEntry(
                parseAddress(fields[ADDRESS]),
                parseAddress(fields[REMOTE]),
                Integer.parseInt(fields[STATE], HEX),
                (int) Long.parseLong(fields[UID]),
                Long.parseUnsignedLong(fields[INODE]));
    }

    /** Linux prints each 32 bits of an address as a number in the machine's byte order. */
    private static InetSocketAddress parseAddress(String text) throws IOException {
        int colon = text.indexOf(':');
        ByteBuffer host = ByteBuffer.allocate(colon / 2).order(ByteOrder.nativeOrder());
        for (int at = 0; at < colon; at += 2 * Integer.BYTES) {
            host.putInt(HexFormat.fromHexDigits(text, at, at + 2 * Integer.BYTES));
        }
        return new InetSocketAddress(
                InetAddress.getByAddress(host.array()), HexFormat.fromHexDigits(text, colon + 1, text.length()));
    }
}
