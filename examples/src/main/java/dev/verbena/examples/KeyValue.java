package dev.verbena.examples;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.verbena.Access;
import dev.verbena.Connection;
import dev.verbena.Device;
import dev.verbena.Listener;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.Verbena;
import java.io.EOFException;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.Optional;
import java.util.zip.CRC32C;

/**
 * A key-value store. A client looks a key up by RDMA Reads of the server's table, in which the server's program takes no part, and sends
 * it updates as messages. A slot has a checksum, the lengths of its key and its value, and their bytes.
 */
final class KeyValue implements AutoCloseable {
    private static final int SLOTS = 4096;
    private static final int SLOT_BYTES = 256;
    private static final int HEADER_BYTES = 6;
    private static final int PROBES = 16;
    private static final int READS_OF_A_SLOT = 1000;

    private final Connection server;
    private final RemoteRegion table;
    private final Region copy;

    KeyValue(Device device, InetSocketAddress address) throws IOException {
        server = device.connect(address);
        try {
            table = RemoteRegion.fromBytes(receive(RemoteRegion.BYTES));
            copy = server.allocate(SLOT_BYTES);
        } catch (IOException e) {
            server.abort();
            throw e;
        }
    }

    Optional<String> get(String key) throws IOException {
        for (int probe = 0; probe < PROBES; probe++) {
            Entry entry = fetch(offsetOf(key, probe));
            if (entry.key.isEmpty() || entry.key.equals(key)) {
                return entry.key.isEmpty() ? Optional.empty() : Optional.of(entry.value);
            }
        }
        return Optional.empty();
    }

    /** A Read that meets an update sees some of each, and is repeated. */
    private Entry fetch(long offset) throws IOException {
        for (int read = 0; read < READS_OF_A_SLOT; read++) {
            server.read(table, offset, copy, 0, SLOT_BYTES);
            Optional<Entry> entry = Entry.decode(copy.segment());
            if (entry.isPresent()) {
                return entry.get();
            }
        }
        throw new IOException("a slot of the table stays damaged");
    }

    void put(String key, String value) throws IOException {
        if (key.isEmpty() || HEADER_BYTES + (key + value).getBytes(UTF_8).length > SLOT_BYTES) {
            throw new IOException("a key needs a character, and has at most 250 bytes together with its value");
        }
        server.send(new Entry(key, value).encode());
        if (receive(1)[0] == 0) {
            throw new IOException("the table has no room for '" + key + "'");
        }
    }

    private byte[] receive(int length) throws IOException {
        byte[] message = new byte[length];
        if (server.receive(message) != length) {
            throw new EOFException("the server hung up");
        }
        return message;
    }

    @Override
    public void close() {
        server.close();
    }

    static void serve(Device device, Listener listener) throws IOException {
        try (Region table = device.defaultDomain().allocate((long) SLOTS * SLOT_BYTES)) {
            for (long at = 0; at < table.length(); at += SLOT_BYTES) {
                table.segment().asSlice(at).copyFrom(new Entry("", "").encode());
            }
            listener.serve(client -> {
                client.send(client.share(table, Access.REMOTE_READ).remote().toBytes());
                MemorySegment update = MemorySegment.ofArray(new byte[SLOT_BYTES]);
                // A client that only reads is silent, for as long as it likes.
                while (client.receive(update) >= 0) {
                    Entry entry = Entry.decode(update).orElseThrow(() -> new IOException("an update is damaged"));
                    client.send(new byte[] {(byte) (store(table.segment(), entry) ? 1 : 0)});
                }
            });
        }
    }

    private static synchronized boolean store(MemorySegment table, Entry entry) {
        for (int probe = 0; probe < PROBES; probe++) {
            MemorySegment slot = table.asSlice(offsetOf(entry.key, probe), SLOT_BYTES);
            String owner = Entry.decode(slot).orElseThrow().key;
            if (owner.isEmpty() || owner.equals(entry.key)) {
                slot.copyFrom(entry.encode());
                return true;
            }
        }
        return false;
    }

    private static long offsetOf(String key, int probe) {
        return (long) Math.floorMod(key.hashCode() * 0x9E37_79B9 + probe, SLOTS) * SLOT_BYTES;
    }

    /** A free slot has the empty key. */
    private record Entry(String key, String value) {
        MemorySegment encode() {
            byte[] name = key.getBytes(UTF_8);
            byte[] text = value.getBytes(UTF_8);
            ByteBuffer slot = ByteBuffer.allocate(SLOT_BYTES)
                    .putInt(0)
                    .put((byte) name.length)
                    .put((byte) text.length)
                    .put(name)
                    .put(text)
                    .clear();
            return MemorySegment.ofBuffer(slot.putInt(0, checksumOf(slot)));
        }

        static Optional<Entry> decode(MemorySegment memory) {
            byte[] bytes = memory.toArray(JAVA_BYTE);
            ByteBuffer slot = ByteBuffer.wrap(bytes);
            int name = Byte.toUnsignedInt(bytes[4]);
            int text = Byte.toUnsignedInt(bytes[5]);
            return slot.getInt(0) != checksumOf(slot) || HEADER_BYTES + name + text > SLOT_BYTES
                    ? Optional.empty()
                    : Optional.of(new Entry(
                            new String(bytes, HEADER_BYTES, name, UTF_8),
                            new String(bytes, HEADER_BYTES + name, text, UTF_8)));
        }

        private static int checksumOf(ByteBuffer slot) {
            CRC32C sum = new CRC32C();
            sum.update(slot.slice(Integer.BYTES, SLOT_BYTES - Integer.BYTES));
            return (int) sum.getValue();
        }
    }

    static void main(String[] args) {
        Program.run("KeyValue serve HOST PORT | KeyValue put HOST PORT KEY VALUE | KeyValue get HOST PORT KEY", () -> {
            try (Device device = Verbena.open()) {
                switch (Program.verb(args)) {
                    case "serve/2" -> serve(device, Program.listen(device, args[1], args[2]));
                    case "put/4", "get/3" -> {
                        try (KeyValue store = new KeyValue(device, Program.address(args[1], args[2]))) {
                            if (args[0].equals("put")) {
                                store.put(args[3], args[4]);
                            } else {
                                IO.println(
                                        store.get(args[3]).orElseThrow(() -> new IOException("there is no such key")));
                            }
                        }
                    }
                    default -> throw new Program.WrongUsage("unknown command, or wrong number of arguments");
                }
            }
        });
    }
}
