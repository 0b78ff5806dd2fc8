package dev.verbena.benchmarks;

import dev.verbena.DeviceOptions;
import dev.verbena.Verbena;
import dev.verbena.sdp.Sdp;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.channels.spi.SelectorProvider;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import javax.net.ServerSocketFactory;
import javax.net.SocketFactory;
import org.jspecify.annotations.Nullable;

/** One end of a measurement of blocking sockets. The same code runs on TCP and on SDP. */
final class SdpProbe {
    private static final int SMALL = 64;
    private static final int ARRAY = 64 * 1024;
    private static final int DIRECT = 1 << 20;
    private static final int WARM_UP_SECONDS = 8;

    /** What the server does, while the client measures. */
    enum Test {
        ECHO,
        STREAMS,
        CHANNELS
    }

    private SdpProbe() {}

    /** Takes "tcp" or a provider, a test and, for the client, a port and a number of seconds. */
    static void main(String[] args) throws IOException {
        Test test = Test.valueOf(args[1]);
        boolean serves = args.length == 2;
        Sdp sdp = args[0].equals("tcp") ? null : Sdp.on(Verbena.open(DeviceOptions.of(args[0])));
        InetSocketAddress address =
                new InetSocketAddress(InetAddress.getLoopbackAddress(), serves ? 0 : Integer.parseInt(args[2]));
        try (Socket socket = serves ? accept(sdp, test, address) : connect(sdp, test, address)) {
            socket.setTcpNoDelay(true);
            Step step = stepOf(test, serves, socket);
            if (serves) {
                rate(step, Integer.MAX_VALUE);
            } else {
                rate(step, WARM_UP_SECONDS);
                double rate = rate(step, Integer.parseInt(args[3]));
                Figures.print(Map.of("figure", test == Test.ECHO ? 1e6 / rate : rate / (1 << 20)));
            }
        }
    }

    private static SelectorProvider channelsOf(@Nullable Sdp sdp) {
        return sdp == null ? SelectorProvider.provider() : sdp.selectorProvider();
    }

    private static Socket accept(@Nullable Sdp sdp, Test test, InetSocketAddress address) throws IOException {
        try (ServerSocket server = test == Test.CHANNELS
                ? channelsOf(sdp).openServerSocketChannel().socket()
                : (sdp == null ? ServerSocketFactory.getDefault() : sdp.serverSocketFactory()).createServerSocket()) {
            server.bind(address);
            IO.println("listening 127.0.0.1:" + server.getLocalPort());
            return server.accept();
        }
    }

    private static Socket connect(@Nullable Sdp sdp, Test test, InetSocketAddress address) throws IOException {
        Socket socket = test == Test.CHANNELS
                ? channelsOf(sdp).openSocketChannel().socket()
                : (sdp == null ? SocketFactory.getDefault() : sdp.socketFactory()).createSocket();
        socket.connect(address);
        return socket;
    }

    private static Step stepOf(Test test, boolean serves, Socket socket) throws IOException {
        InputStream in = socket.getInputStream();
        OutputStream out = socket.getOutputStream();
        byte[] array = new byte[ARRAY];
        ByteBuffer direct = ByteBuffer.allocateDirect(DIRECT);
        return switch (test) {
            case ECHO ->
                () -> {
                    if (!serves) {
                        out.write(array, 0, SMALL);
                    }
                    int count = in.readNBytes(array, 0, SMALL);
                    if (serves) {
                        out.write(array, 0, SMALL);
                    }
                    return count == SMALL ? 1 : -1;
                };
            case STREAMS ->
                !serves
                        ? () -> in.read(array)
                        : () -> {
                            out.write(array);
                            return ARRAY;
                        };
            case CHANNELS ->
                () -> serves
                        ? socket.getChannel().write(direct.clear())
                        : socket.getChannel().read(direct.clear());
        };
    }

    private static double rate(Step step, int seconds) throws IOException {
        long began = System.nanoTime();
        long total = 0;
        while (System.nanoTime() - began < TimeUnit.SECONDS.toNanos(seconds)) {
            int done = step.take();
            if (done < 0) {
                throw new EOFException("the other end has gone");
            }
            total += done;
        }
        return total * 1e9 / (System.nanoTime() - began);
    }

    private interface Step {
        /** Returns how many round trips or bytes it has made. */
        int take() throws IOException;
    }
}
