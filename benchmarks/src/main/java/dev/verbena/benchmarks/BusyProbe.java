package dev.verbena.benchmarks;

import dev.verbena.Connection;
import dev.verbena.Device;
import dev.verbena.Listener;
import dev.verbena.Verbena;
import java.io.DataInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.LongAdder;

/**
 * One end of many connections, each with a virtual thread and one request of 64 bytes on its way. The same blocking code runs on a
 * {@link Connection} with default options, and on the JDK's {@link Socket}.
 */
final class BusyProbe {
    /** In place of a provider's name. */
    static final String SOCKETS = "sockets";

    private static final int REQUEST_BYTES = 64;
    private static final int BACKLOG = 1024;
    private static final int FIRST_SECONDS = 5;

    /** On two busy cores, the JIT compiler needs about 8 s. */
    static final int WARM_UP_SECONDS = 10;

    private BusyProbe() {}

    /** Arguments: {@code PROVIDER REPLY-BYTES} and, for the client, {@code PORT SERVER-PID CONNECTIONS SECONDS}. */
    static void main(String[] args) throws IOException, InterruptedException {
        int replyBytes = Integer.parseInt(args[1]);
        if (args.length == 2) {
            serve(args[0], replyBytes);
            return;
        }
        List<Link> links = connect(args[0], Loopback.at(Integer.parseInt(args[2])), Integer.parseInt(args[4]));
        LongAdder trips = new LongAdder();
        List<FutureTask<Link>> tasks = links.stream()
                .map(link -> new FutureTask<Link>(() -> {
                    byte[] request = new byte[REQUEST_BYTES];
                    for (byte[] reply = new byte[replyBytes]; ; trips.increment()) {
                        link.sender.transfer(request);
                        link.receiver.transfer(reply);
                    }
                }))
                .toList();
        tasks.forEach(Thread::startVirtualThread);
        Thread.sleep(Duration.ofSeconds(FIRST_SECONDS));
        double firstRate = (double) trips.sum() / FIRST_SECONDS;
        Thread.sleep(Duration.ofSeconds(WARM_UP_SECONDS - FIRST_SECONDS));

        List<Long> processes = List.of(ProcessHandle.current().pid(), Long.parseLong(args[3]));
        long switches = -ContextSwitches.of(processes);
        long nanos = -System.nanoTime();
        long count = -trips.sum();
        Thread.sleep(Duration.ofSeconds(Integer.parseInt(args[5])));
        count += trips.sum();
        nanos += System.nanoTime();
        switches += ContextSwitches.of(processes);
        if (tasks.stream().anyMatch(FutureTask::isDone)) {
            throw new IOException("a connection has ended");
        }
        Figures.print(Map.of(
                "first_round_trips_per_s",
                firstRate,
                "round_trips_per_s",
                count * 1e9 / nanos,
                "switches_per_round_trip",
                (double) switches / count));
    }

    private static List<Link> connect(String provider, InetSocketAddress server, int count) throws IOException {
        Device device = provider.equals(SOCKETS) ? null : Verbena.open(provider);
        List<Link> links = new ArrayList<>();
        while (links.size() < count) {
            links.add(
                    device == null
                            ? Link.of(new Socket(server.getAddress(), server.getPort()))
                            : Link.of(device.connect(server)));
        }
        return links;
    }

    private static void serve(String provider, int replyBytes) throws IOException {
        if (!provider.equals(SOCKETS)) {
            Listener listener = Verbena.open(provider).listen(Loopback.at(0));
            Loopback.announce(listener.localAddress());
            listener.serve(peer -> answer(Link.of(peer), replyBytes));
            return;
        }
        try (ServerSocket listener = new ServerSocket(0, BACKLOG, Loopback.at(0).getAddress())) {
            Loopback.announce((InetSocketAddress) listener.getLocalSocketAddress());
            while (true) {
                Link link = Link.of(listener.accept());
                Thread.startVirtualThread(new FutureTask<>(() -> {
                    answer(link, replyBytes);
                    return link;
                }));
            }
        }
    }

    private static void answer(Link link, int replyBytes) throws IOException {
        byte[] request = new byte[REQUEST_BYTES];
        byte[] reply = new byte[replyBytes];
        while (true) {
            link.receiver.transfer(request);
            link.sender.transfer(reply);
        }
    }

    private record Link(Direction sender, Direction receiver) {
        static Link of(Connection peer) {
            return new Link(message -> peer.send(MemorySegment.ofArray(message)), message -> {
                if (peer.receive(MemorySegment.ofArray(message)) != message.length) {
                    throw new EOFException();
                }
            });
        }

        static Link of(Socket socket) throws IOException {
            socket.setTcpNoDelay(true);
            OutputStream out = socket.getOutputStream();
            return new Link(out::write, new DataInputStream(socket.getInputStream())::readFully);
        }
    }

    private interface Direction {
        /** Moves one whole message. */
        void transfer(byte[] message) throws IOException;
    }
}
