package dev.verbena.system.schedule;

import static dev.verbena.system.schedule.ScheduleCounters.require;
import static java.util.Objects.requireNonNull;
import static java.util.concurrent.TimeUnit.SECONDS;

import dev.verbena.Access;
import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.LimitExceededException;
import dev.verbena.Listener;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.RemoteRegion;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;

/** A {@link Connection} with two blocking threads at each end: one sends, writes and reads, and the other receives. */
final class ConnectionWorkload {
    private static final int LARGEST = 20_000;

    /** The client may fail to connect. */
    private static final Duration ACCEPT_LIMIT = Duration.ofMinutes(1);

    private final ScheduleContext context;
    private final Side client;
    private final Side server;

    ConnectionWorkload(ScheduleContext context) {
        this.context = context;
        client = new Side(context.random().split());
        server = new Side(context.random().split());
    }

    void run() throws InterruptedException, ExecutionException {
        Listener listener;
        try {
            listener = context.server().listen(new InetSocketAddress(context.serverAddress(), 0), server.options);
        } catch (RdmaException e) {
            require(!context.mild(), "listening failed for no good reason: %s", e);
            context.counters().count("failed listens");
            return;
        }
        try (listener) {
            InetSocketAddress address = listener.localAddress();
            Future<?> serving =
                    context.world().start("server", () -> server.run(() -> listener.accept(ACCEPT_LIMIT), client));
            await(context.world()
                    .start(
                            "client",
                            () -> client.run(() -> context.client().connect(address, client.options), server)));
            await(serving);
        }
        client.requireAccountedFor(server);
        server.requireAccountedFor(client);
    }

    private static void await(Future<?> task) throws InterruptedException, ExecutionException {
        try {
            task.get(FaultSchedule.PATIENCE.toSeconds(), SECONDS);
        } catch (TimeoutException e) {
            throw new AssertionError("the work hangs", e);
        }
    }

    private static MemorySegment noise(SplittableRandom random, int length) {
        byte[] bytes = new byte[length];
        random.nextBytes(bytes);
        return MemorySegment.ofArray(bytes);
    }

    private final class Side {
        final ConnectionOptions options;

        private final SplittableRandom random;
        private final List<MemorySegment> messages = new ArrayList<>();

        /** Whether it closes as soon as it has sent, and does not wait for the peer's messages. */
        private final boolean hasty;

        private @Nullable RemoteRegion granted;
        private @Nullable Exception failure;
        private int sent;
        private int received;
        private boolean sawOrderlyEnd;

        Side(SplittableRandom random) {
            this.random = random;
            int receiveSize = 1 << random.nextInt(6, 14);
            options = ConnectionOptions.defaults().withReceives(random.nextInt(1, 9), receiveSize);
            hasty = random.nextInt(5) == 0;
            int largest = 1 << random.nextInt(4, 13);
            for (int count = random.nextInt(1, 16); count > 0; count--) {
                messages.add(noise(random, random.nextInt(largest)));
            }
        }

        Side run(Callable<Connection> connect, Side peer) throws Exception {
            Future<?> receiving = null;
            try (Connection connection = connect.call()) {
                Region open = connection.allocate(LARGEST);
                granted = connection
                        .share(open, Access.REMOTE_READ, Access.REMOTE_WRITE)
                        .remote();
                receiving = context.world().start("receiver", () -> receive(connection, peer));
                send(connection, peer);
                if (!hasty) {
                    await(receiving);
                }
            } catch (RdmaException e) {
                onFailure(e);
            } catch (UncheckedIOException undelivered) {
                onFailure((RdmaException) requireNonNull(undelivered.getCause()));
            } catch (LimitExceededException e) {
                // Corruption during the handshake has left no Read depth.
                failure = e;
            }
            if (receiving != null) {
                await(receiving);
            }
            return this;
        }

        private void send(Connection connection, Side peer) throws RdmaException {
            Region local = connection.allocate(2 * LARGEST);
            for (MemorySegment message : messages) {
                context.world().runFor(Duration.ofMillis(random.nextInt(3) == 0 ? random.nextInt(200) : 0));
                RemoteRegion remote = peer.granted;
                if (remote != null && connection.isConnected() && random.nextInt(4) == 0) {
                    writeAndReadBack(connection, local, remote);
                }
                connection.send(message);
                sent++;
            }
        }

        private void writeAndReadBack(Connection connection, Region local, RemoteRegion remote) throws RdmaException {
            MemorySegment data = noise(random, random.nextInt(LARGEST));
            local.segment().copyFrom(data);
            connection.write(local, 0, remote, 0, data.byteSize());
            connection.read(remote, 0, local, LARGEST, data.byteSize());
            require(
                    local.segment().asSlice(LARGEST, data.byteSize()).mismatch(data) < 0,
                    "bytes that were written and read back are damaged");
            context.counters().count("Connection transfers done");
        }

        private Side receive(Connection connection, Side peer) {
            MemorySegment buffer = MemorySegment.ofArray(new byte[LARGEST]);
            try {
                for (MemorySegment expected : peer.messages) {
                    long length = connection.receive(buffer);
                    if (length < 0) {
                        sawOrderlyEnd = true;
                        break;
                    }
                    require(
                            buffer.asSlice(0, length).mismatch(expected) < 0,
                            "message %d is damaged, or another came in its place",
                            received);
                    received++;
                    context.counters().count("Connection messages done");
                }
            } catch (RdmaException e) {
                onFailure(e);
            }
            return this;
        }

        private void onFailure(RdmaException e) {
            context.counters().countEnd(e.failure());
            failure = failure == null ? e : failure;
        }

        void requireAccountedFor(Side peer) {
            require(
                    !sawOrderlyEnd || received >= peer.sent,
                    "message %d was sent and never arrived, yet the connection ended in order",
                    received);
            require(
                    !context.mild() || hasty || peer.hasty || (failure == null && received == peer.messages.size()),
                    "work failed for no good reason: %s",
                    String.valueOf(failure));
        }
    }
}
