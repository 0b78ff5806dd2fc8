package dev.verbena.nfs.rpc;

import dev.verbena.common.Patience;
import java.io.IOException;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/** A client's calls that have no reply yet: those that wait to be sent, and those that are sent. Thread-safe. */
public final class PendingRequests {
    /** How many calls are on one connection at once. */
    public static final int IN_FLIGHT = 16;

    private final Patience patience;
    private final LongSupplier clock;
    private final ArrayDeque<RpcRequest> waiting = new ArrayDeque<>();
    private final Map<Integer, RpcRequest> sent = new LinkedHashMap<>();

    /** Both count from the last reply, or from the first call after a lull. The first starts anew with each connection. */
    private long quietSince;

    private long unansweredSince;
    private @Nullable IOException closed;

    PendingRequests(Patience patience, LongSupplier clock) {
        this.patience = patience;
        this.clock = clock;
    }

    synchronized void add(RpcRequest request) {
        if (closed != null) {
            request.reply.completeExceptionally(closed);
            return;
        }
        if (isEmpty()) {
            noteAnswer();
        }
        waiting.add(request);
        notifyAll();
    }

    /** Returns the next call to send, if there is one and fewer than {@code credits} are out. */
    public synchronized @Nullable RpcRequest next(int credits) {
        RpcRequest request = sent.size() < credits ? waiting.poll() : null;
        if (request != null) {
            request.inDoubt = true;
            sent.put(request.xid, request);
        }
        return request;
    }

    /** Takes a call that was answered. Returns null if none was sent with this ID. */
    public synchronized @Nullable RpcRequest answered(int xid) {
        RpcRequest request = sent.remove(xid);
        if (request != null) {
            request.inDoubt = false;
            noteAnswer();
        }
        return request;
    }

    /** Takes a call back if it has never been sent. Returns whether it did. */
    synchronized boolean withdraw(RpcRequest request) {
        return !request.inDoubt && waiting.remove(request);
    }

    public synchronized boolean hasUnanswered() {
        return !sent.isEmpty();
    }

    private void noteAnswer() {
        quietSince = clock.getAsLong();
        unansweredSince = quietSince;
    }

    /** Throws if the connection should be given up for its silence. */
    public synchronized void requireAnswers() throws SocketTimeoutException {
        Duration quiet = Duration.ofNanos(clock.getAsLong() - quietSince);
        if (!isEmpty() && patience.endsConnection(quiet, unansweredFor())) {
            throw new SocketTimeoutException("no reply on this connection for " + quiet.toMillis() + " ms");
        }
    }

    synchronized void onConnected() {
        quietSince = clock.getAsLong();
    }

    /** Puts the sent calls back, in their order. Returns how many there were. */
    synchronized int onDisconnected() {
        int count = sent.size();
        List.copyOf(sent.values()).reversed().forEach(waiting::addFirst);
        sent.clear();
        return count;
    }

    synchronized Duration unansweredFor() {
        return isEmpty() ? Duration.ZERO : Duration.ofNanos(clock.getAsLong() - unansweredSince);
    }

    /** Returns whether it is time for the calls to fail. */
    synchronized boolean isOverdue() {
        return unansweredFor().compareTo(patience.failAfter()) > 0;
    }

    synchronized void awaitAny() throws InterruptedException {
        while (isEmpty()) {
            wait();
        }
    }

    private boolean isEmpty() {
        return waiting.isEmpty() && sent.isEmpty();
    }

    /** Fails the calls that wait. There is no connection, so their buffers are free. */
    void fail(IOException cause, boolean forGood) {
        List<RpcRequest> failed;
        synchronized (this) {
            closed = forGood ? cause : null;
            failed = List.copyOf(waiting);
            waiting.clear();
        }
        failed.forEach(request -> request.reply.completeExceptionally(cause));
    }
}
