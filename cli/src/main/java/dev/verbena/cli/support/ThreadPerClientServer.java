package dev.verbena.cli.support;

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

/**
 * Accepts connections until the calling thread is interrupted, and serves each on its own thread, up to a limit. So the
 * {@link Service} is called from several threads at once. A client's failure is only logged.
 */
public final class ThreadPerClientServer {
    public static final String LISTENING = "listening ";
    public static final String SERVED = "served ";

    /** A client that comes straight back may find its last connection still closing. */
    private static final Duration SLOT_WAIT = Duration.ofSeconds(2);

    private static final Duration STOP_WAIT = Duration.ofSeconds(5);

    private final Output output;
    private final int maxClients;
    private final Service service;
    private final Semaphore clientSlots;

    public ThreadPerClientServer(Output output, int maxClients, Service service) {
        this.output = output;
        this.maxClients = maxClients;
        this.service = service;
        this.clientSlots = new Semaphore(maxClients);
    }

    public void run(Device device, InetSocketAddress local) throws IOException {
        ExecutorService clients = Executors.newCachedThreadPool(
                Thread.ofPlatform().name("verbena-client-", 1).daemon().factory());
        try (var _ = HangupHandler.stopping(output);
                Acceptor acceptor = device.connectionManager().listen(local)) {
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
        if (!Timeouts.await(SLOT_WAIT, clientSlots::tryAcquire)) {
            drop(request, "the server is busy, and serves " + maxClients + " at a time; try again later");
            return;
        }
        clients.execute(() -> {
            try {
                output.log(SERVED + request.peer() + ": " + service.serve(request));
            } catch (IOException | RuntimeException e) {
                drop(request, ErrorMessages.describe(e));
            } finally {
                clientSlots.release();
            }
        });
    }

    /** Logs why a client is not served, and tells it too if it still waits for an answer. */
    private void drop(ConnectRequest request, String reason) {
        if (Thread.currentThread().isInterrupted()) {
            return;
        }
        output.error("dropped " + request.peer() + ": " + reason);
        if (request.isPending()) {
            request.reject(reason);
        }
    }

    private void stop(ExecutorService clients) {
        // Clear the interrupt. Left set, it would cut short the waits of an orderly shutdown.
        Thread.interrupted();
        clients.shutdownNow();
        if (!Timeouts.awaitUninterruptibly(STOP_WAIT, clients::awaitTermination)) {
            output.error("some clients did not end within " + STOP_WAIT.toSeconds() + " s, and are cut off");
        }
    }

    public interface Service {
        /** Accepts a client and serves it until it leaves. Returns a few words for the log. */
        String serve(ConnectRequest request) throws IOException;
    }
}
