package dev.verbena.cli.perf;

import dev.verbena.ConnectRequest;
import dev.verbena.Device;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.cli.support.RdmaEndpoint;
import dev.verbena.cli.support.ThreadPerClientServer;
import java.io.IOException;

/** Serves one {@code perf} test on one connection, by busy polling. */
record PerfService(Device device) implements ThreadPerClientServer.Service {
    /** A second test would spoil the figures of both. */
    static final int MAX_CLIENTS = 1;

    @Override
    public String serve(ConnectRequest request) throws IOException {
        PerfHandshake offer = PerfHandshake.decode(request.peer().privateData());
        Workload workload = offer.workload();
        // One receive beyond the credit is for a mark.
        int receives = (workload.usesCredits() ? workload.window() : 1) + 1;
        try (RdmaEndpoint endpoint =
                new RdmaEndpoint(device, CreditReporter.MAX_UNREAD, receives, workload.stallLimit())) {
            PerfResponder responder = responder(endpoint, offer);
            endpoint.setReceiver(responder);
            PerfHandshake answer = new PerfHandshake(workload, responder.memory);
            request.accept(endpoint.queuePair, answer.parameters(device).withTimeout(RdmaEndpoint.stallLimit()));
            try {
                while (true) {
                    turn(endpoint, responder);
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

    private static void turn(RdmaEndpoint endpoint, PerfResponder responder) throws IOException {
        endpoint.poll();
        responder.respond();
    }

    private static PerfResponder responder(RdmaEndpoint endpoint, PerfHandshake offer) throws IOException {
        Workload workload = offer.workload();
        if (!workload.latency() || workload.operation() == PerfOperation.READ) {
            return new BandwidthResponder(endpoint, workload);
        }
        return workload.operation() == PerfOperation.SEND
                ? new PerfResponder.SendEcho(endpoint, workload)
                : new PerfResponder.WriteEcho(endpoint, workload, offer.memoryOf(workload.size()));
    }
}
