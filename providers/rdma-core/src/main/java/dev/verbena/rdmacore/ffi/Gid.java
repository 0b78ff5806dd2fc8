package dev.verbena.rdmacore.ffi;

import static dev.verbena.rdmacore.ffi.Constants.IBV_GID_TYPE_ROCE_V1;
import static dev.verbena.rdmacore.ffi.Constants.IBV_GID_TYPE_ROCE_V2;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import dev.verbena.Addresses;
import dev.verbena.rdmacore.ffi.VerbsStructs.GidEntry;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.util.ArrayList;
import java.util.List;

/** An entry of a port's GID table. An IPv4 GID shows as its IPv4 address. */
public record Gid(int index, InetAddress address, int type) {
    private static final int BYTES = 16;

    public static List<Gid> tableOf(Libraries libraries, long context, int port, int length) {
        List<Gid> table = new ArrayList<>();
        try (Arena arena = Arena.ofConfined()) {
            long entry = Downcalls.allocate(arena, GidEntry.BYTES);
            for (int index = 0; index < length; index++) {
                if (libraries
                        .call(Symbol._IBV_QUERY_GID_EX, context, port, index, entry, 0, GidEntry.BYTES)
                        .succeeded()) {
                    table.add(new Gid(index, read(GidEntry.GID.in(entry)), GidEntry.GID_TYPE.get(entry)));
                }
            }
        }
        return table;
    }

    public static InetAddress read(MemorySegment bytes) {
        try {
            return InetAddress.getByAddress(bytes.toArray(JAVA_BYTE));
        } catch (UnknownHostException lengthIsRight) {
            throw new AssertionError(lengthIsRight);
        }
    }

    public static void write(InetAddress address, MemorySegment out) {
        byte[] bytes = address.getAddress();
        out.fill((byte) 0).set(JAVA_SHORT, 10, (short) 0xFFFF);
        MemorySegment.copy(bytes, 0, out, JAVA_BYTE, BYTES - bytes.length, bytes.length);
    }

    @Override
    public String toString() {
        return Addresses.format(address)
                + (type == IBV_GID_TYPE_ROCE_V2 ? " (RoCEv2)" : type == IBV_GID_TYPE_ROCE_V1 ? " (RoCEv1)" : "");
    }
}
