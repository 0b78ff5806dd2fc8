package dev.verbena.roce.port;

import dev.verbena.roce.wire.BthOpcode;
import dev.verbena.roce.wire.BthToken;
import dev.verbena.roce.wire.Icrc;
import dev.verbena.roce.wire.Packet;
import dev.verbena.soft.Counter;
import dev.verbena.soft.Cursor;
import dev.verbena.soft.net.DatagramPort;
import dev.verbena.soft.net.Outgoing;
import dev.verbena.soft.net.UdpAddress;
import dev.verbena.spi.WorkRequest;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;

/**
 * Builds packets back to back in one buffer, and sends them as a batch. A packet is {@link #putBth}, its extension headers,
 * its payload, and {@link #finish}; an unfinished packet is never sent. One per worker, guarded by the worker's lock.
 *
 * <p>Payloads are copied. The ICRC has to read them anyway, and must cover exactly the bytes that are sent, though the
 * application may change memory that a peer is reading.
 */
public final class PacketWriter {
    /** One UDP GSO batch, which stays in the cache from the copy to the system call. */
    private static final int BUFFER_BYTES = 65_504;

    private static final int ACK_REQ = 0x8000_0000;

    private final RocePort port;
    private final PortShard shard;
    private final Arena arena = Arena.ofShared();
    private final Icrc icrc = new Icrc();
    private final Outgoing batch = new Outgoing(arena.allocate(BUFFER_BYTES, 64), this::writeIcrc);
    private final ByteBuffer bytes = batch.bytes();
    private int position;

    PacketWriter(RocePort port, PortShard shard) {
        this.port = port;
        this.shard = shard;
    }

    /** Starts a packet with its base transport header (BTH). */
    public PacketWriter putBth(BthOpcode opcode, int destQpn, long psn, int payloadLength) {
        int pad = -payloadLength & 3;
        if (!batch.hasRoomFor(opcode.headerBytes + payloadLength + pad + Icrc.BYTES)) {
            flush();
        }
        position = batch.end();
        return putInt(opcode.code << 24 | pad << 20 | Packet.DEFAULT_P_KEY)
                .putInt(destQpn)
                .putInt((int) psn & Packet.MASK_24);
    }

    /** Starts one packet of a Send or Write, and adds all its headers. */
    public PacketWriter putHeaders(BthOpcode opcode, int destQpn, long psn, int payloadLength, WorkRequest request) {
        putBth(opcode, destQpn, psn, payloadLength);
        if (opcode.isLast && request.isSolicited()) {
            setSolicitedEvent();
        }
        if (opcode.isFirst && opcode.kind == BthOpcode.Kind.WRITE) {
            putReth(request.remoteAddress(), request.remoteKey(), request.length());
        }
        if (opcode.lastHeader != BthOpcode.LastHeader.NONE) {
            putInt(opcode.lastHeader == BthOpcode.LastHeader.IMM_DT ? request.immediate() : request.remoteKey());
        }
        return this;
    }

    /** Turns an RC packet into a UC packet. */
    public void setUc() {
        bytes.put(batch.end(), (byte) (bytes.get(batch.end()) | BthOpcode.UC));
    }

    public void setSolicitedEvent() {
        bytes.put(batch.end() + 1, (byte) (bytes.get(batch.end() + 1) | Packet.SOLICITED_EVENT));
    }

    public void setAckReq() {
        bytes.putInt(batch.end() + 8, bytes.getInt(batch.end() + 8) | ACK_REQ);
    }

    void putToken(int token) {
        BthToken.write(bytes, batch.end(), token);
    }

    public PacketWriter putInt(int value) {
        bytes.putInt(position, value);
        position += Integer.BYTES;
        return this;
    }

    public PacketWriter putLong(long value) {
        bytes.putLong(position, value);
        position += Long.BYTES;
        return this;
    }

    /** Writes an RDMA extended transport header (RETH). */
    public PacketWriter putReth(long virtualAddress, int rkey, long length) {
        return putLong(virtualAddress).putInt(rkey).putInt((int) length);
    }

    /** Writes an ACK extended transport header (AETH): the syndrome and the message sequence number (MSN). */
    public PacketWriter putAeth(int syndrome, int msn) {
        return putInt(syndrome << 24 | (msn & Packet.MASK_24));
    }

    public PacketWriter put(MemorySegment source, long offset, long length) {
        MemorySegment.copy(source, offset, batch.memory(), position, length);
        position += (int) length;
        return this;
    }

    public PacketWriter put(Cursor source, int length) {
        source.get(batch.memory(), position, length);
        position += length;
        return this;
    }

    /** Pads the packet and queues it. Returns its length. */
    public int finish(UdpAddress to) {
        while (position % 4 != 0) {
            bytes.put(position++, (byte) 0);
        }
        int length = position + Icrc.BYTES - batch.end();
        batch.add(to, length);
        return length;
    }

    public void flush() {
        if (batch.count() > 0) {
            shard.worker.count(Counter.DROPPED_UNSENT, send());
        }
    }

    /** Sends the batch, and forbids IP fragmentation. Returns whether the system accepted it. */
    public boolean flushUnfragmented() {
        batch.forbidFragments();
        return send() == 0;
    }

    /** Returns how many packets the system did not take. */
    private int send() {
        try {
            DatagramPort socket = shard.socket == null ? port.join(shard) : shard.socket;
            return socket == null ? batch.count() : socket.send(batch);
        } finally {
            batch.clear();
        }
    }

    private void writeIcrc(ByteBuffer buffer, int offset, int length, UdpAddress to, int id) {
        icrc.write(buffer, offset, length, port.address(), to, id);
    }

    void close() {
        arena.close();
    }
}
