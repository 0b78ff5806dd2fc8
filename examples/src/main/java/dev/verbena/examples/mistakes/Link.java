package dev.verbena.examples.mistakes;

import dev.verbena.Acceptor;
import dev.verbena.Access;
import dev.verbena.CompletionQueue;
import dev.verbena.ConnectParameters;
import dev.verbena.Device;
import dev.verbena.Event;
import dev.verbena.EventQueue;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import dev.verbena.Resource;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;

/** Two queue pairs of one device, connected over loopback. They share a completion queue. */
final class Link implements AutoCloseable {
    static final InetSocketAddress ANY_PORT = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);

    final CompletionQueue completions;

    /** Those of the near end. */
    final EventQueue events;

    final QueuePair near;
    final QueuePair far;

    /** Memory that the near end may write to. */
    final RemoteRegion remote;

    private final Region target;

    Link(Device device) throws IOException {
        completions = device.createCompletionQueue(256);
        events = device.createEventQueue();
        QueuePairOptions options = QueuePairOptions.reliable(completions);
        near = device.defaultDomain().createQueuePair(options.withEvents(events));
        far = device.defaultDomain().createQueuePair(options);
        target = device.defaultDomain().allocate(4096);
        remote = target.share(Access.REMOTE_WRITE).remote();
        try (Acceptor acceptor = device.connectionManager().listen(ANY_PORT)) {
            device.connectionManager().startConnect(near, acceptor.localAddress(), ConnectParameters.defaults());
            acceptor.next(Twins.PATIENCE).accept(far, ConnectParameters.defaults());
        }
        if (!(events.next(Twins.PATIENCE).orElse(null) instanceof Event.Connected)) {
            throw new IOException("the link did not connect: " + near.failure());
        }
    }

    void postWrite(Region source) {
        near.sendQueue().write(0, source, 0, source.length(), remote, 0);
        near.sendQueue().flush();
    }

    void awaitCompletion() throws IOException {
        if (!completions.await(Twins.PATIENCE)) {
            throw new IOException("nothing completed in time");
        }
        completions.poll((_, _, _, _, _, _) -> {}, 1);
    }

    @Override
    public void close() {
        List.of(near, far, completions, target).forEach(Resource::close);
    }
}
