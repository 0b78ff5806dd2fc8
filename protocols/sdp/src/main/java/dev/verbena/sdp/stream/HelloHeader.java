package dev.verbena.sdp.stream;

import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.ProtocolException;
import java.nio.ByteBuffer;

/**
 * The fields of a Hello or a HelloAck that describe its sender.
 *
 * @param receiveSize with the header
 * @param port 0 in a HelloAck
 */
record HelloHeader(int buffers, int receiveSize, int port) {
    static final int HELLO_BYTES = 92;
    static final int HELLO_ACK_BYTES = 196;

    /** A SrcAvail with one byte. */
    static final int MIN_RECEIVE_SIZE = 2 * Bsdh.BYTES + 1;

    private static final int VERSION = 0x22;

    byte[] toHello(InetAddress source, InetAddress destination) {
        byte[] bytes = new byte[HELLO_BYTES];
        ByteBuffer out = begin(Bsdh.HELLO, bytes).put(17, (byte) (destination instanceof Inet6Address ? 0x60 : 0x40));
        out.putInt(20, receiveSize).putInt(24, receiveSize).putChar(28, (char) port);
        out.put(48 - source.getAddress().length, source.getAddress())
                .put(64 - destination.getAddress().length, destination.getAddress());
        return bytes;
    }

    byte[] toHelloAck() {
        byte[] bytes = new byte[HELLO_ACK_BYTES];
        begin(Bsdh.HELLO_ACK, bytes).putInt(20, receiveSize);
        return bytes;
    }

    /** It takes one advertisement at a time. */
    private ByteBuffer begin(int kind, byte[] bytes) {
        ByteBuffer out = ByteBuffer.wrap(bytes);
        new Bsdh(kind, buffers, bytes.length, 0, 0).encode(out, 0);
        return out.put(16, (byte) VERSION).put(19, (byte) 1);
    }

    /** A fabric may have padded the bytes. */
    static HelloHeader decode(byte[] bytes, int kind) throws ProtocolException {
        boolean hello = kind == Bsdh.HELLO;
        int length = hello ? HELLO_BYTES : HELLO_ACK_BYTES;
        String name = hello ? "Hello" : "HelloAck";
        Bsdh.require(bytes.length >= length, "there is no SDP " + name);
        ByteBuffer in = ByteBuffer.wrap(bytes);
        Bsdh header = Bsdh.decode(in, 0, bytes.length);
        Bsdh.require(
                header.mid() == kind && header.length() == length && header.mseq() == 0, "there is no SDP " + name);
        Bsdh.require((in.get(16) & 0xF0) == (VERSION & 0xF0), "the version of SDP is not 2");
        Bsdh.require(
                !hello || (in.get(17) & 0xF0) == 0x40 || (in.get(17) & 0xF0) == 0x60, "the Hello has no version of IP");
        Bsdh.require(in.get(19) != 0, "the " + name + " allows no advertisement");
        HelloHeader peerHello = new HelloHeader(header.bufs(), in.getInt(hello ? 24 : 20), hello ? in.getChar(28) : 0);
        Bsdh.require(
                peerHello.buffers >= Credits.FOR_DATA && peerHello.receiveSize >= MIN_RECEIVE_SIZE,
                "the " + name + " offers too little to receive in");
        return peerHello;
    }
}
