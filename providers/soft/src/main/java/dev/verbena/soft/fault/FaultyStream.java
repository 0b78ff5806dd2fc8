package dev.verbena.soft.fault;

import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.IoVector;
import dev.verbena.soft.net.Network;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.SocketException;
import java.nio.channels.ByteChannel;
import java.nio.channels.ClosedChannelException;
import org.jspecify.annotations.Nullable;

/** A stream whose output waits in {@link Segments} until it is due. As a socket does, it outlives its close to send the rest. */
final class FaultyStream implements ByteStream, ByteStream.Handler {
    private static final long ORPHAN_NANOS = 60_000_000_000L;

    private final ByteStream inner;

    private final long openedAt;
    private final Segments held;
    private FaultyNetwork network;

    private @Nullable Handler handler;

    /** A fault that has ended the stream. */
    private @Nullable IOException broken;

    /** What the inner stream said to a write that the device had long seen succeed. */
    private @Nullable IOException writeFailure;

    private boolean watchesWritable;
    private boolean innerFull;
    private boolean outputEnded;
    private boolean resetting;
    boolean closed;
    private long closedAt;
    private boolean released;

    FaultyStream(FaultyNetwork network, ByteStream inner, long number, boolean connecting) {
        this.network = network;
        this.inner = inner;

        openedAt = network.now();
        watchesWritable = connecting;
        held = new Segments(network.plan(), number);
    }

    @Override
    public void setHandler(Handler next) {
        handler = next;
        inner.setHandler(this);
    }

    @Override
    public void watchWritable(boolean watch) {
        watchesWritable = watch;
        updateWatch();
    }

    private void updateWatch() {
        if (!released) {
            inner.watchWritable(innerFull || (watchesWritable && !closed && held.hasRoom()));
        }
    }

    @Override
    public void onWritable() {
        if (innerFull) {
            innerFull = false;
            advance();
            updateWatch();
        }
        if (!closed && handler != null && held.hasRoom()) {
            handler.onWritable();
        }
    }

    @Override
    public void onReadable() {
        if (closed) {
            // Nobody will read, and the network would report this again and again.
            hurry();
        } else if (handler != null) {
            handler.onReadable();
        }
    }

    @Override
    public boolean finishConnect() throws IOException {
        requireWhole();
        return inner.finishConnect();
    }

    @Override
    public int read(IoVector into) throws IOException {
        requireWhole();
        int count = network.isCut() ? 0 : inner.read(into);
        if (count > 0) {
            countCall();
        } else if (count < 0 && writeFailure != null) {
            throw writeFailure;
        }
        return count;
    }

    @Override
    public int write(IoVector from) throws IOException {
        requireWritable();
        if (from.length() == 0 || !held.hasRoom()) {
            return 0;
        }
        countCall();
        if (isUndisturbed()) {
            return inner.write(from);
        }
        int taken = held.add(from, network.plan(), network.now());
        advance();
        updateWatch();
        return taken;
    }

    @Override
    public int segmentBytes() {
        return released ? 0 : inner.segmentBytes();
    }

    @Override
    public void alignWrites(boolean align) {
        inner.alignWrites(align);
    }

    @Override
    public int unacknowledgedBytes() {
        return released ? 0 : held.bytes + inner.unacknowledgedBytes();
    }

    @Override
    public ByteChannel detach() throws IOException {
        requireWhole();
        ByteChannel detached = inner.detach();
        released = true;
        closed = true;
        network.review(this);
        return detached;
    }

    @Override
    public void leave() {
        network.forget(this);
        if (!released) {
            inner.leave();
        }
    }

    @Override
    public void join(Network target) throws IOException {
        network = target.unwrap(FaultyNetwork.class);
        network.adopt(this);
        if (!released) {
            inner.join(target);
        }
    }

    @Override
    public void shutdownOutput() throws IOException {
        requireWritable();
        outputEnded = true;
        if (isUndisturbed()) {
            inner.shutdownOutput();
        } else {
            held.addFin(network.plan(), network.now());
            advance();
        }
    }

    private boolean isUndisturbed() {
        return held.isEmpty() && !network.plan().faults.touchesPackets() && !network.isCut();
    }

    private void countCall() throws IOException {
        try {
            network.plan().countCall();
        } catch (SocketException e) {
            breakOff(e);
            advance();
            throw e;
        }
    }

    private void requireWhole() throws IOException {
        if (closed) {
            throw new ClosedChannelException();
        }
        if (broken != null) {
            throw broken;
        }
    }

    private void requireWritable() throws IOException {
        requireWhole();
        if (writeFailure != null) {
            throw writeFailure;
        }
        if (outputEnded) {
            throw new SocketException("Broken pipe");
        }
    }

    private void breakOff(IOException cause) {
        broken = cause;
        resetting = true;
        dropHeld();
    }

    private void dropHeld() {
        held.clear();
        innerFull = false;
    }

    /** Does what has fallen due, and tells the device of a fault. Returns whether it told. For a dispatch only. */
    boolean serve() {
        advance();
        Handler told = handler;
        if (broken == null || closed || told == null) {
            return false;
        }
        told.onWritable();
        if (!closed && handler != null) {
            handler.onReadable();
        }
        return true;
    }

    void timeOutIfCutTooLong() {
        if (broken == null && !closed && network.plan().hasTimedOut(openedAt, network.now())) {
            breakOff(new SocketException("Connection timed out (the fault partition)"));
            advance();
        }
    }

    private void advance() {
        long now = network.now();
        if (!network.isCut()) {
            if (!held.isEmpty()) {
                send(now);
                updateWatch();
            }
            if (resetting || (closed && held.isEmpty())) {
                release(resetting);
            }
        }
        if (closed && now - closedAt >= ORPHAN_NANOS) {
            release(true);
        }
        network.review(this);
    }

    private void send(long dueBy) {
        try {
            for (Segments.Kind kind; !innerFull && (kind = held.due(dueBy)) != null; ) {
                switch (kind) {
                    case DATA -> {
                        IoVector out = network.vector();
                        held.stage(out, dueBy);
                        int written = inner.write(out);
                        held.remove(written);
                        innerFull = written < out.length();
                    }
                    case FIN -> {
                        held.removeFin();
                        inner.shutdownOutput();
                    }
                    case RESET -> breakOff(new SocketException("Connection reset (the fault reset)"));
                    case TIMEOUT -> breakOff(new SocketException("Connection timed out (the fault loss)"));
                }
            }
        } catch (IOException e) {
            // The input stays readable, because it may say why.
            writeFailure = e;
            dropHeld();
        }
    }

    /** Closes now, and sends what is held without waiting. A stream that is cut short must not look as if it had ended. */
    void hurry() {
        if (!released && !network.isCut()) {
            innerFull = false;
            send(network.now() + Faults.NEVER);
        }
        release(resetting || !held.isEmpty());
        network.review(this);
    }

    private void release(boolean reset) {
        if (!released) {
            released = true;
            dropHeld();
            inner.close(reset);
        }
    }

    /** Returns whether {@link #serve} will have something to do. */
    boolean isBusy() {
        return closed ? !released : broken != null || !held.isEmpty();
    }

    long nanosToNext(long now, boolean cut) {
        if (broken != null && !closed) {
            return 0;
        }
        long next = cut || innerFull ? Faults.NEVER : held.isEmpty() ? 0 : held.nanosToNext(now);
        return closed ? Math.min(next, Math.max(0, closedAt + ORPHAN_NANOS - now)) : next;
    }

    @Override
    public InetSocketAddress localAddress() {
        return inner.localAddress();
    }

    @Override
    public InetSocketAddress remoteAddress() {
        return inner.remoteAddress();
    }

    @Override
    public void close(boolean reset) {
        if (!closed) {
            closed = true;
            closedAt = network.now();
            if (reset) {
                resetting = true;
                dropHeld();
            }
            advance();
        }
    }
}
