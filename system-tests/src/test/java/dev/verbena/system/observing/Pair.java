package dev.verbena.system.observing;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Acceptor;
import dev.verbena.CompletionQueue;
import dev.verbena.ConnectParameters;
import dev.verbena.Device;
import dev.verbena.QueuePair;
import dev.verbena.QueuePairOptions;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import java.time.Duration;
import java.util.List;

/** Two bare queue pairs, connected in a simulation. */
final class Pair implements AutoCloseable {
    private static final int DEPTH = 64;

    final QueuePair client;
    final QueuePair server;

    private final World world;
    private final List<CompletionQueue> completions;

    Pair(World world, Device clientDevice, Device serverDevice) throws RdmaException {
        this.world = world;
        completions =
                List.of(clientDevice.createCompletionQueue(2 * DEPTH), serverDevice.createCompletionQueue(2 * DEPTH));
        client = create(completions.getFirst());
        server = create(completions.getLast());
        try (Acceptor acceptor = serverDevice.connectionManager().listen(world.address)) {
            clientDevice.connectionManager().startConnect(client, world.address, ConnectParameters.defaults());
            acceptor.next(Duration.ofSeconds(1)).accept(server, ConnectParameters.defaults());
        }
        world.simulation.settle();
        assertThat(client.state()).isEqualTo(QueuePairState.READY_TO_SEND);
    }

    private static QueuePair create(CompletionQueue queue) throws RdmaException {
        return queue.device()
                .defaultDomain()
                .createQueuePair(QueuePairOptions.reliable(queue).withDepths(DEPTH, DEPTH));
    }

    /** Carries out what is staged at the client, once the server's receives are posted. */
    void run() {
        server.receiveQueue().flush();
        client.sendQueue().flush();
        world.simulation.settle();
    }

    void pollAll() {
        completions.forEach(queue -> queue.poll((_, _, _, _, _, _) -> {}, queue.depth()));
    }

    @Override
    public void close() {
        client.close();
        server.close();
        completions.forEach(CompletionQueue::close);
    }
}
