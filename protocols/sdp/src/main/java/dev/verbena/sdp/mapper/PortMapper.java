package dev.verbena.sdp.mapper;

import dev.verbena.sdp.stream.ServingThread;
import java.io.IOException;
import java.net.BindException;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.nio.channels.DatagramChannel;

/**
 * Answers each empty datagram with one server's {@link PortMapping}, and keeps no state. Each server has a mapper of its own, so no process has to answer
 * for another, as it would on the one port of the standard's mapper. Thread-safe.
 */
public final class PortMapper {
    private final DatagramChannel socket;
    private final ByteBuffer answer;
    private final ByteBuffer question = ByteBuffer.allocate(1);
    private final ServingThread thread;

    /** Starts to answer for the server that listens on an address. */
    public PortMapper(InetSocketAddress server, PortMapping mapping) throws IOException {
        InetSocketAddress address = PortMapping.mapperOf(server);
        answer = mapping.encode();
        socket = DatagramChannel.open();
        try {
            socket.bind(address);
        } catch (IOException e) {
            socket.close();
            throw new BindException(
                    "UDP port " + address.getPort() + " cannot be had for its mapper: " + e.getMessage());
        }
        thread = new ServingThread("verbena-sdp-mapper-" + server.getPort(), socket, this::answerOne);
        thread.start();
    }

    private void answerOne() throws IOException {
        SocketAddress asker = socket.receive(question.clear());
        try {
            // No answer is empty, so two mappers can never keep each other busy.
            if (question.position() == 0) {
                socket.send(answer.rewind(), asker);
            }
        } catch (SocketException unreachable) {
            // That is the asker's loss alone, and no reason to pause.
        }
    }

    public void close() {
        thread.close();
    }
}
