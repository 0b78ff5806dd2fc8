package dev.verbena.sdp.jdk;

import dev.verbena.sdp.stream.Stream;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.Socket;
import java.net.SocketException;
import java.nio.ByteBuffer;

/** The streams of a socket that is on SDP. */
final class Streams {
    private Streams() {}

    /** {@code options} has the timeout. */
    static InputStream input(Source source, Stream stream, Socket options, Closeable socket) {
        return new InputStream() {
            @Override
            public int read() throws IOException {
                byte[] one = new byte[1];
                return read(one, 0, 1) < 0 ? -1 : Byte.toUnsignedInt(one[0]);
            }

            @Override
            public int read(byte[] bytes, int offset, int length) throws IOException {
                ByteBuffer into = ByteBuffer.wrap(bytes, offset, length);
                return length == 0 ? 0 : source.read(into, options.getSoTimeout());
            }

            @Override
            public int available() throws IOException {
                if (options.isClosed()) {
                    throw new SocketException("Socket closed");
                }
                return stream.available();
            }

            @Override
            public void close() throws IOException {
                socket.close();
            }
        };
    }

    static OutputStream output(Sink sink, Closeable socket) {
        return new OutputStream() {
            @Override
            public void write(int one) throws IOException {
                write(new byte[] {(byte) one}, 0, 1);
            }

            @Override
            public void write(byte[] bytes, int offset, int length) throws IOException {
                ByteBuffer from = ByteBuffer.wrap(bytes, offset, length);
                if (length > 0) {
                    sink.write(from);
                }
            }

            @Override
            public void close() throws IOException {
                socket.close();
            }
        };
    }

    interface Source {
        int read(ByteBuffer into, int millis) throws IOException;
    }

    interface Sink {
        int write(ByteBuffer from) throws IOException;
    }
}
