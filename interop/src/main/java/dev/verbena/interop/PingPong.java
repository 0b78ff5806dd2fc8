package dev.verbena.interop;

import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.CompletionHandler;
import dev.verbena.CompletionQueue;
import dev.verbena.Device;
import dev.verbena.Opcode;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.Status;
import java.io.IOException;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.ServerSocket;
import java.net.Socket;
import java.time.Duration;
import java.util.HexFormat;

/** Both ends of ibv_rc_pingpong, which connects its queue pairs by hand after a line each way over TCP. */
final class PingPong implements CompletionHandler {
    private static final int ROUNDS = 1000;
    private static final int SIZE = 4096;
    private static final int MTU = 1024;
    private static final int LINE_BYTES = 52;
    private static final byte[] DONE = "done\0".getBytes(US_ASCII);

    /** So that the PSNs wrap around early in the run. */
    private static final int PSN = 0xFFFF00;

    private final CompletionQueue completions;
    private final QueuePair queuePair;
    private final Region buffer;
    private int sent;
    private int received;

    private PingPong(Device device) throws IOException {
        completions = device.createCompletionQueue(2 * ROUNDS);
        queuePair = device.defaultDomain()
                .createQueuePair(QueuePairOptions.reliable(completions).withDepths(ROUNDS, ROUNDS));
        buffer = device.defaultDomain().allocate(2 * SIZE);
        for (int round = 0; round < ROUNDS; round++) {
            queuePair.receiveQueue().receive(round, buffer, SIZE, SIZE);
        }
        queuePair.receiveQueue().flush();
    }

    static void client(Device device, InetSocketAddress server) throws IOException {
        PingPong end = new PingPong(device);
        try (Socket socket = new Socket(server.getAddress(), server.getPort())) {
            socket.getOutputStream().write(end.line(socket.getLocalAddress()));
            end.connect(socket);
            socket.getOutputStream().write(DONE);
        }
        for (int round = 1; round <= ROUNDS; round++) {
            end.send();
            end.await(round, round);
        }
    }

    static void server(Device device, InetSocketAddress local) throws IOException {
        PingPong end = new PingPong(device);
        try (ServerSocket listener = new ServerSocket(local.getPort(), 1, local.getAddress())) {
            Raw.announce(local);
            try (Socket socket = listener.accept()) {
                end.connect(socket);
                socket.getOutputStream().write(end.line(local.getAddress()));
                socket.getInputStream().readNBytes(DONE.length);
            }
        }
        for (int round = 1; round <= ROUNDS; round++) {
            end.await(round - 1, round);
            end.send();
        }
        end.await(ROUNDS, ROUNDS);
    }

    /** LID, queue pair, PSN and GID. */
    private byte[] line(InetAddress own) {
        String address = HexFormat.of().formatHex(own.getAddress());
        String gid = own instanceof Inet6Address ? address : "0".repeat(20) + "ffff" + address;
        return "0000:%06x:%06x:%s\0".formatted(queuePair.number(), PSN, gid).getBytes(US_ASCII);
    }

    /** Unlike with the connection manager, each side names the PSN that it will send. */
    private void connect(Socket socket) throws IOException {
        String[] fields = new String(socket.getInputStream().readNBytes(LINE_BYTES), US_ASCII).split(":", -1);
        InetAddress peer = InetAddress.getByAddress(HexFormat.of().parseHex(fields[3], 0, 32));
        queuePair.modify(
                QueuePairState.READY_TO_RECEIVE,
                Attributes.of(Attribute.PEER_ADDRESS, new InetSocketAddress(peer, 0))
                        .with(Attribute.PEER_QUEUE_PAIR, Integer.parseInt(fields[1], 16))
                        .with(Attribute.RECEIVE_PSN, Integer.parseInt(fields[2], 16))
                        .with(Attribute.PATH_MTU, MTU)
                        .with(Attribute.INBOUND_READS, 1)
                        .with(Attribute.NOT_READY_DELAY, Duration.ofMillis(1)));
        queuePair.modify(
                QueuePairState.READY_TO_SEND,
                Attributes.of(Attribute.SEND_PSN, PSN)
                        .with(Attribute.ACK_TIMEOUT, Duration.ofSeconds(4))
                        .with(Attribute.RETRIES, 7)
                        .with(Attribute.NOT_READY_RETRIES, 7)
                        .with(Attribute.OUTBOUND_READS, 1));
    }

    private void send() {
        queuePair.sendQueue().send(0, buffer, 0, SIZE);
        queuePair.sendQueue().flush();
    }

    private void await(int sends, int receives) throws IOException {
        while (sent < sends || received < receives) {
            if (completions.poll(this, 16) > 0) {
                continue;
            }
            if (queuePair.failure().isPresent()) {
                throw new RdmaException("round " + receives, queuePair.failure().get());
            }
            if (!completions.await(Raw.PATIENCE)) {
                throw new ProtocolException("it stopped after " + sent + " messages out and " + received + " in");
            }
        }
    }

    @Override
    public void onCompletion(QueuePair source, long id, Opcode opcode, Status status, long length, int immediate) {
        if (status == Status.SUCCESS && length == SIZE) {
            received += opcode.isReceive() ? 1 : 0;
            sent += opcode.isReceive() ? 0 : 1;
        }
    }
}
