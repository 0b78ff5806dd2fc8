package dev.verbena.sdp.stream;

import java.lang.foreign.MemorySegment;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.ProtocolException;
import java.nio.ByteBuffer;

/**
 * What a Hello or a HelloAck says of its sender.
 *
 * @param receiveSize with the header
 * @param port 0 in a HelloAck
 */
record Greeting(int buffers, int receiveSize, int port) {
    static final int HELLO_BYTES = 92;
    static final int ACK_BYTES = 196;

    /** A SrcAvail with one byte. */
    static final int LEAST_RECEIVE = 2 * Header.BYTES + 1;

    private static final int VERSION = 0x22;

    byte[] toHello(InetAddress source, InetAddress destination) {
        byte[] bytes = new byte[HELLO_BYTES];
        ByteBuffer out = begin(Header.HELLO, bytes).put(17, (byte) (destination instanceof Inet6Address ? 0x60 : 0x40));
        out.putInt(20, receiveSize).putInt(24, receiveSize).putChar(28, (char) port);
        out.put(48 - source.getAddress().length, source.getAddress())
                .put(64 - destination.getAddress().length, destination.getAddress());
        return bytes;
    }

    byte[] toAck() {
        byte[] bytes = new byte[ACK_BYTES];
        begin(Header.HELLO_ACK, bytes).putInt(20, receiveSize);
        return bytes;
    }

    /** It takes one advertisement at a time. */
    private ByteBuffer begin(int kind, byte[] bytes) {
        new Header(kind, buffers, bytes.length, 0, 0).encode(MemorySegment.ofArray(bytes));
        return ByteBuffer.wrap(bytes).put(16, (byte) VERSION).put(19, (byte) 1);
    }

    /** A fabric may have padded the bytes. */
    static Greeting decode(byte[] bytes, int kind) throws ProtocolException {
        boolean hello = kind == Header.HELLO;
        int length = hello ? HELLO_BYTES : ACK_BYTES;
        String name = hello ? "Hello" : "HelloAck";
        Header.require(bytes.length >= length, "there is no SDP " + name);
        Header header = Header.decode(MemorySegment.ofArray(bytes));
        ByteBuffer in = ByteBuffer.wrap(bytes);
        Header.require(
                header.kind() == kind && header.length() == length && header.sequence() == 0,
                "there is no SDP " + name);
        Header.require((in.get(16) & 0xF0) == (VERSION & 0xF0), "the version of SDP is not 2");
        Header.require(
                !hello || (in.get(17) & 0xF0) == 0x40 || (in.get(17) & 0xF0) == 0x60, "the Hello has no version of IP");
        Header.require(in.get(19) != 0, "the " + name + " allows no advertisement");
        Greeting greeting = new Greeting(header.buffers(), in.getInt(hello ? 24 : 20), hello ? in.getChar(28) : 0);
        Header.require(
                greeting.buffers >= Credits.FOR_DATA && greeting.receiveSize >= LEAST_RECEIVE,
                "the " + name + " offers too little to receive in");
        return greeting;
    }
}
