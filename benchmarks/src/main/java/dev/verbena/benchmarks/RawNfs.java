package dev.verbena.benchmarks;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.verbena.Connection;
import java.io.EOFException;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.util.concurrent.ThreadLocalRandom;

/** Just enough of a client to make the same request in NFSv3 and NFSv4.1. It is root to the server. */
final class RawNfs {
    private static final int REPLY_HEADER = 24;
    private static final int STATUS_TAG_AND_COUNT = 12;
    private static final int SEQUENCE_RESULT = 44;
    private static final int RESULT_HEADER = 8;
    private static final int SLOTS = 32;

    private final Wire wire;
    private final ByteBuffer out;
    private final byte[] session = new byte[16];
    private final int[] sequences = new int[SLOTS];
    private int xid = ThreadLocalRandom.current().nextInt();
    private int slot;

    RawNfs(Wire wire, ByteBuffer buffer, String owner) throws IOException {
        this.wire = wire;
        out = buffer;
        begin(4, 1, 0, 1, 1, 42, 1, 1);
        opaque(owner.getBytes(UTF_8));
        words(0, 0, 0);
        long client = finish().getLong(REPLY_HEADER + STATUS_TAG_AND_COUNT + RESULT_HEADER);
        begin(4, 1, 0, 1, 1, 43).putLong(client);
        words(1, 0, 0, 2 << 20, 2 << 20, 8192, 8, SLOTS, 0, 0, 4096, 4096, 0, 2, 1, 0, 0, 0);
        finish().get(REPLY_HEADER + STATUS_TAG_AND_COUNT + RESULT_HEADER, session);
        compound(1, 58, 0);
        finish();
    }

    /** Opens a file of the root for reading and writing. */
    OpenFile open(String name) throws IOException {
        compound(3, 24, 18, 0, 3, 0, 0, 0, 0, 0, 0);
        opaque(name.getBytes(UTF_8));
        words(10);
        ByteBuffer reply = finish().position(REPLY_HEADER + STATUS_TAG_AND_COUNT + SEQUENCE_RESULT + 2 * RESULT_HEADER);
        byte[] state = new byte[16];
        // Then the directory's change, the flags, no attributes, no delegation, and GETFH.
        reply.get(state).position(reply.position() + 32 + RESULT_HEADER);
        byte[] handle = new byte[reply.getInt()];
        reply.get(handle);
        return new OpenFile(handle, state);
    }

    void lockForReading(OpenFile file) throws IOException {
        onFile(file, 12);
        words(1, 0, 0, 0, 0, 1, 1, 0).put(file.state);
        words(0, 0, 0, 0);
        finish();
    }

    void read(int version, OpenFile file, int bytes) throws IOException {
        beginTransfer(version, version == 3 ? 6 : 25, file).putInt(bytes);
        if (finish().limit() < bytes) {
            throw new IOException("a READ came back short");
        }
    }

    /** Writes whatever the buffer holds, and does not ask for it to be durable. */
    void write(int version, OpenFile file, int bytes) throws IOException {
        beginTransfer(version, version == 3 ? 7 : 38, file);
        (version == 3 ? words(bytes, 0, bytes) : words(0, bytes)).position(out.position() + bytes);
        finish();
    }

    /** Writes whole words at the start of a file by NFSv4.1, and returns what a READ then finds. */
    byte[] writeAndRead(OpenFile file, byte[] data) throws IOException {
        beginTransfer(4, 38, file).putInt(0);
        opaque(data);
        finish();
        beginTransfer(4, 25, file).putInt(data.length);
        ByteBuffer reply = finish();
        byte[] found = new byte[data.length];
        reply.get(reply.limit() - found.length, found);
        return found;
    }

    private ByteBuffer beginTransfer(int version, int number, OpenFile file) {
        if (version == 3) {
            begin(3, number);
            opaque(file.handle);
        } else {
            onFile(file, number).put(file.state);
        }
        return out.putLong(0);
    }

    private ByteBuffer onFile(OpenFile file, int operation) {
        compound(2, 22);
        opaque(file.handle);
        return words(operation);
    }

    private void compound(int operations, int... more) {
        slot = (slot + 1) % SLOTS;
        begin(4, 1, 0, 1, operations + 1, 53).put(session);
        words(++sequences[slot], slot, SLOTS - 1, 0);
        words(more);
    }

    private ByteBuffer begin(int version, int procedure, int... more) {
        out.clear();
        words(++xid, 0, 2, 100_003, version, procedure, 1, 20, 0, 0, 0, 0, 0, 0, 0);
        return words(more);
    }

    private ByteBuffer words(int... words) {
        for (int word : words) {
            out.putInt(word);
        }
        return out;
    }

    private void opaque(byte[] bytes) {
        out.putInt(bytes.length).put(bytes).put(new byte[-bytes.length & 3]);
    }

    private ByteBuffer finish() throws IOException {
        ByteBuffer reply = wire.exchange(out.flip());
        if (reply.getInt(REPLY_HEADER) != 0) {
            throw new IOException("the server answers with status " + reply.getInt(REPLY_HEADER));
        }
        return reply;
    }

    static Wire over(SocketChannel socket, int capacity) {
        ByteBuffer mark = ByteBuffer.allocateDirect(Integer.BYTES);
        ByteBuffer in = ByteBuffer.allocateDirect(capacity);
        return call -> {
            socket.write(new ByteBuffer[] {mark.clear().putInt(0, 1 << 31 | call.limit()), call});
            in.clear();
            while (in.position() < Integer.BYTES
                    || in.position() < Integer.BYTES + (in.getInt(0) & Integer.MAX_VALUE)) {
                if (socket.read(in) < 0) {
                    throw new EOFException("the server has gone");
                }
            }
            return in.slice(Integer.BYTES, in.position() - Integer.BYTES);
        };
    }

    /** Carries only what fits inline. */
    static Wire over(Connection connection) {
        int header = 28;
        return call -> {
            ByteBuffer message = ByteBuffer.allocate(1024)
                    .putInt(call.getInt(0))
                    .putInt(1)
                    .putInt(1)
                    .position(header)
                    .put(call);
            connection.send(MemorySegment.ofArray(message.array()), 0, message.position());
            int length = (int) connection.receive(MemorySegment.ofArray(message.array()));
            if (length < 0) {
                throw new EOFException("the server has gone");
            }
            return message.slice(header, length - header);
        };
    }

    interface Wire {
        ByteBuffer exchange(ByteBuffer call) throws IOException;
    }

    static final class OpenFile {
        private final byte[] handle;
        private final byte[] state;

        private OpenFile(byte[] handle, byte[] state) {
            this.handle = handle;
            this.state = state;
        }
    }
}
