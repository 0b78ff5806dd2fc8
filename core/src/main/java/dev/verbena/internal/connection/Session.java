package dev.verbena.internal.connection;

import dev.verbena.Access;
import dev.verbena.Connection;
import dev.verbena.Device;
import dev.verbena.Failure;
import dev.verbena.Grant;
import dev.verbena.GuardReport;
import dev.verbena.PeerInfo;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.Verbena;
import dev.verbena.internal.Log;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The life of an established {@link Connection}: runs the program's calls under the monitor, words their failures, and closes the connection
 * with its regions. Thread-safe.
 */
public final class Session {
    private static final int FIRST_SWEEP = 16;
    private static final Set<GuardReport.Check> LEAK_CHECK = Set.of(GuardReport.Check.LEAK);

    public final Endpoint endpoint;
    public final PeerInfo peer;

    private final OrderlyClose shutdown;
    private final Device device;

    // Guarded by the endpoint's monitor.
    private final List<Region> regions = new ArrayList<>(0);
    private int sweepAt = FIRST_SWEEP;
    private boolean closing;

    /** Whether the program has been told of the failure, or has asked for it. */
    private boolean failureKnown;

    Session(Endpoint endpoint, PeerInfo connected) throws RdmaException {
        this.endpoint = endpoint;
        this.shutdown = new OrderlyClose(endpoint);
        this.device = endpoint.device;
        if (endpoint.settings.raw) {
            peer = connected;
            return;
        }
        ConnectionPrivateData greeting = ConnectionPrivateData.decode(connected.privateData());
        if (greeting == null) {
            throw new RdmaException(
                    Reason.PROTOCOL_ERROR,
                    ConnectionPrivateData.whyRefused(
                            connected.privateData(),
                            connected
                                    + " does not speak Verbena's flow control; connect with ConnectionOptions.raw()"));
        }
        endpoint.sender.onPrivateData(greeting);
        endpoint.readFence.onPrivateData(greeting);
        peer = greeting.strip(connected);
        // Leaving the monitor arms the completion queue.
        endpoint.monitor.enter();
        endpoint.monitor.exit();
    }

    /** Makes closing this the duty of whoever is calling. The queue pair stands for it before the guard. */
    public Session leaveToCaller() {
        device.guard().setLeakName(endpoint.queuePair, toString());
        endpoint.connections.open.add(this);
        return this;
    }

    public void flush() throws RdmaException {
        run("flush to", () -> {
            endpoint.requireNotAborted();
            shutdown.flush();
        });
    }

    public Region allocate(long length) throws RdmaException {
        Region region;
        try {
            // It closes with the connection, so only that can leak.
            region = device.guard()
                    .exempt(LEAK_CHECK, () -> endpoint.queuePair.domain().allocate(length));
        } catch (IllegalStateException e) {
            if (endpoint.isAborted() && !device.isClosed()) {
                throw new RdmaException("allocate for " + peer, Endpoint.CLOSED);
            }
            throw e;
        }
        endpoint.monitor.enter();
        try {
            if (endpoint.isAborted()) {
                endpoint.closeAll(region);
                throw new RdmaException("allocate for " + peer, endpoint.failure());
            }
            if (regions.size() >= sweepAt) {
                regions.removeIf(Region::isClosed);
                sweepAt = Math.max(FIRST_SWEEP, 2 * regions.size());
            }
            regions.add(region);
            return region;
        } finally {
            endpoint.monitor.exit();
        }
    }

    public Grant share(Region region, long offset, long length, Access... access) throws RdmaException {
        try {
            return endpoint.queuePair.shareExclusively(region, offset, length, access);
        } catch (IllegalStateException e) {
            if (endpoint.isAborted()) {
                throw new RdmaException("share with " + peer, Endpoint.CLOSED);
            }
            throw e;
        }
    }

    public void close() {
        checkMayClose();
        endpoint.monitor.enter();
        try {
            if (closing) {
                awaitOtherClose();
            } else {
                closing = true;
                closeInOrder();
            }
        } finally {
            endpoint.monitor.exit();
        }
    }

    private void checkMayClose() {
        device.guard().checkMayBlock("close() of " + this, "call closeLater() instead");
    }

    private void closeInOrder() {
        try {
            shutdown.close();
        } catch (RdmaException | IllegalStateException e) {
            RdmaException failure = asFailureOf("deliver the last messages to", e);
            if (mayLoseMessages()) {
                throw new UncheckedIOException(failure.getMessage(), failure);
            }
        } finally {
            release();
        }
    }

    private void awaitOtherClose() {
        try {
            endpoint.monitor.await(endpoint::isAborted, device.deadlineAfter(Verbena.FOREVER));
        } catch (RdmaException closedOrInterrupted) {
            // The first caller finishes it.
        }
    }

    private boolean mayLoseMessages() {
        return !failureKnown
                && (!endpoint.sender.haveArrived(endpoint.sender.fragmentsSent) || endpoint.transfers.hasUnconfirmed());
    }

    /** Returns whether messages may yet be lost without the program knowing. */
    boolean owesMessages() {
        endpoint.monitor.enter();
        try {
            return mayLoseMessages();
        } finally {
            endpoint.monitor.exit();
        }
    }

    public void closeLater() {
        device.guard().setLeakName(endpoint.queuePair, null);
        device.startThread("verbena-close", () -> {
            try {
                close();
            } catch (UncheckedIOException e) {
                Log.warn(String.valueOf(e.getMessage()));
            }
        });
    }

    public void abort() {
        checkMayClose();
        endpoint.monitor.enter();
        try {
            failureKnown = true;
            endpoint.abort(Endpoint.CLOSED);
            release();
        } finally {
            endpoint.monitor.exit();
        }
    }

    /** Ends it without a close fragment. Its regions stay, since a handler may be using them. */
    public void cutOff(Failure cause) {
        endpoint.monitor.enter();
        try {
            endpoint.cutOff(cause);
        } finally {
            endpoint.monitor.exit();
        }
    }

    private void release() {
        endpoint.close();
        regions.forEach(this::closeUnlessBusy);
        regions.clear();
        endpoint.connections.open.remove(this);
    }

    private void closeUnlessBusy(Region region) {
        try {
            endpoint.closeAll(region);
        } catch (IllegalStateException e) {
            Log.warn("a region outlives its connection, because another connection is using it", e);
        }
    }

    public void run(String operation, Action action) throws RdmaException {
        call(operation, () -> {
            action.run();
            return 0;
        });
    }

    /** Runs a call of the program's under the monitor. */
    public <T extends @Nullable Object> T get(String operation, Query<T> query) throws RdmaException {
        enterCall();
        try {
            return query.run();
        } catch (RdmaException | IllegalStateException e) {
            throw report(asFailureOf(operation, e));
        } finally {
            endpoint.monitor.exit();
        }
    }

    /** As {@link #get}, for a {@code long}, which that would box. */
    public long call(String operation, Call call) throws RdmaException {
        enterCall();
        try {
            return call.run();
        } catch (RdmaException | IllegalStateException e) {
            throw report(asFailureOf(operation, e));
        } finally {
            endpoint.monitor.exit();
        }
    }

    private void enterCall() {
        device.guard()
                .checkMayBlock(
                        "a call on a Connection", "return from the callback first, or make the call on another thread");
        endpoint.monitor.enter();
    }

    /** Notes whether an exception that the program is about to get tells it that the connection has failed. */
    private RdmaException report(RdmaException e) {
        failureKnown |= !closing && endpoint.hasEnded() && (endpoint.isAborted() || isEndOf(e));
        return e;
    }

    /** Tells the end of the connection from a failure of the call alone, such as a buffer that is too short. */
    private boolean isEndOf(RdmaException e) {
        return e.failure().equals(endpoint.failure());
    }

    /** Has a failure name the operation and the peer. An {@link IllegalStateException} is thrown as it is, unless the device is closed. */
    private RdmaException asFailureOf(String operation, Exception thrown) {
        if (thrown instanceof IllegalStateException misuse && !device.isClosed()) {
            throw misuse;
        }
        return new RdmaException(
                operation + ' ' + peer,
                thrown instanceof RdmaException e ? e.failure() : new Failure(Reason.CLOSED, device + " is closed"));
    }

    @Override
    public String toString() {
        return "connection to " + peer;
    }

    public interface Action {
        void run() throws RdmaException;
    }

    public interface Query<T extends @Nullable Object> {
        T run() throws RdmaException;
    }

    public interface Call {
        long run() throws RdmaException;
    }
}
