package dev.verbena.iser;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.ConnectParameters;
import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Device;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import java.io.DataInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.Stream;

/** An initiator that spells its PDUs out, and shares no code with the product's. */
@SuppressWarnings("ByteBufferBackingArray") // Each buffer is a whole array.
final class Raw implements AutoCloseable {
    static final String NAMES = "InitiatorName=iqn.2026-01.test:raw TargetName=" + Served.NAME;

    /** The next Send's iSER header. */
    ByteBuffer iser = plainHeader();

    int commands = 100;
    int expectedStatus;
    Connection connection;
    private Socket socket;

    static Raw overTcp(InetSocketAddress server) throws IOException {
        Raw raw = new Raw();
        raw.socket = new Socket(server.getAddress(), server.getPort());
        raw.socket.setSoTimeout(60_000);
        raw.socket.setTcpNoDelay(true);
        return raw;
    }

    static Raw over(Socket socket) {
        Raw raw = new Raw();
        raw.socket = socket;
        return raw;
    }

    static Raw overRdma(Device device, InetSocketAddress server) throws IOException {
        Raw raw = new Raw();
        raw.connection = device.connect(
                server,
                ConnectionOptions.defaults()
                        .withReceives(128, 9000)
                        .raw()
                        .withParameters(
                                ConnectParameters.defaults().withPrivateData(new byte[] {(byte) 0x80, 0, 0, 0})));
        return raw;
    }

    private static ByteBuffer plainHeader() {
        return ByteBuffer.allocate(28).put(0, (byte) 0x10);
    }

    /** Numbers it, unless it is immediate or carries data out. */
    ByteBuffer header(int opcode, int flags, int tag) {
        return ByteBuffer.allocate(48)
                .put(0, (byte) opcode)
                .put(1, (byte) flags)
                .putInt(16, tag)
                .putInt(28, expectedStatus)
                .putInt(24, opcode == 5 ? 0 : opcode >= 0x40 ? commands : commands++);
    }

    ByteBuffer command(int flags, int tag, int expected, String descriptor) {
        return header(1, flags, tag).putInt(20, expected).put(32, HexFormat.of().parseHex(descriptor.replace(" ", "")));
    }

    ByteBuffer dataOut(boolean last, int tag, int transferTag, int number, int offset) {
        return header(5, last ? 0x80 : 0, tag)
                .putInt(20, transferTag)
                .putInt(36, number)
                .putInt(40, offset);
    }

    Raw send(ByteBuffer header) throws IOException {
        return send(header, new byte[0]);
    }

    Raw send(ByteBuffer header, byte[] data) throws IOException {
        ByteBuffer message = ByteBuffer.allocate((socket == null ? 28 : 0) + 48 + (data.length + 3) / 4 * 4);
        message.put(socket == null ? iser.array() : new byte[0])
                .put(header.putInt(4, header.getInt(4) | data.length).array())
                .put(data);
        iser = plainHeader();
        if (socket == null) {
            connection.send(MemorySegment.ofArray(message.array()));
        } else {
            socket.getOutputStream().write(message.array());
        }
        return this;
    }

    void sendBytes(byte[] bytes) throws IOException {
        socket.getOutputStream().write(bytes);
    }

    byte[] receiveBytes(int count) throws IOException {
        return socket.getInputStream().readNBytes(count);
    }

    Reply receive() throws IOException {
        if (socket == null) {
            byte[] message = new byte[9000];
            int length = (int) connection.receive(MemorySegment.ofArray(message));
            if (length < 0) {
                throw new EOFException();
            }
            return new Reply(ByteBuffer.wrap(Arrays.copyOfRange(message, 28, length)));
        }
        DataInputStream in = new DataInputStream(socket.getInputStream());
        byte[] header = new byte[48];
        in.readFully(header);
        int length = ByteBuffer.wrap(header).getInt(4);
        return new Reply(
                ByteBuffer.allocate(48 + length).put(header).put(in.readNBytes((length + 3) / 4 * 4), 0, length));
    }

    void assertEnds() {
        assertThatThrownBy(this::receive)
                .isInstanceOf(IOException.class)
                .isNotInstanceOf(SocketTimeoutException.class)
                .matches(e -> !(e instanceof RdmaException known && known.reason() == Reason.TIMED_OUT), "no timeout");
    }

    /** Spaces stand between the keys. */
    Reply logIn(int flags, String keys) throws IOException {
        return send(
                        header(0x43, flags, 1).putLong(8, 0x8000_0000_0001_0000L),
                        (keys + ' ').replace(' ', '\0').getBytes(UTF_8))
                .receive();
    }

    /** Logs in on TCP under a name of its own, and leaves the unit attentions. */
    Raw loggedIn(String initiator) throws IOException {
        assertThat(logIn(0x87, NAMES.replace(":raw", ':' + initiator)).loginStatus())
                .isZero();
        return this;
    }

    /** Logs in at one go. */
    Raw ready(String keys) throws IOException {
        assertThat(logIn(0x87, NAMES + (socket == null ? " RDMAExtensions=Yes " : " ") + keys)
                        .loginStatus())
                .isZero();
        assertThat(attentions(0)).first().isIn("6/2900", "6/2907");
        return this;
    }

    /** Sends TEST UNIT READY until a LUN is ready, and returns the unit attentions on the way. */
    List<String> attentions(int lun) throws IOException {
        List<String> found = new ArrayList<>();
        while (true) {
            String sense = run(lun, 0x80, 0, "00", new byte[0]);
            if (sense.equals("good")) {
                return found;
            }
            assertThat(sense).startsWith("6/").isNotIn(found);
            found.add(sense);
        }
    }

    /** Runs a command that gives no data, and returns its sense. */
    String run(int lun, int flags, int expected, String descriptor, byte[] data) throws IOException {
        Reply response = send(command(flags, 2, expected, descriptor).put(9, (byte) lun), data)
                .receive();
        expectedStatus = response.word(24) + 1;
        return response.sense();
    }

    /** Runs a command that gives data, on TCP. */
    byte[] ask(int lun, int expected, String descriptor) throws IOException {
        byte[] data = send(command(0xC0, 2, expected, descriptor).put(9, (byte) lun))
                .receive()
                .is(0x25, 2)
                .data();
        assertThat(receive().sense()).isEqualTo("good");
        return data;
    }

    /** Shows that nothing else was on its way. */
    void assertAnswersAPing() throws IOException {
        send(header(0x40, 0x80, 77).putInt(20, -1), new byte[] {1, 2, 3})
                .receive()
                .is(0x20, 77);
    }

    @Override
    public void close() throws IOException {
        if (socket == null) {
            connection.abort();
        } else {
            socket.close();
        }
    }

    record Reply(ByteBuffer bytes) {
        Reply is(int opcode, int tag) {
            assertThat(List.of(at(0), word(16))).containsExactly(opcode, tag);
            return this;
        }

        int at(int offset) {
            return Byte.toUnsignedInt(bytes.get(offset));
        }

        int word(int offset) {
            return bytes.getInt(offset);
        }

        int loginStatus() {
            return bytes.getChar(36);
        }

        byte[] data() {
            return Arrays.copyOfRange(bytes.array(), 48, bytes.capacity());
        }

        List<String> keys() {
            return Stream.of(new String(data(), UTF_8).split("\0", -1))
                    .filter(key -> !key.isEmpty())
                    .toList();
        }

        String sense() {
            assertThat(at(0)).isEqualTo(0x21);
            return at(3) == 0 ? "good" : "%x/%04x".formatted(at(52), (int) bytes.getChar(62));
        }
    }
}
