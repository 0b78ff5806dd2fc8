package dev.verbena.interop;

import dev.verbena.Device;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.NewFile;
import dev.verbena.nfs.NfsClient;
import dev.verbena.nfs.NfsClientOptions;
import dev.verbena.nfs.NfsServer;
import dev.verbena.nfs.Node;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.util.Arrays;
import java.util.List;

/** Uses the client on Linux's server, which exports /mnt/linux. */
final class NfsTour {
    private static final int MOUNTS = 20;

    private NfsTour() {}

    static void tour(Device device, InetSocketAddress server) throws IOException {
        for (int round = 0; round < MOUNTS; round++) {
            NfsClientOptions options =
                    round % 5 == 4 ? NfsClientOptions.defaults().overTcp() : NfsClientOptions.defaults();
            InetSocketAddress address =
                    round % 5 == 4 ? new InetSocketAddress(server.getAddress(), NfsServer.TCP_PORT) : server;
            try (NfsClient client = NfsClient.mount(device, address, "/mnt/linux", options)) {
                useNames(client.root(), 1 + round * 215);
            }
        }
        IO.println(MOUNTS + " mounts done");
    }

    /** The lengths pass the inline threshold, from which a link's target needs chunks. */
    private static void useNames(Node root, int length) throws IOException {
        byte[] bytes = new byte[length];
        for (int at = 0; at < length; at++) {
            bytes[at] = (byte) ('a' + at % 23);
        }
        Node directory = root.create(FileName.of("tour"), NewFile.of(FileType.DIRECTORY));
        Node file = directory.create(FileName.of("file"), NewFile.of(FileType.REGULAR));
        file.write(0, MemorySegment.ofArray(bytes));
        directory.rename(FileName.of("file"), root, FileName.of("moved"));
        byte[] back = new byte[length];
        file.read(0, MemorySegment.ofArray(back));
        byte[] target =
                root.create(FileName.of("link"), NewFile.symbolicLink(bytes)).readLink();
        if (!Arrays.equals(back, bytes) || !Arrays.equals(target, bytes)) {
            throw new IOException(length + " bytes came back changed");
        }
        for (String name : List.of("tour", "moved", "link")) {
            root.remove(FileName.of(name));
        }
    }
}
