package dev.verbena.sdp.stream;

import dev.verbena.ConnectRequest;
import dev.verbena.Event;
import dev.verbena.LimitExceededException;
import dev.verbena.Task;
import dev.verbena.common.Log;
import java.io.IOException;
import java.net.ProtocolException;
import java.util.ArrayDeque;
import java.util.Iterator;

/** Takes a {@link SdpListener}'s requests through their handshakes. It belongs to the listener's worker, and the connections to any. */
final class Backlog {
    /**
     * How long a handshake keeps later ones from being accepted. A peer that connects twice in a row expects to be accepted in that order,
     * but the two handshakes can end on different workers.
     */
    private static final long ORDER_NANOS = 200_000_000;

    private static final int FIRST_SWEEP = 16;

    private final SdpStack stack;
    private final SdpListener listener;
    private final int length;
    private final Task task;
    private final ArrayDeque<Admitted> handshakes = new ArrayDeque<>();

    /** Requests beyond the length wait, as a SYN would, until the device gives them up. */
    private final ArrayDeque<ConnectRequest> waiting = new ArrayDeque<>();

    private int sweepAt = FIRST_SWEEP;

    Backlog(SdpStack stack, SdpListener listener, int length) {
        this.stack = stack;
        this.listener = listener;
        this.length = length;
        task = listener.worker().newTask(this::serve);
    }

    void onEvent(Event event) {
        if (!(event instanceof Event.ConnectRequested(ConnectRequest request))) {
            return;
        }
        if (!stack.filter.test(request)) {
            refuse(request, "the listener does not admit this peer");
            return;
        }
        if (waiting.size() >= sweepAt) {
            waiting.removeIf(one -> !one.isPending());
            sweepAt = Math.max(FIRST_SWEEP, 2 * waiting.size());
        }
        waiting.add(request);
        task.schedule();
    }

    /** Says, from any thread, that a connection has been accepted. */
    void onRoom() {
        task.schedule();
    }

    private void serve() {
        for (Iterator<Admitted> each = handshakes.iterator(); each.hasNext(); ) {
            Admitted one = each.next();
            if (!one.stream.isConnecting()) {
                each.remove();
                listener.enqueue(one.stream, false);
            } else if (one.keepsOrderUntil - stack.device.nanoTime() > 0) {
                task.scheduleAt(one.keepsOrderUntil);
                break;
            }
        }
        while (!waiting.isEmpty() && handshakes.size() + listener.queued() < length) {
            admit(waiting.removeFirst());
        }
    }

    private void admit(ConnectRequest request) {
        try {
            if (request.isPending()) {
                SdpStream stream = stack.open(new Handshake(stack.device, request), task::schedule);
                handshakes.add(new Admitted(stream, stack.device.nanoTime() + ORDER_NANOS));
            }
        } catch (IOException | LimitExceededException | IllegalStateException e) {
            Log.info("refused " + request.peer() + ": " + e.getMessage());
            refuse(
                    request,
                    e instanceof ProtocolException
                            ? String.valueOf(e.getMessage())
                            : "the listener is out of resources");
        }
    }

    private void refuse(ConnectRequest request, String reason) {
        stack.counters.increment("connections_refused");
        request.reject(reason);
    }

    private record Admitted(SdpStream stream, long keepsOrderUntil) {}
}
