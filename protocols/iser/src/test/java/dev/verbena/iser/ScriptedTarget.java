package dev.verbena.iser;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.DataInputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.FutureTask;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.Predicate;

/**
 * A plain iSCSI target with one disk, whose answer to any request a test can replace. It uses none of the product's code, and takes only
 * immediate data.
 */
@SuppressWarnings("ByteBufferBackingArray") // Every buffer here is from allocate().
final class ScriptedTarget implements AutoCloseable {
    static final int SIZE = 1 << 20;
    static final int MAX_TRANSFER = 32 * 1024;
    static final Predicate<Request> LOGIN = pdu(0x03);
    static final Predicate<Request> TEXT = pdu(0x04);
    static final Predicate<Request> LOGOUT = pdu(0x06);
    static final Predicate<Request> READ = command(0x88).or(command(0x28));
    static final Predicate<Request> WRITE = command(0x8A).or(command(0x2A));
    static final Predicate<Request> FLUSH = command(0x35);

    final MemorySegment bytes = MemorySegment.ofArray(new byte[SIZE]);
    final Queue<Request> requests = new ConcurrentLinkedQueue<>();

    volatile int blocks = SIZE / 512;
    volatile String serial = "one";
    volatile boolean cachesWrites = true;
    volatile int window = 64;

    private final ServerSocket listener = new ServerSocket(0, 8, InetAddress.getLoopbackAddress());
    private final Queue<Socket> sockets = new ConcurrentLinkedQueue<>();
    private final List<Rule> rules = new CopyOnWriteArrayList<>();

    ScriptedTarget() throws IOException {
        Thread.startVirtualThread(new FutureTask<Void>(() -> {
            while (true) {
                Socket socket = listener.accept();
                sockets.add(socket);
                Thread.startVirtualThread(new FutureTask<Void>(() -> serve(socket)));
            }
        }));
    }

    InetSocketAddress address() {
        return (InetSocketAddress) listener.getLocalSocketAddress();
    }

    static Predicate<Request> pdu(int opcode) {
        return request -> (request.header.get(0) & 0x3F) == opcode;
    }

    static Predicate<Request> command(int operation) {
        return pdu(0x01).and(request -> request.at(32) == operation);
    }

    static Predicate<Request> page(int page) {
        return command(0x12).and(request -> request.at(33) == 1 && request.at(34) == page);
    }

    void on(Predicate<Request> which, int times, Consumer<Request> answer) {
        rules.add(new Rule(which, new AtomicInteger(times), answer));
    }

    void always(Predicate<Request> which, Consumer<Request> answer) {
        on(which, Integer.MAX_VALUE, answer);
    }

    /** Leaves the next such requests for the test to answer. */
    BlockingQueue<Request> hold(Predicate<Request> which, int times) {
        BlockingQueue<Request> held = new LinkedBlockingQueue<>();
        on(which, times, held::add);
        return held;
    }

    List<Request> seen(Predicate<Request> which) {
        return requests.stream().filter(which).toList();
    }

    Request last() {
        return List.copyOf(requests).getLast();
    }

    int connections() {
        return sockets.size();
    }

    byte[] at(long offset, int length) {
        return bytes.asSlice(offset, length).toArray(JAVA_BYTE);
    }

    private Void serve(Socket socket) throws IOException {
        Connection connection = new Connection(socket);
        socket.setTcpNoDelay(true);
        try (socket) {
            DataInputStream in = new DataInputStream(socket.getInputStream());
            while (true) {
                ByteBuffer header = ByteBuffer.allocate(48);
                in.readFully(header.array());
                int length = header.getInt(4);
                Request request =
                        new Request(connection, header, Arrays.copyOf(in.readNBytes(length + 3 & ~3), length));
                if (header.get(0) == 0x01 || header.get(0) == 0x04) {
                    connection.expected = header.getInt(24) + 1;
                }
                requests.add(request);
                rules.stream()
                        .filter(rule -> rule.which.test(request) && rule.left.getAndDecrement() > 0)
                        .findFirst()
                        .map(Rule::answer)
                        .orElse(Request::run)
                        .accept(request);
            }
        }
    }

    void dropConnections() throws IOException {
        for (Socket socket : sockets) {
            socket.close();
        }
    }

    @Override
    public void close() throws IOException {
        listener.close();
        dropConnections();
    }

    private record Rule(Predicate<Request> which, AtomicInteger left, Consumer<Request> answer) {}

    private final class Connection {
        final Socket socket;
        volatile int expected = 1;
        int status;

        Connection(Socket socket) {
            this.socket = socket;
        }

        synchronized void send(ByteBuffer header, byte[] data) {
            header.putInt(4, data.length)
                    .putInt(24, header.get(0) == 0x20 ? status : status++)
                    .putInt(28, expected)
                    .putInt(32, expected + window - 1);
            try {
                socket.getOutputStream()
                        .write(ByteBuffer.allocate(48 + (data.length + 3 & ~3))
                                .put(header.array())
                                .put(data)
                                .array());
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }

    /** A PDU of the initiator's, and the ways to answer it. */
    final class Request {
        final ByteBuffer header;
        final byte[] data;
        final long nanos = System.nanoTime();
        private final Connection connection;

        private Request(Connection connection, ByteBuffer header, byte[] data) {
            this.connection = connection;
            this.header = header;
            this.data = data;
        }

        int at(int index) {
            return Byte.toUnsignedInt(header.get(index));
        }

        InetAddress source() {
            return connection.socket.getInetAddress();
        }

        List<String> keys() {
            return List.of(new String(data, UTF_8).split("\0"));
        }

        ByteBuffer reply(int opcode, int flags) {
            return ByteBuffer.allocate(48)
                    .put(0, (byte) opcode)
                    .put(1, (byte) flags)
                    .putInt(16, header.getInt(16));
        }

        void send(ByteBuffer reply, byte[] bytes) {
            connection.send(reply, bytes);
        }

        /** The keys are separated by spaces. */
        void logIn(int flags, int status, String keys) {
            send(
                    reply(0x23, flags).putChar(36, (char) status),
                    keys.replace(' ', '\0').getBytes(UTF_8));
        }

        void text(int flags, String keys) {
            send(
                    reply(0x24, flags).putInt(20, flags == 0x80 ? -1 : 7),
                    keys.replace(' ', '\0').getBytes(UTF_8));
        }

        void status(int status) {
            send(reply(0x21, 0x80).put(3, (byte) status), new byte[0]);
        }

        /** Takes the sense key, the code and its qualifier as three bytes. */
        void sense(int sense) {
            sense(0x70, sense);
        }

        void sense(int format, int sense) {
            send(reply(0x21, 0x80).put(3, (byte) 2), senseData(format, sense));
        }

        private static byte[] senseData(int format, int sense) {
            return ByteBuffer.allocate(20)
                    .putChar((char) 18)
                    .put((byte) format)
                    .put(4, (byte) (sense >> 16))
                    .putChar(14, (char) sense)
                    .array();
        }

        void reject(int reason) {
            connection.expected = header.getInt(24);
            send(reply(0x3F, 0x80).put(2, (byte) reason).putInt(16, -1), header.array());
        }

        void event(int event, int timeToWait, int timeLimit, int sense) {
            ByteBuffer message = reply(0x32, 0x80).putInt(16, -1).put(36, (byte) event);
            send(
                    message.putChar(40, (char) timeToWait).putChar(42, (char) timeLimit),
                    event == 0 ? senseData(0x70, sense) : new byte[0]);
        }

        void ping(int transferTag) {
            send(reply(0x20, 0x80).putInt(16, -1).putInt(20, transferTag), new byte[0]);
        }

        void give(ByteBuffer report) {
            give(report.array());
        }

        private void give(byte[] report) {
            int count = Math.min(report.length, header.getInt(20));
            int residual = header.getInt(20) - count;
            send(reply(0x25, residual > 0 ? 0x83 : 0x81).putInt(44, residual), Arrays.copyOf(report, count));
        }

        /** Runs a READ or a WRITE for no more than so many bytes. */
        void transfer(int most) {
            int count = Math.min(most, header.getInt(20));
            long offset = 512 * (at(32) > 0x80 ? header.getLong(34) : header.getInt(34));
            if (READ.test(this)) {
                give(ScriptedTarget.this.at(offset, count));
            } else {
                bytes.asSlice(offset, count)
                        .copyFrom(MemorySegment.ofArray(data).asSlice(0, count));
                send(reply(0x21, count < data.length ? 0x82 : 0x80).putInt(44, data.length - count), new byte[0]);
            }
        }

        /** Answers in the usual way. */
        void run() {
            switch (at(0) & 0x3F) {
                case 0x01 -> runCommand();
                case 0x03 ->
                    logIn(at(1), 0, (at(1) & 0x0C) == 0 ? "AuthMethod=None" : "MaxRecvDataSegmentLength=65536");
                case 0x04 -> text(0x80, data.length == 0 ? "" : "TargetName=" + Served.NAME);
                case 0x06 -> send(reply(0x26, 0x80), new byte[0]);
                default -> {}
            }
        }

        private void runCommand() {
            switch (at(32)) {
                case 0x00, 0x1B, 0x35, 0x91 -> status(0);
                case 0x12 -> inquire();
                case 0x1A -> give(ByteBuffer.allocate(24).put(4, cachingPage()));
                case 0x5A -> give(ByteBuffer.allocate(28).put(8, cachingPage()));
                case 0x25 -> give(ByteBuffer.allocate(8).putInt(blocks - 1).putInt(512));
                case 0x9E -> give(ByteBuffer.allocate(32).putLong(blocks - 1).putInt(512));
                case 0xA0 -> give(ByteBuffer.allocate(16).putInt(8));
                case 0x28, 0x2A, 0x88, 0x8A -> transfer(SIZE);
                default -> sense(0x052000);
            }
        }

        private byte[] cachingPage() {
            return new byte[] {8, 18, (byte) (cachesWrites ? 4 : 0)};
        }

        private void inquire() {
            ByteBuffer page = ByteBuffer.allocate(64).put(1, header.get(34)).putChar(2, (char) 60);
            switch (at(34)) {
                case 0x00 -> give(page);
                case 0x80 -> give(page.put(4, serial.getBytes(UTF_8)));
                case 0x83 ->
                    give(page.putChar(2, (char) 12).putInt(4, 0x0103_0008).put(8, serial.getBytes(UTF_8)));
                case 0xB0 -> give(page.putInt(8, MAX_TRANSFER / 512));
                default -> sense(0x052400);
            }
        }
    }
}
