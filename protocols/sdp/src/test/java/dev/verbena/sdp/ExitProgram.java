package dev.verbena.sdp;

import static dev.verbena.testkit.internal.Waits.until;

import dev.verbena.Verbena;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.channels.spi.SelectorProvider;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;

/** Programs that end with sockets in use. The arguments are where sockets come from, what to do, and a server's host and port. */
final class ExitProgram {
    static final byte[] DATA = Call.random(200_000);

    private static final InetSocketAddress ANY_PORT = new InetSocketAddress("127.0.0.5", 0);

    private static SelectorProvider channels;
    private static boolean hasAgent;

    private ExitProgram() {}

    static void main(String[] arguments) throws Exception {
        channels = arguments[0].equals("api") ? Sdp.on(Verbena.open()).selectorProvider() : SelectorProvider.provider();
        hasAgent = arguments[0].equals("agent");
        InetSocketAddress server = new InetSocketAddress(arguments[2], Integer.parseInt(arguments[3]));
        switch (arguments[1]) {
            case "close" -> write(connect(server)).close();
            case "leave" -> write(connect(server));
            case "read" -> connect(server).getInputStream().skipNBytes(5);
            case "wait" -> {
                write(connect(server));
                IO.println("written");
                var _ = System.in.read();
            }
            case "hook" -> {
                Socket socket = connect(server);
                Runtime.getRuntime().addShutdownHook(new Thread(() -> print(() -> writeLate(socket))));
            }
            default -> keepBusy(server);
        }
    }

    private static Socket connect(InetSocketAddress server) throws IOException {
        Socket socket = hasAgent ? new Socket() : channels.openSocketChannel().socket();
        socket.connect(server);
        return socket;
    }

    private static Socket write(Socket socket) throws IOException {
        for (int at = 0; at < DATA.length; at += 1000) {
            socket.getOutputStream().write(DATA, at, 1000);
        }
        return socket;
    }

    /** Writes once SDP's own hook, if it has an ordinary one, is over. */
    private static Socket writeLate(Socket socket) throws IOException {
        until(() -> Thread.getAllStackTraces().entrySet().stream()
                .noneMatch(thread -> thread.getKey().getName().equals("verbena-sdp-exit")));
        write(socket).close();
        return socket;
    }

    /** Leaves daemon threads in each kind of call, and making new ones. Whatever ends one is printed. */
    private static void keepBusy(InetSocketAddress server) throws Exception {
        // The exit lasts until this has arrived, which gives the others the time to fail.
        write(connect(server)).close();
        ServerSocketChannel listener = channels.openServerSocketChannel().bind(ANY_PORT);
        InetSocketAddress own = (InetSocketAddress) listener.getLocalAddress();
        ServerSocket idle = hasAgent
                ? new ServerSocket()
                : channels.openServerSocketChannel().socket();
        idle.bind(ANY_PORT);
        Socket silent = connect(own);
        Socket full = connect(own);
        SocketChannel drained = channels.openSocketChannel();
        drained.connect(own);
        Selector selector = channels.openSelector();
        listener.accept().configureBlocking(false).register(selector, SelectionKey.OP_READ);
        Socket unread = listener.accept().socket();
        SocketChannel draining = listener.accept();
        ByteBuffer from = ByteBuffer.allocateDirect(1 << 20);
        ByteBuffer into = ByteBuffer.allocateDirect(1 << 20);
        CountDownLatch connected = new CountDownLatch(1);

        repeat(() -> "read " + silent.getInputStream().read());
        repeat(() -> "accepted " + idle.accept());
        repeat(() -> "selected " + selector.select());
        repeat(() -> write(full));
        repeat(() -> drained.write(from.clear()));
        repeat(() -> draining.read(into.clear()) < 0 ? "an end" : draining);
        repeat(() -> {
            try (Socket client = connect(own);
                    SocketChannel accepted = listener.accept()) {
                connected.countDown();
                return client.isConnected() && accepted.isConnected();
            }
        });
        connected.await();
        // Shared memory counts no further than this.
        until(() -> unread.getInputStream().available() >= 65_536);
    }

    private static void repeat(Callable<Object> call) {
        Thread.ofPlatform().daemon().start(() -> {
            while (!print(call)) {
                Thread.onSpinWait();
            }
        });
    }

    /** Prints a failure, or a result that is a string, and returns whether it has. */
    private static boolean print(Callable<Object> call) {
        Object result;
        try {
            result = call.call();
        } catch (Exception e) {
            result = e.toString();
        }
        if (result instanceof String) {
            IO.println(result);
        }
        return result instanceof String;
    }
}
