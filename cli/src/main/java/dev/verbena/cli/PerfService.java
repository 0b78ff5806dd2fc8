package dev.verbena.cli;

import dev.verbena.ConnectRequest;
import dev.verbena.Device;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import java.io.IOException;

/** Serves one {@code perf} test on one connection, polling without rest. */
record PerfService(Device device) implements Server.Service {
    /** A second test would spoil the figures of both. */
    static final int MAX_CLIENTS = 1;

    @Override
    public String serve(ConnectRequest request) throws IOException {
        PerfHandshake offer = PerfHandshake.decode(request.peer().privateData());
        Workload workload = offer.workload();
        // One receive beyond the credit is for a mark.
        int receives = (workload.usesCredits() ? workload.window() : 1) + 1;
        try (Link link = new Link(device, Reporter.MAX_UNREAD, receives, workload.stallLimit())) {
            Responder responder = responder(link, offer);
            link.setHandler(responder);
            request.accept(
                    link.queuePair,
                    new PerfHandshake(workload, responder.memory())
                            .parameters(device)
                            .withTimeout(Link.stallLimit()));
            try {
                while (true) {
                    turn(link, responder);
                }
            } catch (RdmaException ended) {
                responder.finish();
                if (ended.reason() != Reason.DISCONNECTED) {
                    throw ended;
                }
            }
        }
        return workload.toString();
    }

    private static void turn(Link link, Responder responder) throws IOException {
        link.poll();
        responder.respond();
    }

    private static Responder responder(Link link, PerfHandshake offer) throws IOException {
        Workload workload = offer.workload();
        if (!workload.latency()) {
            return new Target(link, workload);
        }
        return switch (workload.operation()) {
            case SEND -> new SendEcho(link, workload);
            case WRITE -> new WriteEcho(link, workload, offer.memoryOf(workload.size()));
            case READ -> new Target(link, workload);
        };
    }
}
