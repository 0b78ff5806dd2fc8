package dev.verbena.cli;

import dev.verbena.Acceptor;
import dev.verbena.Addresses;
import dev.verbena.ConnectRequest;
import dev.verbena.Device;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.common.Timeouts;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;

/** Gives each client a thread, up to a limit, until its own thread is interrupted. A client's failure is only logged. */
final class Server {
    static final String LISTENING = "listening ";
    static final String SERVED = "served ";

    /** A client that comes straight back may find its last connection still closing. */
    private static final Duration ROOM_WAIT = Duration.ofSeconds(2);

    private static final Duration STOP_WAIT = Duration.ofSeconds(5);

    private final Device device;
    private final Output output;
    private final int maxClients;
    private final Service service;
    private final Semaphore room;

    Server(Device device, Output output, int maxClients, Service service) {
        this.device = device;
        this.output = output;
        this.maxClients = maxClients;
        this.service = service;
        this.room = new Semaphore(maxClients);
    }

    void run(InetSocketAddress local) throws IOException {
        ExecutorService clients = Executors.newCachedThreadPool(
                Thread.ofPlatform().name("verbena-client-", 1).daemon().factory());
        try (Acceptor acceptor = device.connectionManager().listen(local)) {
            output.log(LISTENING + Addresses.format(acceptor.localAddress()));
            while (true) {
                admit(acceptor.next(Duration.ofNanos(Long.MAX_VALUE)), clients);
            }
        } catch (InterruptedException e) {
            // This is how a server ends.
        } catch (RdmaException e) {
            if (e.reason() != Reason.INTERRUPTED) {
                throw e;
            }
        } finally {
            stop(clients);
        }
    }

    private void admit(ConnectRequest request, ExecutorService clients) throws InterruptedException {
        if (!Timeouts.await(ROOM_WAIT, room::tryAcquire)) {
            turnAway(request, "the server is busy, and serves " + maxClients + " at a time; try again later");
            return;
        }
        clients.execute(() -> {
            try {
                output.log(SERVED + request.peer() + ": " + service.serve(request));
            } catch (IOException | RuntimeException e) {
                turnAway(request, Main.describe(e));
            } finally {
                room.release();
            }
        });
    }

    /** Logs why a client is not served, and tells it too if it still waits for an answer. */
    private void turnAway(ConnectRequest request, String reason) {
        if (Thread.currentThread().isInterrupted()) {
            return;
        }
        output.error("dropped " + request.peer() + ": " + reason);
        if (request.isPending()) {
            request.reject(reason);
        }
    }

    private void stop(ExecutorService clients) {
        // The request to stop is being met. Left set, it would cut short the waits of an orderly end.
        Thread.interrupted();
        clients.shutdownNow();
        try {
            if (!Timeouts.await(STOP_WAIT, clients::awaitTermination)) {
                output.error("some clients did not end within " + STOP_WAIT.toSeconds() + " s, and are cut off");
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    interface Service {
        /** Accepts a client and serves it until it leaves. Returns a few words for the log. */
        String serve(ConnectRequest request) throws IOException;
    }
}
