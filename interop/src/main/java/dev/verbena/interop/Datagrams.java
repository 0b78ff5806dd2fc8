package dev.verbena.interop;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.nio.charset.StandardCharsets.US_ASCII;

import dev.verbena.Acceptor;
import dev.verbena.AcceptorOptions;
import dev.verbena.Addresses;
import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.CompletionQueue;
import dev.verbena.ConnectRequest;
import dev.verbena.DatagramService;
import dev.verbena.Destination;
import dev.verbena.Device;
import dev.verbena.Event;
import dev.verbena.EventQueue;
import dev.verbena.NetworkHeader;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.QueuePairState;
import dev.verbena.Region;
import dev.verbena.Status;
import dev.verbena.Verbena;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.util.List;

/** Look-ups, datagrams and multicast between the native provider in the guest and a software device outside it. */
final class Datagrams {
    /** From the ranges for documentation (RFC 6676). */
    private static final List<InetAddress> GROUPS =
            List.of(InetAddress.ofLiteral("233.252.0.1"), InetAddress.ofLiteral("ff0e::db8:0:1"));

    private static final int KEY = DatagramService.STANDARD_QUEUE_KEY;
    private static final long SLOT = NetworkHeader.BYTES + Long.BYTES;

    private final Device device;
    private final CompletionQueue arrivals;
    private final QueuePair queuePair;
    private final Region buffers;

    private Datagrams(Device device) throws IOException {
        this.device = device;
        arrivals = device.createCompletionQueue(16);
        queuePair = device.defaultDomain()
                .createQueuePair(QueuePairOptions.datagram(arrivals).withDepths(8, 1));
        buffers = device.defaultDomain().allocate(2 * SLOT);
        buffers.segment().set(JAVA_LONG_UNALIGNED, SLOT, queuePair.number());
        queuePair.modify(QueuePairState.READY_TO_RECEIVE, Attributes.of(Attribute.QUEUE_KEY, KEY));
        queuePair.modify(QueuePairState.READY_TO_SEND, Attributes.of(Attribute.SEND_PSN, 0));
    }

    /** Plays udaddy's client on the device that is chosen for the server, and then all else on its own. */
    static void tour(Device first, InetSocketAddress server) throws IOException {
        first.close();
        System.clearProperty("verbena.provider");
        try (Device device = Verbena.openFor(server)) {
            Udaddy.client(device, server);
            System.out.println("exchanged datagrams through " + device.info().name());
            InetAddress own = device.connectionManager().resolve(server).localAddress();
            lookUpItself(device, new InetSocketAddress(own, 0));
            for (InetAddress group : GROUPS) {
                multicast(device, group);
            }
        }
    }

    private static void lookUpItself(Device device, InetSocketAddress local) throws IOException {
        QueuePair service = new Datagrams(device).queuePair;
        EventQueue outcomes = device.createEventQueue();
        InetSocketAddress address;
        try (Acceptor acceptor = device.connectionManager()
                .listen(local, AcceptorOptions.defaults().forDatagrams())) {
            address = acceptor.localAddress();
            device.connectionManager()
                    .startLookUp(address, Raw.PARAMETERS.withPrivateData("who".getBytes(US_ASCII)), outcomes);
            ConnectRequest request = acceptor.next(Raw.PATIENCE);
            System.out.println("asked: " + text(request.peer().privateData()));
            request.answer(service, "me".getBytes(US_ASCII));
            report(outcomes, service);

            device.connectionManager().startLookUp(address, Raw.PARAMETERS, outcomes);
            acceptor.next(Raw.PATIENCE).reject("not you");
            report(outcomes, service);
        }
        device.connectionManager().startLookUp(address, Raw.PARAMETERS, outcomes);
        report(outcomes, service);
    }

    private static void report(EventQueue outcomes, QueuePair expected) throws IOException {
        System.out.println(
                switch (outcomes.next(Raw.PATIENCE).orElseThrow()) {
                    case Event.ServiceFound(DatagramService found)
                    when found.queuePair() == expected.number() && found.queueKey() == KEY ->
                        "answered: " + text(found.privateData());
                    case Event.LookUpFailed failed ->
                        failed.failure().reason() + ": " + failed.failure().message();
                    case Event other -> throw new ProtocolException("the look-up ended with " + other);
                });
    }

    private static String text(byte[] padded) {
        return new String(padded, US_ASCII).trim();
    }

    private static void multicast(Device device, InetAddress group) throws IOException {
        Datagrams member = new Datagrams(device);
        member.queuePair.joinGroup(group);
        member.queuePair.receiveQueue().receive(0, member.buffers, 0, SLOT);
        member.queuePair.receiveQueue().flush();
        Datagrams sender = new Datagrams(device);
        sender.sendTo(group);
        member.awaitSuccess();
        if (member.buffers.segment().get(JAVA_LONG_UNALIGNED, NetworkHeader.BYTES) != sender.queuePair.number()) {
            throw new ProtocolException("the datagram is not the one that was sent");
        }
        System.out.println("heard " + Addresses.format(NetworkHeader.destination(member.buffers.segment(), 0)));
        member.queuePair.leaveGroup(group);
    }

    private void sendTo(InetAddress group) throws IOException {
        Destination to = new Destination(device.defaultDomain().createAddressHandle(group), Destination.MULTICAST, KEY);
        queuePair.sendQueue().sendTo(0, buffers, SLOT, Long.BYTES, to);
        queuePair.sendQueue().flush();
        awaitSuccess();
    }

    private void awaitSuccess() throws IOException {
        Status[] outcome = {Status.FLUSHED};
        while (arrivals.poll((_, _, _, status, _, _) -> outcome[0] = status, 1) == 0) {
            if (!arrivals.await(Raw.PATIENCE)) {
                throw new ProtocolException("nothing has completed on " + queuePair);
            }
        }
        if (outcome[0] != Status.SUCCESS) {
            throw new ProtocolException("a request ended with " + outcome[0]);
        }
    }
}
