package dev.verbena.release.programs;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.channels.NotYetConnectedException;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.channels.WritableByteChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.FutureTask;

/** Sends a file by {@link FileChannel#transferTo}. */
public final class TransferProgram {
    private static final int START = 5;

    private TransferProgram() {}

    public static void main(String[] arguments) throws Exception {
        byte[] data = new byte[3_000_000];
        new Random(1).nextBytes(data);
        byte[] tail = Arrays.copyOfRange(data, START, data.length);
        try (FileChannel file = FileChannel.open(Files.write(Path.of("data"), data))) {
            IO.println("socket " + Arrays.equals(throughASocket(file), tail)
                    + (JdkProgram.moved() > 0 ? " moved" : " on TCP"));
            ByteArrayOutputStream other = new ByteArrayOutputStream();
            sendTail(file, Channels.newChannel(other));
            IO.println("other " + Arrays.equals(other.toByteArray(), tail));
            IO.println("position " + file.position());
            try (SocketChannel unconnected = SocketChannel.open()) {
                IO.println("past the end " + file.transferTo(data.length + 1, 1, unconnected));
                IO.println("negative " + failure(file, -1, unconnected));
                IO.println("unconnected " + failure(file, 0, unconnected));
            }
        }
    }

    private static byte[] throughASocket(FileChannel file) throws Exception {
        try (ServerSocketChannel server =
                        ServerSocketChannel.open().bind(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0));
                SocketChannel client = SocketChannel.open(server.getLocalAddress());
                SocketChannel accepted = server.accept()) {
            FutureTask<byte[]> reader = new FutureTask<>(accepted.socket().getInputStream()::readAllBytes);
            Thread.ofPlatform().daemon().start(reader);
            sendTail(file, client);
            client.shutdownOutput();
            return reader.get();
        }
    }

    private static void sendTail(FileChannel file, WritableByteChannel target) throws IOException {
        long position = START;
        while (position < file.size()) {
            position += file.transferTo(position, Long.MAX_VALUE, target);
        }
    }

    /** The stack of a failure shows which way the call took. */
    private static String failure(FileChannel file, long position, SocketChannel target) throws IOException {
        try {
            return "sent " + file.transferTo(position, 1, target);
        } catch (IllegalArgumentException | NotYetConnectedException e) {
            boolean isOurs = Arrays.stream(e.getStackTrace())
                    .anyMatch(frame -> frame.toString().contains("RoutedChannel.transferFrom"));
            return e.getClass().getSimpleName() + (isOurs ? " in the channel" : " in the JDK");
        }
    }
}
