package dev.verbena.release.programs;

import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.ServerChannel;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.epoll.Epoll;
import io.netty.channel.epoll.EpollDomainSocketChannel;
import io.netty.channel.epoll.EpollEventLoopGroup;
import io.netty.channel.epoll.EpollServerDomainSocketChannel;
import io.netty.channel.epoll.EpollServerSocketChannel;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.channel.nio.NioEventLoopGroup;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.channel.socket.nio.NioSocketChannel;
import io.netty.channel.unix.DomainSocketAddress;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** Sends a byte by Netty 4.1 in each of the ways that its arguments name. */
public final class NettyProgram {
    private NettyProgram() {}

    public static void main(String[] steps) throws Exception {
        for (String step : steps) {
            long before = JdkProgram.moved();
            int received = switch (step) {
                case "asks" -> tcp(Epoll.isAvailable());
                case "cause" -> tcp(Epoll.unavailabilityCause() == null);
                case "epoll" -> tcp(true);
                case "unix" -> unix();
                default -> throw new IllegalArgumentException(step);
            };
            IO.println(step + " " + received + (JdkProgram.moved() > before ? " moved" : " not moved"));
        }
    }

    private static int tcp(boolean epoll) throws Exception {
        SocketAddress address = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);
        return epoll
                ? send(new EpollEventLoopGroup(1), EpollServerSocketChannel.class, EpollSocketChannel.class, address)
                : send(new NioEventLoopGroup(1), NioServerSocketChannel.class, NioSocketChannel.class, address);
    }

    private static int unix() throws Exception {
        SocketAddress address = new DomainSocketAddress("socket");
        return send(
                new EpollEventLoopGroup(1),
                EpollServerDomainSocketChannel.class,
                EpollDomainSocketChannel.class,
                address);
    }

    private static int send(
            EventLoopGroup threads,
            Class<? extends ServerChannel> servers,
            Class<? extends Channel> clients,
            SocketAddress address)
            throws Exception {
        CompletableFuture<Byte> received = new CompletableFuture<>();
        try {
            Channel server = new ServerBootstrap()
                    .group(threads)
                    .channel(servers)
                    .childHandler(new SimpleChannelInboundHandler<ByteBuf>() {
                        @Override
                        protected void channelRead0(ChannelHandlerContext context, ByteBuf message) {
                            received.complete(message.readByte());
                        }
                    })
                    .bind(address)
                    .sync()
                    .channel();
            new Bootstrap()
                    .group(threads)
                    .channel(clients)
                    .handler(new ChannelInboundHandlerAdapter())
                    .connect(server.localAddress())
                    .sync()
                    .channel()
                    .writeAndFlush(Unpooled.wrappedBuffer(new byte[] {42}))
                    .sync();
            return received.get();
        } finally {
            threads.shutdownGracefully(0, 10, TimeUnit.SECONDS).sync();
        }
    }
}
