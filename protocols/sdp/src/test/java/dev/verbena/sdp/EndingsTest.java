package dev.verbena.sdp;

import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.common.Closer;
import dev.verbena.testkit.Pair;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketAddress;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedByInterruptException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Ends each kind of call in each way, on both kinds of thread, and expects what the JDK's own sockets do in the same run. */
class EndingsTest {
    /** More than any socket buffers. */
    private static final int LARGE = 16 << 20;

    private static final byte[] BYTES = new byte[LARGE];
    private static final ByteBuffer DIRECT = ByteBuffer.allocateDirect(LARGE);

    private static final List<String> CALLS = List.of(
            "channel read",
            "channel scatter",
            "channel write",
            "channel gather",
            "channel direct-write",
            "channel accept",
            "channel connect",
            "channel select",
            "adaptor read",
            "adaptor timed-read",
            "adaptor write",
            "adaptor accept",
            "adaptor timed-accept",
            "adaptor connect",
            "plain read",
            "plain write",
            "plain accept",
            "plain connect");

    private static List<String> ofTheJdk;

    @BeforeAll
    static void askTheJdk() throws Exception {
        ofTheJdk = outcomes("tcp");
    }

    @ParameterizedTest
    @ValueSource(strings = {"iwarp", "roce", "unmoved"})
    void callsEndAsTheJdksDo(String kind) throws Exception {
        assertThat(outcomes(kind)).hasSizeGreaterThan(100).containsExactlyInAnyOrderElementsOf(ofTheJdk);
    }

    /** The interrupt races with the wait's last look at the status, so it takes many tries. */
    @ParameterizedTest
    @ValueSource(strings = {"iwarp", "roce"})
    void everyInterruptClosesItsChannel(String kind) throws Exception {
        try (Network network = new Network(kind)) {
            for (int round = 0; round < 200; round++) {
                Scene scene = new Scene(network, round % 4 == 0 ? "channel read" : "channel accept");
                try (scene.owned) {
                    assertThat(outcome(scene, "interrupt", Thread.ofPlatform()))
                            .startsWith(ClosedByInterruptException.class.getSimpleName() + ", closed");
                }
            }
        }
    }

    private static List<String> outcomes(String kind) throws Exception {
        List<String> outcomes = new ArrayList<>();
        try (Network network = new Network(kind)) {
            for (String call : CALLS) {
                for (boolean virtual : List.of(false, true)) {
                    for (String event : eventsFor(call, virtual)) {
                        Scene scene = new Scene(network, call);
                        try (scene.owned) {
                            outcomes.add("%s, %s, %s: %s"
                                    .formatted(
                                            call,
                                            event,
                                            virtual ? "virtual" : "platform",
                                            outcome(scene, event, virtual ? Thread.ofVirtual() : Thread.ofPlatform())));
                        }
                    }
                }
            }
        }
        return outcomes;
    }

    /** Returns those that end the call. */
    private static List<String> eventsFor(String call, boolean virtual) {
        boolean writes = call.matches(".*(write|gather)");
        List<String> events = new ArrayList<>(List.of("close"));
        if (virtual || !call.startsWith("plain")) {
            events.add("interrupt");
        }
        if (call.matches(".*(read|scatter|select)")) {
            events.addAll(List.of("shutdownInput", "peer's reset"));
        } else if (writes) {
            events.add("shutdownOutput");
        }
        List<String> earlier = events.stream().map(event -> event + " before").toList();
        // On a virtual thread, the JDK's channel returns once it has written anything.
        if (virtual && writes && call.startsWith("channel")) {
            return earlier;
        }
        events.addAll(earlier);
        return events;
    }

    private static String outcome(Scene scene, String event, Thread.Builder threads) throws Exception {
        FutureTask<String> task = new FutureTask<>(() -> {
            if (event.endsWith(" before")) {
                scene.cause(event.replace(" before", ""), Thread.currentThread());
            }
            return describe(scene.call) + (Thread.interrupted() ? ", interrupted" : "");
        });
        Thread thread = threads.start(task);
        if (!event.endsWith(" before")) {
            until(() -> scene.hasBegun.call() && waits(thread));
            scene.cause(event, thread);
        }
        until(task::isDone);
        return task.get().replaceFirst("(?=,)|$", scene.isClosed.getAsBoolean() ? ", closed" : ", open");
    }

    private static String describe(Callable<Object> call) {
        try {
            Object result = call.call();
            return result instanceof Number count && count.longValue() > 0 && count.longValue() < LARGE
                    ? "some"
                    : String.valueOf(result);
        } catch (Exception e) {
            // Where the JDK has only the kernel's word for a broken pipe, ours is that subclass.
            return (e.getClass() == IOException.class ? SocketException.class : e.getClass()).getSimpleName();
        }
    }

    /** A platform thread that waits in the kernel counts as runnable. */
    private static boolean waits(Thread thread) {
        if (thread.isVirtual()) {
            return thread.getState().name().endsWith("WAITING");
        }
        StackTraceElement[] frames = thread.getStackTrace();
        return Arrays.stream(frames)
                        .anyMatch(frame -> frame.getClassName().matches(".*\\.stream\\.WaitMode|sun\\.nio\\.ch\\..*"))
                && frames[0].getMethodName().matches("park|poll|wait|accept|(read|write)v?0|connect0");
    }

    /** A call that would wait, and the socket that it is made on. */
    private static final class Scene {
        final Closer owned = new Closer();
        Callable<Object> call;
        Callable<Boolean> hasBegun = () -> true;
        BooleanSupplier isClosed;

        private final Network network;
        private Closeable target;
        private Socket near;
        private Socket far;

        Scene(Network network, String name) throws IOException {
            this.network = network;
            String api = name.substring(0, name.indexOf(' '));
            if (name.endsWith("accept")) {
                accept(api, name.contains("timed"));
            } else if (name.endsWith("connect")) {
                connect(api);
            } else {
                transfer(api, name.substring(api.length() + 1));
            }
        }

        private void accept(String api, boolean timed) throws IOException {
            ServerSocket server = owned.add(
                    api.equals("plain")
                            ? network.listen()
                            : network.listenByChannel().socket());
            server.setSoTimeout(timed ? 600_000 : 0);
            call = api.equals("channel") ? server.getChannel()::accept : server::accept;
            target = server;
            isClosed = server::isClosed;
        }

        /** A full backlog keeps it waiting. */
        private void connect(String api) throws IOException {
            ServerSocketChannel server = owned.add(network.serverChannels().openServerSocketChannel());
            SocketAddress address = server.bind(new InetSocketAddress(network.serverAddress, 0), 1)
                    .getLocalAddress();
            for (int left = network.server == null ? 2 : 1; left > 0; left--) {
                owned.add(network.clientChannels().openSocketChannel()).connect(address);
            }
            Socket socket = owned.add(
                    api.equals("plain")
                            ? network.sockets().createSocket()
                            : network.clientChannels().openSocketChannel().socket());
            call = () -> {
                if (api.equals("channel")) {
                    return socket.getChannel().connect(address);
                }
                socket.connect(address);
                return true;
            };
            target = socket;
            isClosed = socket::isClosed;
        }

        private void transfer(String api, String operation) throws IOException {
            if (api.equals("plain")) {
                Pair<Socket> pair = network.socketPair();
                near = pair.client();
                far = pair.server();
            } else {
                Pair<SocketChannel> pair = network.channelPair();
                near = pair.client().socket();
                far = pair.server().socket();
            }
            owned.add(far);
            target = owned.add(near);
            isClosed = near::isClosed;
            near.setSoTimeout(operation.startsWith("timed") ? 600_000 : 0);
            if (operation.matches(".*write|gather")) {
                hasBegun = () -> far.getInputStream().available() > 0;
            }
            InputStream in = near.getInputStream();
            OutputStream out = near.getOutputStream();
            if (api.equals("channel")) {
                call = onChannel(near.getChannel(), operation);
            } else if (operation.endsWith("read")) {
                call = in::read;
            } else {
                call = () -> {
                    out.write(BYTES);
                    return true;
                };
            }
        }

        private Callable<Object> onChannel(SocketChannel channel, String operation) throws IOException {
            return switch (operation) {
                case "read" -> () -> channel.read(ByteBuffer.allocate(1));
                case "scatter" -> () -> channel.read(new ByteBuffer[] {ByteBuffer.allocate(0), ByteBuffer.allocate(1)});
                case "write" -> () -> channel.write(ByteBuffer.wrap(BYTES));
                case "direct-write" -> () -> channel.write(DIRECT.duplicate());
                case "gather" -> () -> channel.write(new ByteBuffer[] {ByteBuffer.allocate(2), ByteBuffer.wrap(BYTES)});
                default -> {
                    Selector selector = owned.add(network.clientChannels().openSelector());
                    channel.configureBlocking(false).register(selector, SelectionKey.OP_READ);
                    target = selector;
                    yield selector::select;
                }
            };
        }

        void cause(String event, Thread caller) throws IOException {
            switch (event) {
                case "interrupt" -> caller.interrupt();
                case "close" -> target.close();
                case "shutdownInput" -> near.shutdownInput();
                case "shutdownOutput" -> near.shutdownOutput();
                default -> {
                    far.setSoLinger(true, 0);
                    far.close();
                }
            }
        }
    }
}
