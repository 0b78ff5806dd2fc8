package dev.verbena.examples;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.verbena.Access;
import dev.verbena.BufferPool;
import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Device;
import dev.verbena.Grant;
import dev.verbena.Listener;
import dev.verbena.PooledBuffer;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.RemoteRegion;
import dev.verbena.Verbena;
import java.io.EOFException;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * A disk in memory for many clients, which reconnect by themselves. As in iSER and NFS/RDMA, a request names a buffer of the client, and the
 * server moves the block by an RDMA Read or Write. So the server needs a few pooled buffers, however many clients it has.
 */
final class BlockService {
    static final int BLOCK_BYTES = 4096;
    static final int BLOCKS = 1024;

    private BlockService() {}

    /** Serves the disk until it is closed. */
    static final class Server implements AutoCloseable {
        final Listener listener;

        private final MemorySegment disk;
        private final BufferPool buffers;

        /** The newest connection of each client. Guarded by this. */
        private final Map<Long, Connection> newest = new HashMap<>();

        Server(Device device, InetSocketAddress address, byte[] disk) throws RdmaException {
            this.disk = MemorySegment.ofArray(disk);
            buffers = new BufferPool(device.defaultDomain(), BLOCK_BYTES, 8);
            try {
                listener = device.serve(address, this::serve);
            } catch (RdmaException e) {
                buffers.close();
                throw e;
            }
        }

        private void serve(Connection client) throws IOException {
            long id = ByteBuffer.wrap(next(client)).getLong();
            synchronized (this) {
                newest.put(id, client);
            }
            try {
                client.send(new byte[0]);
                for (byte[] message; (message = client.receive()) != null; ) {
                    answer(client, id, Request.decode(message));
                    client.send(new byte[0]);
                }
            } finally {
                synchronized (this) {
                    newest.remove(id, client);
                }
            }
        }

        private void answer(Connection client, long id, Request request) throws IOException {
            MemorySegment block = disk.asSlice((long) request.block * BLOCK_BYTES, BLOCK_BYTES);
            try (PooledBuffer buffer = buffers.take()) {
                if (request.writes) {
                    client.read(request.buffer, 0, buffer.region(), 0, BLOCK_BYTES);
                    copy(client, id, buffer.segment(), block);
                } else {
                    copy(client, id, block, buffer.segment());
                    client.write(buffer.region(), 0, request.buffer, 0, BLOCK_BYTES);
                }
            }
        }

        /** A write from a connection that its client has given up must not land on that client's later writes. */
        private synchronized void copy(Connection client, long id, MemorySegment from, MemorySegment to)
                throws IOException {
            if (!client.equals(newest.get(id))) {
                throw new RdmaException(Reason.CLOSED, "the client has connected again");
            }
            to.copyFrom(from);
        }

        @Override
        public void close() {
            listener.close();
            buffers.close();
        }
    }

    /** One request at a time. Each is repeated on a new connection until it is answered, for up to two minutes. */
    static final class Client implements AutoCloseable {
        private static final Duration PATIENCE = Duration.ofMinutes(2);
        private static final ConnectionOptions OPTIONS =
                ConnectionOptions.defaults().withTimeout(Duration.ofSeconds(5)).withConnectRetry(PATIENCE);

        private final Device device;
        private final InetSocketAddress address;
        private final BufferPool buffers;
        private final byte[] id;
        private @Nullable Connection server;

        /** @param id differs from that of every other client */
        Client(Device device, InetSocketAddress address, long id) throws RdmaException {
            this.device = device;
            this.address = address;
            this.id = ByteBuffer.allocate(Long.BYTES).putLong(id).array();
            buffers = new BufferPool(device.defaultDomain(), BLOCK_BYTES, 1);
        }

        byte[] read(int block) throws IOException {
            byte[] data = new byte[BLOCK_BYTES];
            try (PooledBuffer buffer = buffers.take()) {
                call(false, block, buffer);
                MemorySegment.ofArray(data).copyFrom(buffer.segment());
            }
            return data;
        }

        /** Pads the data with zeros. */
        void write(int block, byte[] data) throws IOException {
            if (data.length > BLOCK_BYTES) {
                throw new IOException("a block has " + BLOCK_BYTES + " bytes, and not " + data.length);
            }
            try (PooledBuffer buffer = buffers.take()) {
                buffer.segment().copyFrom(MemorySegment.ofArray(Arrays.copyOf(data, BLOCK_BYTES)));
                call(true, block, buffer);
            }
        }

        private void call(boolean writes, int block, PooledBuffer buffer) throws IOException {
            if (block < 0 || block >= BLOCKS) {
                throw new IOException("the blocks are 0 to " + (BLOCKS - 1) + ", and not " + block);
            }
            long giveUpAt = device.deadlineAfter(PATIENCE);
            while (true) {
                try {
                    Connection peer = connection();
                    try (Grant grant = peer.share(buffer.region(), writes ? Access.REMOTE_READ : Access.REMOTE_WRITE)) {
                        peer.send(new Request(writes, block, grant.remote()).encode());
                        next(peer);
                        return;
                    }
                } catch (IOException e) {
                    disconnect(Connection::abort);
                    if (device.nanoTime() - giveUpAt >= 0
                            || Thread.currentThread().isInterrupted()) {
                        throw e;
                    }
                }
            }
        }

        private Connection connection() throws IOException {
            if (server == null) {
                server = device.connect(address, OPTIONS);
                server.send(id);
                next(server);
            }
            return server;
        }

        private void disconnect(Consumer<Connection> how) {
            if (server != null) {
                how.accept(server);
                server = null;
            }
        }

        @Override
        public void close() {
            try (buffers) {
                disconnect(Connection::close);
            }
        }
    }

    private record Request(boolean writes, int block, RemoteRegion buffer) {
        private static final int HEADER_BYTES = 1 + Integer.BYTES;

        ByteBuffer encode() {
            return ByteBuffer.allocate(HEADER_BYTES + RemoteRegion.BYTES)
                    .put((byte) (writes ? 1 : 0))
                    .putInt(block)
                    .put(buffer.toBytes())
                    .flip();
        }

        static Request decode(byte[] message) {
            ByteBuffer header = ByteBuffer.wrap(message);
            return new Request(
                    header.get() == 1,
                    header.getInt(),
                    RemoteRegion.fromBytes(Arrays.copyOfRange(message, HEADER_BYTES, message.length)));
        }
    }

    private static byte[] next(Connection peer) throws IOException {
        byte[] message = peer.receive();
        if (message == null) {
            throw new EOFException(peer + " was closed by the peer");
        }
        return message;
    }

    static void main(String[] args) {
        String usage = "BlockService serve HOST PORT | write HOST PORT BLOCK TEXT | read HOST PORT BLOCK";
        Program.run(usage, () -> {
            try (Device device = Verbena.open()) {
                switch (Program.verb(args)) {
                    case "serve/2" -> {
                        byte[] disk = new byte[BLOCKS * BLOCK_BYTES];
                        try (Server server = new Server(device, Program.address(args[1], args[2]), disk)) {
                            Program.announce(server.listener).join();
                        }
                    }
                    case "write/4", "read/3" -> {
                        long id = RandomGenerator.getDefault().nextLong();
                        try (Client client = new Client(device, Program.address(args[1], args[2]), id)) {
                            if (args[0].equals("write")) {
                                client.write(Program.number("block", args[3]), args[4].getBytes(UTF_8));
                            } else {
                                IO.println(new String(client.read(Program.number("block", args[3])), UTF_8)
                                        .replace("\0", ""));
                            }
                        }
                    }
                    default -> throw new Program.WrongUsage("unknown command, or wrong number of arguments");
                }
            }
        });
    }
}
