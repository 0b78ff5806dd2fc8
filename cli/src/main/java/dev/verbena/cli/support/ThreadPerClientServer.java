package dev.verbena.cli.support;

import dev.verbena.Acceptor;
import dev.verbena.Addresses;
import dev.verbena.ConnectRequest;
import dev.verbena.Device;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.common.Log;
import dev.verbena.common.PeerEvent;
import dev.verbena.common.Timeouts;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.function.Consumer;

/**
 * Accepts connections until the calling thread is interrupted, and serves each on its own thread, up to a limit. So the
 * {@link Service} is called from several threads at once. A client's failure is only logged.
 */
public final class ThreadPerClientServer {
    public static final String LISTENING = "listening ";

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

    /** Serves until it is stopped. If SIGHUP is the cause, it tells {@code adviser}. */
    public void run(Device device, InetSocketAddress local, Consumer<String> adviser) throws IOException {
        ExecutorService clients = Executors.newCachedThreadPool(
                Thread.ofPlatform().name("verbena-client-", 1).daemon().factory());
        try (var _ = HangupHandler.stopping(adviser);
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
        Log.Peer peer = Log.Peer.of(request);
        if (!Timeouts.await(SLOT_WAIT, clientSlots::tryAcquire)) {
            String reason = "the server is busy, and serves " + maxClients + " at a time; try again later";
            Log.event(PeerEvent.REFUSE, peer, "refused " + peer + ": " + reason);
            rejectIfPending(request, reason);
            return;
        }
        Log.event(PeerEvent.CONNECT, peer, "connected " + peer);
        clients.execute(() -> {
            try {
                Log.event(PeerEvent.DISCONNECT, peer, "served " + peer + ": " + service.serve(request));
            } catch (IOException | RuntimeException e) {
                // An interrupt means that the server is stopping, which is not the client's fault.
                if (!Thread.currentThread().isInterrupted()) {
                    String reason = ErrorMessages.describe(e);
                    Log.event(PeerEvent.DROP, peer, "dropped " + peer + ": " + reason);
                    rejectIfPending(request, reason);
                }
            } finally {
                clientSlots.release();
            }
        });
    }

    private static void rejectIfPending(ConnectRequest request, String reason) {
        if (request.isPending()) {
            request.reject(reason);
        }
    }

    private static void stop(ExecutorService clients) {
        // Clear the interrupt. Left set, it would cut short the waits of an orderly shutdown.
        Thread.interrupted();
        clients.shutdownNow();
        if (!Timeouts.awaitUninterruptibly(STOP_WAIT, clients::awaitTermination)) {
            Log.warn("some clients did not end within " + STOP_WAIT.toSeconds() + " s, and are cut off");
        }
    }

    public interface Service {
        /** Accepts a client and serves it until it leaves. Returns a few words for the log. */
        String serve(ConnectRequest request) throws IOException;
    }
}
