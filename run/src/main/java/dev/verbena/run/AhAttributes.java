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
import java.net.InetAddress;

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

    static InetAddress peerOf(Adapter adapter, long attr) throws Refusal {
        if (AhAttr.IS_GLOBAL.get(attr) == 0) {
            throw Refusal.invalid("RoCE has no LIDs, so ah_attr needs is_global and the peer's GID;"
                    + " give the program GID index 0, which is often its option -g or -x");
        }
        if (AhAttr.SGID_INDEX.get(attr) != 0) {
            throw Refusal.invalid("sgid_index is " + AhAttr.SGID_INDEX.get(attr) + ", and the only GID has index 0");
        }
        requirePort(AhAttr.PORT_NUM.get(attr));
        InetAddress peer = addressOf(AhAttr.DGID.address(attr));
        if (adapter.address.isLoopbackAddress() && !peer.isLoopbackAddress() && !peer.isMulticastAddress()) {
            throw new Refusal(
                    ENETUNREACH,
                    "the device is on loopback, and cannot reach " + Addresses.format(peer)
                            + "; give it an address with 'verbena run --bind'");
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
        MEMORY.asSlice(Refusal.requirePointer(attr, "ah_attr"), AhAttr.BYTES).fill((byte) 0);
        Gid.write(sender, AhAttr.DGID.in(attr));
        AhAttr.HOP_LIMIT.set(attr, 0xFF);
        AhAttr.IS_GLOBAL.set(attr, 1);
        AhAttr.PORT_NUM.set(attr, port);
    }
}
