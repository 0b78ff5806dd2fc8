package dev.verbena.sdp;

import com.sun.net.httpserver.HttpServer;
import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.nio.NioIoHandler;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.channel.socket.nio.NioSocketChannel;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Path;
import java.security.KeyStore;
import java.util.Arrays;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import javax.net.ServerSocketFactory;
import javax.net.SocketFactory;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;

/** Ordinary programs, each of which echoes some data. Only {@link #main} knows of SDP, to print how many bytes it has carried. */
final class Programs {
    static final byte[] DATA = Call.random(2_000_000);
    private static final InetSocketAddress ANY_PORT = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);

    private Programs() {}

    static void main(String[] names) throws Exception {
        for (String name : names) {
            long before = carried();
            byte[] echo = switch (name) {
                case "http" -> http();
                case "netty" -> netty();
                case "hook" -> {
                    Runtime.getRuntime().addShutdownHook(new Thread(new FutureTask<>(() -> {
                        main(new String[] {"socket"});
                        return name;
                    })));
                    yield sockets(ServerSocketFactory.getDefault(), SocketFactory.getDefault());
                }
                case "socket" -> sockets(ServerSocketFactory.getDefault(), SocketFactory.getDefault());
                default -> tls(Path.of(name));
            };
            IO.println(Arrays.equals(echo, DATA) ? carried() - before : "a wrong echo");
        }
    }

    private static long carried() {
        return SdpSelectorProvider.counters().getOrDefault("bytes_received", 0L);
    }

    private static byte[] http() throws Exception {
        HttpServer server = HttpServer.create(ANY_PORT, 0, "/", exchange -> {
            try (exchange) {
                byte[] body = exchange.getRequestBody().readAllBytes();
                exchange.sendResponseHeaders(200, body.length);
                exchange.getResponseBody().write(body);
            }
        });
        server.start();
        try (HttpClient client = HttpClient.newHttpClient()) {
            URI uri = URI.create("http://127.0.0.1:" + server.getAddress().getPort());
            return client.send(
                            HttpRequest.newBuilder(uri)
                                    .POST(HttpRequest.BodyPublishers.ofByteArray(DATA))
                                    .build(),
                            HttpResponse.BodyHandlers.ofByteArray())
                    .body();
        } finally {
            server.stop(0);
        }
    }

    private static byte[] tls(Path keyStore) throws Exception {
        char[] password = "password".toCharArray();
        KeyStore store = KeyStore.getInstance(keyStore.toFile(), password);
        KeyManagerFactory keys = KeyManagerFactory.getInstance("PKIX");
        keys.init(store, password);
        TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
        trust.init(store);
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(keys.getKeyManagers(), trust.getTrustManagers(), null);
        return sockets(context.getServerSocketFactory(), context.getSocketFactory());
    }

    private static byte[] sockets(ServerSocketFactory servers, SocketFactory clients) throws IOException {
        try (ServerSocket server = servers.createServerSocket(0, 0, ANY_PORT.getAddress());
                Socket client = clients.createSocket(ANY_PORT.getAddress(), server.getLocalPort())) {
            Call.start(() -> {
                try (Socket accepted = server.accept()) {
                    accepted.getOutputStream().write(accepted.getInputStream().readNBytes(DATA.length));
                    return accepted;
                }
            });
            client.getOutputStream().write(DATA);
            return client.getInputStream().readAllBytes();
        }
    }

    @SuppressWarnings("FutureReturnValueIgnored") // A failure shows as a wrong echo.
    private static byte[] netty() throws Exception {
        EventLoopGroup threads = new MultiThreadIoEventLoopGroup(2, NioIoHandler.newFactory());
        ByteArrayOutputStream echo = new ByteArrayOutputStream();
        try {
            Channel server = new ServerBootstrap()
                    .group(threads)
                    .channel(NioServerSocketChannel.class)
                    .childHandler(new ChannelInboundHandlerAdapter() {
                        @Override
                        public void channelRead(ChannelHandlerContext context, Object message) {
                            context.writeAndFlush(message);
                        }
                    })
                    .bind(ANY_PORT)
                    .sync()
                    .channel();
            Channel client = new Bootstrap()
                    .group(threads)
                    .channel(NioSocketChannel.class)
                    .handler(new SimpleChannelInboundHandler<ByteBuf>() {
                        @Override
                        protected void channelRead0(ChannelHandlerContext context, ByteBuf message) throws IOException {
                            message.readBytes(echo, message.readableBytes());
                            if (echo.size() >= DATA.length) {
                                context.close();
                            }
                        }
                    })
                    .connect(server.localAddress())
                    .sync()
                    .channel();
            client.writeAndFlush(Unpooled.wrappedBuffer(DATA));
            client.closeFuture().sync();
            return echo.toByteArray();
        } finally {
            threads.shutdownGracefully(0, 10, TimeUnit.SECONDS).sync();
        }
    }
}
