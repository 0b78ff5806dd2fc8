package dev.verbena.engines.sockets;

import java.io.EOFException;
import java.io.IOException;
import java.net.ServerSocket;
import java.net.Socket;

/** {@code server} echoes on one {@code Socket} at a time. {@code client} keeps its connection, and {@code reconnect} makes one for each message. */
final class BlockingEcho {
    private BlockingEcho() {}

    static void main(String[] args) throws IOException {
        byte[] message = new byte[Arguments.BYTES];
        if (args[0].equals("server")) {
            serve(message);
        } else {
            call(message, args[0].equals("reconnect"));
        }
    }

    private static void serve(byte[] message) throws IOException {
        try (ServerSocket server = new ServerSocket()) {
            server.bind(Arguments.server());
            Report.listening(server.getLocalPort());
            while (true) {
                try (Socket socket = server.accept()) {
                    socket.setTcpNoDelay(true);
                    for (int length; (length = socket.getInputStream().read(message)) >= 0; ) {
                        socket.getOutputStream().write(message, 0, length);
                    }
                }
            }
        }
    }

    private static void call(byte[] message, boolean reconnects) throws IOException {
        Meter meter = new Meter();
        Socket socket = connect();
        meter.start();
        while (true) {
            exchange(socket, message);
            meter.count(1);
            if (reconnects) {
                socket.close();
                socket = connect();
            }
        }
    }

    static Socket connect() throws IOException {
        Socket socket = new Socket(Arguments.HOST, Arguments.PORT);
        socket.setTcpNoDelay(true);
        return socket;
    }

    static void exchange(Socket socket, byte[] message) throws IOException {
        socket.getOutputStream().write(message);
        if (socket.getInputStream().readNBytes(message, 0, message.length) < message.length) {
            throw new EOFException("the server has closed");
        }
    }
}
