package dev.verbena.system.schedule;

import static dev.verbena.system.schedule.ScheduleCounters.require;

import dev.verbena.Acceptor;
import dev.verbena.AcceptorOptions;
import dev.verbena.ConnectParameters;
import dev.verbena.ConnectRequest;
import dev.verbena.Event;
import dev.verbena.QueuePairState;
import dev.verbena.RdmaException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;

/** One event loop that connects a few pairs of queue pairs, posts and polls at random, and disconnects. */
final class VerbsWorkload {
    private static final int[] LARGEST = {16, 1500, 9000, 70_000};
    private static final long LEAST_PAUSE_NANOS = 10_000;
    private static final long MOST_PAUSE_NANOS = 200_000_000;

    private final ScheduleContext context;
    private final SplittableRandom random;
    private final ConnectParameters parameters;
    private final List<DeviceQueues> nodes = new ArrayList<>();
    private final List<QueuePairWorkload> ends = new ArrayList<>();
    private final List<Acceptor> acceptors = new ArrayList<>();
    private final Map<Acceptor, QueuePairWorkload> unaccepted = new LinkedHashMap<>();

    /** In each round, the chance that somebody disconnects in the midst of the work. */
    private final double impatience;

    VerbsWorkload(ScheduleContext context) {
        this.context = context;
        random = context.random();
        int readDepth = random.nextInt(1, 9);
        parameters = ConnectParameters.defaults().withReadDepths(readDepth, readDepth);
        impatience = random.nextInt(4) == 0 ? 0.05 : 0;
    }

    void run() throws RdmaException {
        int largest = LARGEST[random.nextInt(LARGEST.length)];
        int steps = random.nextInt(1, largest > 10_000 ? 8 : 40);
        int links = random.nextInt(1, 4);
        nodes.add(new DeviceQueues(context.client(), links * (steps + 1), largest, random.nextBoolean()));
        nodes.add(new DeviceQueues(context.server(), links * (steps + 1), largest, random.nextBoolean()));
        for (int i = 0; i < links; i++) {
            connect(
                    new QueuePairWorkload(nodes.getFirst(), steps, largest, random, context.counters()),
                    new QueuePairWorkload(nodes.getLast(), steps, largest, random, context.counters()));
        }
        for (long pause = LEAST_PAUSE_NANOS; !ends.stream().allMatch(QueuePairWorkload::hasEnded); ) {
            require(context.world().elapsed().compareTo(FaultSchedule.PATIENCE) < 0, "the work hangs");
            pause = round() > 0 ? LEAST_PAUSE_NANOS : Math.min(2 * pause, MOST_PAUSE_NANOS);
            context.world().runFor(Duration.ofNanos(random.nextLong(pause)));
            disconnectSome();
        }
        // What is left of each plan is flushed.
        for (int work = 1; work > 0; ) {
            work = ends.stream().mapToInt(QueuePairWorkload::post).sum();
            work += nodes.stream()
                    .mapToInt(node -> node.poll(Integer.MAX_VALUE))
                    .sum();
        }
        ends.forEach(end -> end.requireAccountedFor(context.mild() && impatience == 0));
        nodes.forEach(DeviceQueues::requireAllReceivesBack);
        acceptors.forEach(Acceptor::close);
        ends.forEach(QueuePairWorkload::close);
        nodes.forEach(DeviceQueues::close);
    }

    private void connect(QueuePairWorkload client, QueuePairWorkload server) throws RdmaException {
        client.join(server);
        server.join(client);
        ends.addAll(List.of(client, server));
        try {
            acceptors.add(context.server()
                    .connectionManager()
                    .listen(
                            new InetSocketAddress(context.serverAddress(), 0),
                            AcceptorOptions.defaults()
                                    .withEvents(context.server().events())));
        } catch (RdmaException e) {
            context.counters().count("failed listens");
            client.disconnect(true);
            server.disconnect(true);
            return;
        }
        unaccepted.put(acceptors.getLast(), server);
        context.client()
                .connectionManager()
                .startConnect(client.queuePair, acceptors.getLast().localAddress(), parameters);
    }

    private int round() {
        int work = context.client().events().poll(this::onEvent, 8);
        work += context.server().events().poll(this::onEvent, 8);
        for (QueuePairWorkload end : ends) {
            work += random.nextBoolean() ? end.post() : 0;
        }
        for (DeviceQueues node : nodes) {
            work += random.nextInt(4) > 0 ? node.poll(random.nextInt(1, 20)) : 0;
        }
        return work;
    }

    private void onEvent(Event event) {
        require(!(event instanceof Event.DeviceFailed || event instanceof Event.CompletionQueueOverrun), "%s", event);
        if (event instanceof Event.ConnectRequested(ConnectRequest request)) {
            QueuePairWorkload server = unaccepted.remove(request.acceptor());
            if (server == null || server.hasEnded()) {
                request.reject("too late");
            } else {
                request.startAccept(server.queuePair, parameters);
            }
        }
    }

    private void disconnectSome() throws RdmaException {
        QueuePairWorkload end = ends.get(random.nextInt(ends.size()));
        if (end.isDone() && end.peer().isDone() && !end.peer().hasEnded()) {
            end.disconnect(false);
        } else if (random.nextDouble() < impatience) {
            end.disconnect(random.nextInt(3) == 0);
        } else if (unaccepted.containsValue(end)
                && end.queuePair.state() == QueuePairState.INIT
                && end.peer().hasEnded()) {
            // Any other end has to learn by itself that its peer is gone.
            end.disconnect(true);
        }
    }
}
