package dev.verbena.benchmarks;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.file.StandardOpenOption.APPEND;
import static java.nio.file.StandardOpenOption.CREATE;

import dev.verbena.Access;
import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.DataPath;
import dev.verbena.Device;
import dev.verbena.Listener;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.iser.Disk;
import dev.verbena.iser.IserClient;
import dev.verbena.iser.IserClientOptions;
import dev.verbena.iser.IserServer;
import dev.verbena.iser.IserServerOptions;
import dev.verbena.iser.RemoteDisk;
import dev.verbena.nfs.AttributeChanges;
import dev.verbena.nfs.FileName;
import dev.verbena.nfs.FileType;
import dev.verbena.nfs.NewFile;
import dev.verbena.nfs.NfsClient;
import dev.verbena.nfs.NfsClientOptions;
import dev.verbena.nfs.NfsServer;
import dev.verbena.nfs.NfsServerOptions;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.Volume;
import dev.verbena.sdp.Sdp;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.UUID;

/** One device's servers, and a round of each protocol: connect, send some data, fetch it back, and close. */
final class SoakWork {
    private static final String TARGET = "iqn.2026-01.test:soak";
    private static final int MOST_BYTES = 1 << 20;
    private static final int PLACES = 8;
    private static final Duration PATIENCE = Duration.ofSeconds(20);
    private static final ConnectionOptions CONNECTION =
            ConnectionOptions.defaults().withTimeout(PATIENCE);

    private final Device device;
    private final int self;
    private final Sdp sdp;

    private final DataPath path;
    private final int port;

    SoakWork(Device device, SoakNode.Network network, int self, Path folder) throws IOException {
        this.device = device;
        this.self = self;
        sdp = Sdp.on(device);
        path = network.path();
        port = network.port();
        InetAddress own = SoakNode.addressOf(self);
        Listener listener = device.listen(new InetSocketAddress(own, port), CONNECTION);
        SoakNode.start("connections", () -> listener.serve(SoakWork::lend));
        Path export = Files.createDirectories(folder.resolve("export"));
        for (int file = 0; file < SoakNode.NODES * PLACES; file++) {
            Files.write(export.resolve("place-" + file), new byte[0], CREATE, APPEND);
        }
        NfsServer.start(
                device,
                Volume.ofDirectory(export),
                NfsServerOptions.defaults()
                        .withLocalAddress(new InetSocketAddress(own, port + 1))
                        .withTcpPort(port + 2)
                        .withMountPort(port + 3)
                        .withoutRootSquash()
                        .withLease(PATIENCE)
                        .withStateDirectory(folder.resolve("state")));
        try (RandomAccessFile disk = new RandomAccessFile(folder.resolve("disk").toFile(), "rw")) {
            disk.setLength((long) SoakNode.NODES * PLACES * MOST_BYTES);
        }
        IserServer.start(
                device,
                TARGET,
                List.of(Disk.ofFile(folder.resolve("disk"), 512)),
                IserServerOptions.defaults()
                        .withLocalAddress(new InetSocketAddress(own, port + 4))
                        .withStateDirectory(folder.resolve("disks")));
        ServerSocket sockets = sdp.serverSocketFactory().createServerSocket(port + 5, 0, own);
        SoakNode.start("sockets", () -> echo(sockets));
    }

    Map<String, Round> rounds() {
        return Map.of(
                "connection",
                this::byConnection,
                "nfs3",
                this::byNfs3,
                "nfs4",
                this::byNfs4,
                "iser",
                this::byIser,
                "sdp",
                this::bySdp);
    }

    private static void lend(Connection client) throws IOException {
        client.send(
                MemorySegment.ofArray(client.share(client.allocate(MOST_BYTES), Access.REMOTE_READ, Access.REMOTE_WRITE)
                        .remote()
                        .toBytes()));
        client.receive(MemorySegment.NULL);
    }

    private byte[] byConnection(InetAddress peer, byte[] data) throws IOException {
        try (Connection server = device.connect(new InetSocketAddress(peer, port), CONNECTION)) {
            byte[] name = new byte[RemoteRegion.BYTES];
            if (server.receive(MemorySegment.ofArray(name)) < 0) {
                throw new EOFException();
            }
            if (server.path() != path) {
                SoakNode.die("a connection took " + server.path() + " and not " + path);
            }
            Region memory = server.allocate(2L * data.length);
            memory.segment().copyFrom(MemorySegment.ofArray(data));
            server.write(memory, 0, RemoteRegion.fromBytes(name), 0, data.length);
            server.read(RemoteRegion.fromBytes(name), 0, memory, data.length, data.length);
            return memory.segment().asSlice(data.length).toArray(JAVA_BYTE);
        }
    }

    private byte[] byNfs3(InetAddress peer, byte[] data) throws IOException {
        try (NfsClient nfs = NfsClient.mount(
                device,
                new InetSocketAddress(peer, port + 1),
                "/",
                NfsClientOptions.defaults().withMountPort(port + 3).withPatience(PATIENCE))) {
            FileName name = FileName.of(UUID.randomUUID().toString());
            Node file = nfs.root()
                    .create(
                            name,
                            NewFile.of(FileType.REGULAR)
                                    .withAttributes(AttributeChanges.none().withMode(0600)));
            nfs.upload(Channels.newChannel(new ByteArrayInputStream(data)), file, _ -> {});
            ByteArrayOutputStream copy = new ByteArrayOutputStream();
            nfs.download(file, Channels.newChannel(copy), _ -> {});
            nfs.root().remove(name);
            return copy.toByteArray();
        }
    }

    /** A client that takes a lock and vanishes, so its lease must free it. It has no chunks, so only one piece of the data travels. */
    private byte[] byNfs4(InetAddress peer, byte[] data) throws IOException {
        try (Connection connection = device.connect(
                new InetSocketAddress(peer, port + 1),
                CONNECTION.withReceives(2, 1024).raw())) {
            RawNfs client = new RawNfs(
                    RawNfs.over(connection),
                    ByteBuffer.allocate(1024),
                    UUID.randomUUID().toString());
            RawNfs.OpenFile file = client.open("place-" + placeFor(data));
            client.lockForReading(file);
            return ByteBuffer.wrap(data.clone())
                    .put(client.writeAndRead(file, Arrays.copyOf(data, 512)))
                    .array();
        }
    }

    private int placeFor(byte[] data) {
        return self * PLACES + Math.floorMod(data[0], PLACES);
    }

    private byte[] byIser(InetAddress peer, byte[] data) throws IOException {
        try (IserClient client = IserClient.logIn(
                device,
                new InetSocketAddress(peer, port + 4),
                TARGET,
                IserClientOptions.defaults().withPatience(PATIENCE))) {
            long offset = (long) placeFor(data) * MOST_BYTES;
            RemoteDisk disk = client.disk(0);
            disk.write(offset, MemorySegment.ofArray(data));
            byte[] copy = new byte[data.length];
            disk.read(offset, MemorySegment.ofArray(copy));
            return copy;
        }
    }

    private static void echo(ServerSocket sockets) throws IOException {
        while (true) {
            Socket socket = sockets.accept();
            Thread.startVirtualThread(() -> {
                try (socket) {
                    // Unless all goes well, the client must see a reset.
                    socket.setSoLinger(true, 0);
                    socket.setSoTimeout((int) PATIENCE.toMillis());
                    socket.getOutputStream().write(socket.getInputStream().readAllBytes());
                    socket.setSoLinger(false, 0);
                } catch (IOException expected) {
                    // The client counts it.
                }
            });
        }
    }

    private byte[] bySdp(InetAddress peer, byte[] data) throws IOException {
        try (Socket socket = sdp.socketFactory().createSocket()) {
            socket.connect(new InetSocketAddress(peer, port + 5), (int) PATIENCE.toMillis());
            socket.setSoTimeout((int) PATIENCE.toMillis());
            socket.getOutputStream().write(data);
            socket.shutdownOutput();
            return socket.getInputStream().readAllBytes();
        }
    }

    interface Round {
        byte[] thereAndBack(InetAddress peer, byte[] data) throws IOException;
    }
}
