package dev.verbena.release.programs;

import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketImplFactory;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.ByteBuffer;
import java.nio.channels.AsynchronousSocketChannel;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.util.Map;

/** An ordinary program in one class, which needs only {@code java.base}. Each argument is a step, and prints a line. */
public final class JdkProgram {
    private JdkProgram() {}

    public static void main(String[] steps) throws Exception {
        for (String step : steps) {
            String[] words = step.split("=", 2);
            long before = moved();
            Object result = switch (words[0]) {
                case "socket" -> socket() + (moved() > before ? " moved" : " on TCP");
                case "channel" -> channel() + (moved() > before ? " moved" : " on TCP");
                case "async" -> async();
                case "factory" -> ownFactory();
                case "set" -> System.setProperty(words[1].split(":", 2)[0], words[1].split(":", 2)[1]) == null;
                case "sees" -> ClassLoader.getSystemResource(words[1]) != null;
                case "native" -> JdkProgram.class.getModule().isNativeAccessEnabled();
                case "wildcard" -> wildcard();
                case "nested" -> nested(words[1]);
                default -> throw new IllegalArgumentException(step);
            };
            IO.println(words[0] + " " + result);
        }
    }

    /** Returns how many connections the agent has made. */
    public static long moved() {
        try {
            Map<?, ?> counters = (Map<?, ?>) ClassLoader.getSystemClassLoader()
                    .loadClass("dev.verbena.sdp.SdpSelectorProvider")
                    .getMethod("counters")
                    .invoke(null);
            return counters.get("connections_made") instanceof Long made ? made : 0;
        } catch (ReflectiveOperationException | LinkageError withoutTheAgent) {
            return 0;
        }
    }

    private static int socket() throws IOException {
        try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
                Socket client = new Socket(server.getInetAddress(), server.getLocalPort());
                Socket accepted = server.accept()) {
            client.getOutputStream().write(42);
            return accepted.getInputStream().read();
        }
    }

    private static int channel() throws IOException {
        try (ServerSocketChannel server =
                        ServerSocketChannel.open().bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
                SocketChannel client = SocketChannel.open(server.getLocalAddress());
                SocketChannel accepted = server.accept()) {
            client.write(ByteBuffer.wrap(new byte[] {42}));
            return accepted.socket().getInputStream().read();
        }
    }

    private static boolean async() throws IOException {
        try (AsynchronousSocketChannel channel = AsynchronousSocketChannel.open()) {
            return channel.isOpen();
        }
    }

    @SuppressWarnings("deprecation")
    private static String ownFactory() throws IOException {
        SocketImplFactory factory = () -> {
            throw new UnsupportedOperationException("the program's own");
        };
        Socket.setSocketImplFactory(factory);
        ServerSocket.setSocketFactory(factory);
        try (Socket _ = new Socket()) {
            return "another";
        } catch (UnsupportedOperationException e) {
            return e.getMessage();
        }
    }

    private static String wildcard() throws IOException {
        try (ServerSocketChannel server = ServerSocketChannel.open().bind(null)) {
            return ((InetSocketAddress) server.getLocalAddress()).getAddress().getHostAddress();
        }
    }

    /** Runs again in a loader that cannot see the class path, and is the thread's context loader, as containers do it. */
    private static boolean nested(String jar) throws Exception {
        try (URLClassLoader loader =
                new URLClassLoader(new URL[] {Path.of(jar).toUri().toURL()}, ClassLoader.getPlatformClassLoader())) {
            Thread.currentThread().setContextClassLoader(loader);
            Class<?> copy = loader.loadClass(JdkProgram.class.getName());
            copy.getMethod("main", String[].class).invoke(null, (Object) new String[] {"socket", "channel"});
            return copy != JdkProgram.class;
        }
    }
}
