package dev.verbena.sdp.jdk;

import dev.verbena.sdp.stream.IoSupplier;
import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;

/** The streams of a socket. */
final class SocketStreams {
    private SocketStreams() {}

    static InputStream input(Transfer source, IoSupplier<Integer> available, Closeable socket) {
        return new InputStream() {
            @Override
            public int read() throws IOException {
                byte[] one = new byte[1];
                return read(one, 0, 1) < 0 ? -1 : Byte.toUnsignedInt(one[0]);
            }

            @Override
            public int read(byte[] bytes, int offset, int length) throws IOException {
                ByteBuffer into = ByteBuffer.wrap(bytes, offset, length);
                return length == 0 ? 0 : source.apply(into);
            }

            @Override
            public int available() throws IOException {
                return available.make();
            }

            @Override
            public void close() throws IOException {
                socket.close();
            }
        };
    }

    static OutputStream output(Transfer sink, Closeable socket) {
        return new OutputStream() {
            @Override
            public void write(int one) throws IOException {
                write(new byte[] {(byte) one}, 0, 1);
            }

            @Override
            public void write(byte[] bytes, int offset, int length) throws IOException {
                ByteBuffer from = ByteBuffer.wrap(bytes, offset, length);
                if (length > 0) {
                    sink.apply(from);
                }
            }

            @Override
            public void close() throws IOException {
                socket.close();
            }
        };
    }

    static int read(InputStream from, ByteBuffer into) throws IOException {
        return from.read(into.array(), into.arrayOffset() + into.position(), into.remaining());
    }

    static int write(OutputStream to, ByteBuffer from) throws IOException {
        to.write(from.array(), from.arrayOffset() + from.position(), from.remaining());
        return from.remaining();
    }

    /** Reads some bytes or writes all. The buffer has an array. */
    interface Transfer {
        int apply(ByteBuffer buffer) throws IOException;
    }
}
