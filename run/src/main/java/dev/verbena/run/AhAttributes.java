package dev.verbena.run;

import static dev.verbena.rdmacore.ffi.Constants.ENETUNREACH;
import static dev.verbena.rdmacore.ffi.Constants.IBV_WC_GRH;
import static dev.verbena.rdmacore.ffi.StructMember.MEMORY;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.Addresses;
import dev.verbena.NetworkHeader;
import dev.verbena.rdmacore.ffi.Gid;
import dev.verbena.rdmacore.ffi.VerbsStructs.AhAttr;
import dev.verbena.rdmacore.ffi.VerbsStructs.Wc;
import java.lang.foreign.MemorySegment;
import java.net.Inet4Address;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.nio.ByteBuffer;
import java.util.zip.CRC32C;

/** Reads and writes GIDs, and the {@code struct ibv_ah_attr} that names a peer by one. */
final class AhAttributes {
    private static final int GID_BYTES = 16;
    private static final int IPV4_AT = 12;

    private AhAttributes() {}

    /** The connection manager gives an IPv4 group the GID {@code ff0e::ffff:a.b.c.d}. */
    static InetAddress addressOf(long gid) {
        MemorySegment bytes = MEMORY.asSlice(gid, GID_BYTES);
        byte[] mapped = bytes.toArray(JAVA_BYTE);
        if (mapped[0] == (byte) 0xFF && (mapped[IPV4_AT] & 0xF0) == 0xE0) {
            mapped[0] = 0;
            mapped[1] = 0;
            if (Gid.read(MemorySegment.ofArray(mapped)) instanceof Inet4Address group) {
                return group;
            }
        }
        return Gid.read(bytes);
    }

    static InetAddress groupAt(Adapter adapter, long gid) throws Refusal {
        return groupFor(adapter, addressOf(Refusal.requirePointer(gid, "gid")));
    }

    /** A device on its own address has only IPv4, so there a group in 239.0.0.0/8 stands for one of IPv6. */
    static InetAddress groupFor(Adapter adapter, InetAddress group) {
        if (!adapter.hasOwnAddress || !(group instanceof Inet6Address) || !group.isMulticastAddress()) {
            return group;
        }
        CRC32C hash = new CRC32C();
        hash.update(group.getAddress());
        byte[] bytes = ByteBuffer.allocate(Integer.BYTES)
                .putInt((int) hash.getValue())
                .put(0, (byte) 239)
                .array();
        return Gid.read(MemorySegment.ofArray(bytes));
    }

    static Refusal beyondLoopback(InetAddress peer) {
        return new Refusal(
                ENETUNREACH,
                "the device is on loopback, and cannot reach " + Addresses.format(peer)
                        + "; give it an address with 'verbena run --bind'");
    }

    static InetAddress peerOf(Adapter adapter, long attr) throws Refusal {
        if (AhAttr.IS_GLOBAL.get(attr) == 0) {
            throw Refusal.invalid("RoCE has no LIDs, so ah_attr needs is_global and the peer's GID;"
                    + " give the program GID index 0, which is often its option -g or -x");
        }
        if (AhAttr.SGID_INDEX.get(attr) != 0) {
            throw Refusal.invalid("sgid_index is " + AhAttr.SGID_INDEX.get(attr) + ", and the only GID has index 0");
        }
        requirePort(AhAttr.PORT_NUM.get(attr));
        InetAddress peer = groupAt(adapter, AhAttr.DGID.address(attr));
        if (adapter.address.isLoopbackAddress() && !peer.isLoopbackAddress() && !peer.isMulticastAddress()) {
            throw beyondLoopback(peer);
        }
        return peer;
    }

    static void requirePort(int port) throws Refusal {
        if (port != 1) {
            throw Refusal.invalid("port_num is " + port + ", and the only port is 1");
        }
    }

    /** Names the sender of a datagram. */
    static void fillFromCompletion(int port, long wc, long grh, long attr) throws Refusal {
        requirePort(port);
        if ((Wc.WC_FLAGS.get(Refusal.requirePointer(wc, "wc")) & IBV_WC_GRH) == 0) {
            throw Refusal.invalid("wc is not that of a received datagram");
        }
        InetAddress sender = NetworkHeader.source(MEMORY, Refusal.requirePointer(grh, "grh"));
        fill(Refusal.requirePointer(attr, "ah_attr"), sender);
    }

    static void fill(long attr, InetAddress peer) {
        MEMORY.asSlice(attr, AhAttr.BYTES).fill((byte) 0);
        Gid.write(peer, AhAttr.DGID.in(attr));
        AhAttr.HOP_LIMIT.set(attr, 0xFF);
        AhAttr.IS_GLOBAL.set(attr, 1);
        AhAttr.PORT_NUM.set(attr, 1);
    }
}
