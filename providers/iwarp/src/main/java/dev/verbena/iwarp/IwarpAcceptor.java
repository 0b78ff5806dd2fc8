package dev.verbena.iwarp;

import dev.verbena.AcceptorOptions;
import dev.verbena.Addresses;
import dev.verbena.PlainStream;
import dev.verbena.soft.Timer;
import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.StreamListener;
import dev.verbena.spi.AcceptorDriver;
import dev.verbena.spi.ConnectRequestDriver;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A listening port, and the connections on it that are not yet accepted or rejected.
 *
 * <p>Its state is guarded by the worker's lock.
 */
final class IwarpAcceptor implements AcceptorDriver {
    private static final int BUDGET = 16;

    /** However small the backlog, this many peers may be sending their MPA Request. */
    private static final int LEAST_ARRIVING = 128;

    /** After the system refuses a descriptor, trying again at once would spin. */
    private static final Duration PAUSE = Duration.ofMillis(100);

    final @Nullable Consumer<PlainStream> plainStreams;

    private final IwarpDevice device;
    private final StreamListener listener;
    private final int backlog;
    private final int maxArriving;
    private final Consumer<ConnectRequestDriver> requests;
    private final Set<MpaResponder> arriving = new LinkedHashSet<>();
    private final Set<MpaResponder> undecided = new LinkedHashSet<>();
    private final Timer resume;
    private boolean failing;

    IwarpAcceptor(
            IwarpDevice device,
            InetSocketAddress local,
            AcceptorOptions options,
            Consumer<ConnectRequestDriver> requests)
            throws IOException {
        this.device = device;
        backlog = options.backlog();
        plainStreams = options.plainStreams().orElse(null);
        this.requests = requests;
        maxArriving = Math.max(backlog, LEAST_ARRIVING);
        listener = device.network().listen(local, maxArriving);
        resume = device.firstWorker().newTimer(() -> listener.setHandler(this::onAcceptable));
        listener.setHandler(this::onAcceptable);
        device.portMapperServer.add(localAddress());
    }

    private void onAcceptable() {
        device.portMapperServer.onConnection();
        try {
            ByteStream stream;
            for (int i = 0; i < BUDGET && (stream = listener.accept()) != null; i++) {
                failing = false;
                // Drop the slowest handshake, so that peers who send slowly cannot shut out the others.
                if (arriving.size() == maxArriving) {
                    arriving.iterator().next().drop("too many peers were connecting");
                }
                MpaResponder responder = new MpaResponder(device, this, stream);
                arriving.add(responder);
                responder.start();
            }
        } catch (IOException e) {
            if (!failing) {
                failing = true;
                // Log the failure, since the clients get no error.
                String action = "accept on " + Addresses.format(localAddress());
                System.getLogger("dev.verbena")
                        .log(
                                System.Logger.Level.WARNING,
                                IwarpDevice.outOfResources(action, e).getMessage());
            }
            listener.setHandler(null);
            resume.start(PAUSE);
        }
    }

    /** Passes a whole request to the application, if there is room. */
    void offer(MpaResponder responder) {
        arriving.remove(responder);
        if (undecided.size() == backlog) {
            responder.refuse("the listener's backlog is full");
        } else {
            undecided.add(responder);
            requests.accept(responder);
        }
    }

    void forget(MpaResponder responder) {
        arriving.remove(responder);
        undecided.remove(responder);
    }

    @Override
    public InetSocketAddress localAddress() {
        return listener.localAddress();
    }

    @Override
    public void close() {
        device.firstWorker().locked(() -> {
            resume.cancel();
            device.portMapperServer.remove(localAddress());
            listener.close();
            List.copyOf(arriving).forEach(responder -> responder.drop("the listener was closed"));
            List.copyOf(undecided).forEach(responder -> responder.refuse("the listener was closed"));
        });
    }
}
