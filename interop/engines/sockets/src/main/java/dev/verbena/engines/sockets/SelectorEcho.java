package dev.verbena.engines.sockets;

import static java.nio.channels.SelectionKey.OP_ACCEPT;
import static java.nio.channels.SelectionKey.OP_READ;
import static java.nio.channels.SelectionKey.OP_WRITE;

import java.io.EOFException;
import java.io.IOException;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;

/** {@code server} or {@code client}: one thread and one {@code Selector}, with one message in flight on each connection. */
final class SelectorEcho {
    private static final int BACKLOG = 1024;

    private final Selector selector = Selector.open();
    private final Meter meter = new Meter();
    private final boolean isClient;

    SelectorEcho(boolean isClient) throws IOException {
        this.isClient = isClient;
    }

    static void main(String[] args) throws IOException {
        SelectorEcho echo = new SelectorEcho(args[0].equals("client"));
        if (echo.isClient) {
            echo.connect();
        } else {
            echo.listen();
        }
        echo.run();
    }

    void listen() throws IOException {
        ServerSocketChannel server = ServerSocketChannel.open().bind(Arguments.server(), BACKLOG);
        server.configureBlocking(false).register(selector, OP_ACCEPT);
        Report.listening(server.socket().getLocalPort());
    }

    private void connect() throws IOException {
        for (int made = 0; made < Arguments.CONNECTIONS; made++) {
            register(SocketChannel.open(Arguments.server()), OP_WRITE);
        }
        meter.start();
    }

    void run() {
        try {
            while (selector.isOpen()) {
                selector.select();
                for (SelectionKey key : selector.selectedKeys()) {
                    handle(key);
                }
                selector.selectedKeys().clear();
            }
        } catch (IOException e) {
            Meter.fail(e);
        }
    }

    private void register(SocketChannel channel, int interest) throws IOException {
        channel.setOption(StandardSocketOptions.TCP_NODELAY, true)
                .configureBlocking(false)
                .register(selector, interest, ByteBuffer.allocateDirect(Arguments.BYTES));
    }

    private void handle(SelectionKey key) throws IOException {
        if (key.channel() instanceof ServerSocketChannel server) {
            for (SocketChannel accepted; (accepted = server.accept()) != null; ) {
                register(accepted, OP_READ);
            }
            return;
        }
        SocketChannel channel = (SocketChannel) key.channel();
        ByteBuffer message = (ByteBuffer) key.attachment();
        if (key.isReadable()) {
            if (channel.read(message) < 0) {
                if (isClient) {
                    throw new EOFException("the server has closed");
                }
                channel.close();
            }
            if (message.hasRemaining()) {
                return;
            }
            meter.count(1);
            message.flip();
        }
        channel.write(message);
        if (message.hasRemaining()) {
            key.interestOps(OP_WRITE);
        } else {
            message.clear();
            key.interestOps(OP_READ);
        }
    }
}
