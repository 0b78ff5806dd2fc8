package dev.verbena.interop;

import dev.verbena.Acceptor;
import dev.verbena.AcceptorOptions;
import dev.verbena.AddressHandle;
import dev.verbena.Attribute;
import dev.verbena.Attributes;
import dev.verbena.CompletionHandler;
import dev.verbena.CompletionQueue;
import dev.verbena.DatagramService;
import dev.verbena.Destination;
import dev.verbena.Device;
import dev.verbena.NetworkHeader;
import dev.verbena.Opcode;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.QueuePairState;
import dev.verbena.Region;
import dev.verbena.Status;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ProtocolException;

/** Both ends of udaddy: a look-up, then ten datagrams each way, with the sender's queue pair as their immediate data. */
final class Udaddy {
    private static final int COUNT = 10;
    private static final int SIZE = 100;
    private static final long SLOT = NetworkHeader.BYTES + SIZE;

    private final CompletionQueue completions;
    private final QueuePair queuePair;
    private final Region buffers;
    private int received;
    private int sender;

    private Udaddy(Device device) throws IOException {

        completions = device.createCompletionQueue(2 * COUNT);
        queuePair = device.defaultDomain()
                .createQueuePair(QueuePairOptions.datagram(completions).withDepths(COUNT, COUNT));
        buffers = device.defaultDomain().allocate((COUNT + 1) * SLOT);
        for (int slot = 0; slot < COUNT; slot++) {
            queuePair.receiveQueue().receive(slot, buffers, slot * SLOT, SLOT);
        }
        queuePair.receiveQueue().flush();
        queuePair.modify(
                QueuePairState.READY_TO_RECEIVE,
                Attributes.of(Attribute.QUEUE_KEY, DatagramService.STANDARD_QUEUE_KEY));
        queuePair.modify(QueuePairState.READY_TO_SEND, Attributes.of(Attribute.SEND_PSN, 0));
    }

    static void client(Device device, InetSocketAddress server) throws IOException {
        DatagramService service = device.connectionManager().lookUp(server, Raw.PARAMETERS);
        Udaddy end = new Udaddy(device);
        end.send(service.via(device.defaultDomain().createAddressHandle(server.getAddress())));
        InetAddress from = end.receive();
        if (!from.equals(server.getAddress()) || end.sender != service.queuePair()) {
            throw new ProtocolException(
                    "the replies came from queue pair " + end.sender + " at " + from + ", not " + service);
        }
    }

    static void server(Device device, InetSocketAddress local) throws IOException {
        try (Acceptor acceptor = device.connectionManager()
                .listen(local, AcceptorOptions.defaults().forDatagrams())) {
            Udaddy end = new Udaddy(device);
            Raw.announce(acceptor.localAddress());
            acceptor.next(Raw.PATIENCE).answer(end.queuePair, new byte[0]);
            AddressHandle back = device.defaultDomain().createAddressHandle(end.receive());
            end.send(new Destination(back, end.sender, DatagramService.STANDARD_QUEUE_KEY));
        }
    }

    private void send(Destination to) {
        for (int count = 0; count < COUNT; count++) {
            queuePair.sendQueue().sendTo(count, buffers, COUNT * SLOT, SIZE, to).withImmediate(queuePair.number());
        }
        queuePair.sendQueue().flush();
    }

    /** Returns where the datagrams came from. */
    private InetAddress receive() throws IOException {
        CompletionHandler counter = new CompletionHandler() {
            @Override
            public void onCompletion(
                    QueuePair source, long id, Opcode opcode, Status status, long length, int immediate) {}

            @Override
            public void onDatagram(QueuePair source, long id, Opcode opcode, long length, int immediate, int number) {
                received += length == SLOT && immediate == number ? 1 : 0;
                sender = number;
            }
        };
        while (received < COUNT) {
            if (completions.poll(counter, COUNT) == 0 && !completions.await(Raw.PATIENCE)) {
                throw new ProtocolException("only " + received + " of " + COUNT + " datagrams came, and were right");
            }
        }
        return NetworkHeader.source(buffers.segment(), 0);
    }
}
