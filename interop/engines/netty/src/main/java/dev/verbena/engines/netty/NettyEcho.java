package dev.verbena.engines.netty;

import dev.verbena.engines.sockets.Arguments;
import dev.verbena.engines.sockets.Meter;
import dev.verbena.engines.sockets.Report;
import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.epoll.Epoll;
import io.netty.channel.epoll.EpollIoHandler;
import io.netty.channel.epoll.EpollServerSocketChannel;
import io.netty.channel.epoll.EpollSocketChannel;
import io.netty.channel.nio.NioIoHandler;
import io.netty.channel.socket.nio.NioServerSocketChannel;
import io.netty.channel.socket.nio.NioSocketChannel;
import java.io.EOFException;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;

/** {@code server} or {@code client}, with one message in flight on each connection. As most programs do, it takes epoll where that is available. */
@SuppressWarnings("FutureReturnValueIgnored") // A write with the void promise fails through exceptionCaught.
final class NettyEcho {
    private static final boolean EPOLL = Epoll.isAvailable();

    private NettyEcho() {}

    static void main(String[] args) throws InterruptedException {
        EventLoopGroup group =
                new MultiThreadIoEventLoopGroup(EPOLL ? EpollIoHandler.newFactory() : NioIoHandler.newFactory());
        if (args[0].equals("server")) {
            serve(group);
        } else {
            call(group);
        }
    }

    private static void serve(EventLoopGroup group) throws InterruptedException {
        Channel server = new ServerBootstrap()
                .group(group)
                .channel(EPOLL ? EpollServerSocketChannel.class : NioServerSocketChannel.class)
                .childHandler(new EchoHandler())
                .bind(Arguments.server())
                .sync()
                .channel();
        Report.listening(((InetSocketAddress) server.localAddress()).getPort());
    }

    private static void call(EventLoopGroup group) throws InterruptedException {
        Meter meter = new Meter();
        ByteBuf message = Unpooled.unreleasableBuffer(
                Unpooled.directBuffer(Arguments.BYTES).writeZero(Arguments.BYTES));
        List<Channel> channels = new ArrayList<>();
        while (channels.size() < Arguments.CONNECTIONS) {
            channels.add(new Bootstrap()
                    .group(group)
                    .channel(EPOLL ? EpollSocketChannel.class : NioSocketChannel.class)
                    .handler(new ClientHandler(message, meter))
                    .connect(Arguments.server())
                    .sync()
                    .channel());
        }
        meter.start();
        channels.forEach(channel -> channel.writeAndFlush(message.duplicate(), channel.voidPromise()));
    }

    @ChannelHandler.Sharable
    private static final class EchoHandler extends ChannelInboundHandlerAdapter {
        @Override
        public void channelRead(ChannelHandlerContext context, Object bytes) {
            context.write(bytes, context.voidPromise());
        }

        @Override
        public void channelReadComplete(ChannelHandlerContext context) {
            context.flush();
        }

        @Override
        public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
            context.close();
        }
    }

    private static final class ClientHandler extends SimpleChannelInboundHandler<ByteBuf> {
        private final ByteBuf message;
        private final Meter meter;
        private int received;

        ClientHandler(ByteBuf message, Meter meter) {
            this.message = message;
            this.meter = meter;
        }

        @Override
        protected void channelRead0(ChannelHandlerContext context, ByteBuf bytes) {
            received += bytes.readableBytes();
            if (received == Arguments.BYTES) {
                received = 0;
                meter.count(1);
                context.writeAndFlush(message.duplicate(), context.voidPromise());
            }
        }

        @Override
        public void channelInactive(ChannelHandlerContext context) {
            Meter.fail(new EOFException("the server has closed"));
        }

        @Override
        public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
            Meter.fail(cause);
        }
    }
}
