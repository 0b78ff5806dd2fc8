package dev.verbena.interop;

import dev.verbena.Device;
import dev.verbena.DeviceOptions;
import dev.verbena.RdmaException;
import dev.verbena.Verbena;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermission;
import java.util.Set;

/** Prints what the native provider says of a machine that is not set up for it. It runs in the guest, as a plain user. */
final class Obstacles {
    private static final Path FILES = Path.of("/dev/infiniband");

    private Obstacles() {}

    /** The user owns the device files, may lock 1 MiB, and is given the address of the device down0, whose link is down. */
    static void meet(Device device, InetSocketAddress down) throws IOException {
        device.defaultDomain().allocate(512 * 1024);
        print("locked memory", () -> device.defaultDomain().allocate(768 * 1024));

        DeviceOptions options = DeviceOptions.of("native");
        print("port by name", () -> Verbena.open(options.withDevice("down0")));
        print("port by address", () -> Verbena.open(options.withLocalAddress(down.getAddress())));

        for (Path file : new Path[] {FILES.resolve("uverbs0"), FILES.resolve("rdma_cm"), FILES}) {
            Set<PosixFilePermission> before = Files.getPosixFilePermissions(file);
            Files.setPosixFilePermissions(file, Set.of());
            try {
                print(file.toString(), () -> Verbena.open(options));
            } finally {
                Files.setPosixFilePermissions(file, before);
            }
        }
    }

    private static void print(String obstacle, Attempt attempt) {
        try {
            System.out.println(obstacle + ": nothing stops " + attempt.make());
        } catch (RdmaException e) {
            System.out.println(obstacle + ": " + e.reason() + ": " + e.getMessage());
        }
    }

    private interface Attempt {
        Object make() throws RdmaException;
    }
}
