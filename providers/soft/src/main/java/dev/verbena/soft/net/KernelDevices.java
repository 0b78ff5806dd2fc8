package dev.verbena.soft.net;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The kernel's RDMA devices, as Linux's sysfs shows them at each call. What cannot be read counts as absent. */
public final class KernelDevices {
    /** For a simulated host. */
    public static final KernelDevices NONE = new KernelDevices(null);

    static final KernelDevices SYSTEM = in(Path.of("/sys/class/infiniband"));

    private final @Nullable Path folder;

    private KernelDevices(@Nullable Path folder) {
        this.folder = folder;
    }

    /** Reads a folder that is laid out like /sys/class/infiniband. */
    public static KernelDevices in(Path folder) {
        return new KernelDevices(folder);
    }

    public boolean hasIwarpDevice() {
        return list(folder).stream()
                .anyMatch(device -> read(device.resolve("node_type")).endsWith("RNIC"));
    }

    /**
     * Returns the adapter that does RoCEv2 in hardware for a local address, or null. The kernel gives an adapter a GID for each address
     * of its interface and of the VLANs and bonds above it. An interface's name would not do, since a container reuses the host's.
     */
    public @Nullable RoceAdapter roceAdapterOf(InetAddress local) {
        UdpAddress address = new UdpAddress(local, 0);
        String gid = HexFormat.of().toHexDigits(address.high()) + HexFormat.of().toHexDigits(address.low());
        for (Path device : list(folder)) {
            // Only rxe has this attribute. It takes the port with a socket, which a failed bind shows.
            if (Files.exists(device.resolve("parent"))) {
                continue;
            }
            for (Path port : list(device.resolve("ports"))) {
                String link = interfaceOf(port, gid);
                if (link != null) {
                    return new RoceAdapter(nameOf(device), link);
                }
            }
        }
        return null;
    }

    private static @Nullable String interfaceOf(Path port, String gid) {
        if (!read(port.resolve("link_layer")).equals("Ethernet")) {
            return null;
        }
        for (Path entry : list(port.resolve("gids"))) {
            if (read(entry).replace(":", "").equals(gid)
                    && read(port.resolve("gid_attrs/types/" + nameOf(entry))).equals("RoCE v2")) {
                return read(port.resolve("gid_attrs/ndevs/" + nameOf(entry)));
            }
        }
        return null;
    }

    private static String nameOf(Path path) {
        return String.valueOf(path.getFileName());
    }

    private static List<Path> list(@Nullable Path folder) {
        if (folder == null) {
            return List.of();
        }
        try (Stream<Path> entries = Files.list(folder)) {
            return entries.sorted().toList();
        } catch (IOException | UncheckedIOException absent) {
            return List.of();
        }
    }

    private static String read(Path attribute) {
        try {
            return Files.readString(attribute).strip();
        } catch (IOException absent) {
            return "";
        }
    }

    /** An RDMA device such as {@code mlx5_0}, and the network interface that has the address. */
    public record RoceAdapter(String name, String interfaceName) {}
}
