package dev.verbena.soft.net;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.DatagramChannel;
import jdk.net.ExtendedSocketOptions;

/** A UDP socket through NIO: one call for each datagram. */
final class NioPort implements DatagramPort {
    private static final int BUDGET = 64;

    /** More than any valid packet, so that one which is cut to this size is refused. */
    private static final int BUFFER_BYTES = 8192;

    final DatagramChannel channel;

    private final UdpAddress local;
    private final Receiver receiver;
    private final Runnable onClose;
    private final int receiveRoom;
    private final Arena arena;
    private final Incoming incoming;
    private UdpAddress lastSender;

    /** If {@code wanted} is a group, it takes that group's datagrams on the interface of {@code host}. */
    NioPort(InetAddress host, UdpAddress wanted, Receiver receiver, Runnable onClose) throws IOException {

        this.receiver = receiver;
        this.onClose = onClose;
        channel = SocketNetwork.openDatagramChannel(host);
        try {
            configure(host, wanted);
            local = wanted.withPort(((InetSocketAddress) channel.getLocalAddress()).getPort());
            receiveRoom = channel.getOption(StandardSocketOptions.SO_RCVBUF) / 2;
        } catch (IOException e) {
            channel.close();
            throw e;
        }
        lastSender = local;
        arena = Arena.ofShared();
        incoming = new Incoming(arena.allocate(BUFFER_BYTES), local);
    }

    private void configure(InetAddress host, UdpAddress wanted) throws IOException {
        channel.setOption(StandardSocketOptions.SO_RCVBUF, SocketNetwork.DATAGRAM_BUFFER_BYTES);
        channel.setOption(StandardSocketOptions.SO_SNDBUF, SocketNetwork.DATAGRAM_BUFFER_BYTES);
        forbidFragments(true);
        boolean group = wanted.host().isMulticastAddress();
        channel.setOption(StandardSocketOptions.SO_REUSEADDR, group);
        NetworkInterface link = SocketNetwork.interfaceOf(host);
        channel.bind(wanted.toBindOn(link.getIndex()));
        if (group) {
            channel.join(wanted.host(), link);
        } else {
            channel.setOption(StandardSocketOptions.IP_MULTICAST_IF, link);
        }
    }

    void onReadable() {
        for (int count = 0; count < BUDGET && receive(); count++) {
            receiver.onDatagram(incoming);
        }
        receiver.onPause();
    }

    private boolean receive() {
        ByteBuffer bytes = incoming.bytes();
        try {
            if (!(channel.receive(bytes) instanceof InetSocketAddress from)) {
                return false;
            }
            if (!from.equals(lastSender.socketAddress())) {
                lastSender = new UdpAddress(from);
            }
            incoming.set(lastSender, 0, bytes.position(), 0);
            return true;
        } catch (IOException aboutAnEarlierDatagram) {
            return false;
        } finally {
            bytes.clear();
        }
    }

    @Override
    public int send(Outgoing batch) {
        int unsent = 0;
        for (int index = 0; index < batch.count(); index++) {
            if (!batch.isWithheld(index) && !send(batch, index)) {
                unsent++;
            }
        }
        return unsent;
    }

    private boolean send(Outgoing batch, int index) {
        batch.seal(index, 0);
        try {
            return sendSealed(batch, index);
        } catch (IOException noRouteOrTooLong) {
            return batch.mayFragment() && sendInFragments(batch, index);
        }
    }

    private boolean sendInFragments(Outgoing batch, int index) {
        try {
            forbidFragments(false);
            try {
                return sendSealed(batch, index);
            } finally {
                forbidFragments(true);
            }
        } catch (IOException noRoute) {
            return false;
        }
    }

    private boolean sendSealed(Outgoing batch, int index) throws IOException {
        ByteBuffer bytes = batch.bytes();
        try {
            bytes.limit(batch.offset(index + 1)).position(batch.offset(index));
            return channel.send(bytes, batch.to(index).socketAddress()) > 0;
        } finally {
            bytes.clear();
        }
    }

    private void forbidFragments(boolean forbid) throws IOException {
        if (channel.supportedOptions().contains(ExtendedSocketOptions.IP_DONTFRAGMENT)) {
            channel.setOption(ExtendedSocketOptions.IP_DONTFRAGMENT, forbid);
        }
    }

    @Override
    public UdpAddress localAddress() {
        return local;
    }

    @Override
    public int receiveRoom() {
        return receiveRoom;
    }

    @Override
    public void close() {
        NioNetwork.closeQuietly(channel);
        onClose.run();
        arena.close();
    }
}
