package dev.verbena.soft.capture;

import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.IoVector;
import dev.verbena.soft.net.Network;
import java.io.IOException;
import java.net.ConnectException;
import java.net.InetSocketAddress;
import java.nio.channels.ByteChannel;
import java.util.function.Consumer;

/** Passes every call on to a stream, and records what came of it as the packets that would explain it. */
final class CapturedStream implements ByteStream {
    private final ByteStream inner;

    private final Consumer<CapturedStream> onEnded;
    private final TcpEnd local;

    private final FrameCutter sent;
    private final FrameCutter received;
    private boolean established;
    private boolean ended;

    /** The peer's reset is recorded at the close, since bytes that came before it can still be read. */
    private boolean broken;

    CapturedStream(
            ByteStream inner,
            boolean accepted,
            TcpEnd local,
            Framing.Factory framings,
            Consumer<CapturedStream> onEnded) {
        this.inner = inner;

        this.onEnded = onEnded;
        this.local = local;
        sent = new FrameCutter(local, framings.create(!accepted));
        received = new FrameCutter(local.peer, framings.create(accepted));
        if (accepted) {
            local.peer.connect();
            local.accept();
            established = true;
        } else {
            local.connect();
        }
    }

    @Override
    public boolean finishConnect() throws IOException {
        try {
            if (!inner.finishConnect()) {
                return false;
            }
        } catch (ConnectException e) {
            // The JDK throws this for silence too.
            broken = !String.valueOf(e.getMessage()).contains("timed out");
            throw e;
        }
        if (!established) {
            established = true;
            local.peer.accept();
        }
        return true;
    }

    @Override
    public int read(IoVector into) throws IOException {
        int count;
        try {
            count = inner.read(into);
        } catch (IOException e) {
            broken = true;
            throw e;
        }
        if (count > 0 && isRecording()) {
            received.add(into, count);
        } else if (count < 0 && isRecording() && !broken) {
            received.end();
            local.peer.finish();
        }
        return count;
    }

    @Override
    public int write(IoVector from) throws IOException {
        int count;
        try {
            count = inner.write(from);
        } catch (IOException e) {
            broken = true;
            throw e;
        }
        if (isRecording()) {
            sent.add(from, count);
        }
        return count;
    }

    @Override
    public boolean countsUnacknowledgedBytes() {
        return inner.countsUnacknowledgedBytes();
    }

    @Override
    public int segmentBytes() {
        return inner.segmentBytes();
    }

    @Override
    public void alignWrites(boolean align) {
        inner.alignWrites(align);
    }

    @Override
    public int unacknowledgedBytes() {
        return inner.unacknowledgedBytes();
    }

    @Override
    public ByteChannel detach() throws IOException {
        ByteChannel detached = inner.detach();
        recordClose(false);
        return detached;
    }

    @Override
    public void leave() {
        inner.leave();
    }

    @Override
    public void join(Network target) throws IOException {
        inner.join(target);
    }

    @Override
    public void shutdownOutput() throws IOException {
        try {
            inner.shutdownOutput();
        } catch (IOException e) {
            broken = true;
            throw e;
        }
        if (isRecording()) {
            sent.end();
            local.finish();
        }
    }

    @Override
    public void close(boolean reset) {
        inner.close(reset);
        recordClose(reset);
    }

    void recordClose(boolean reset) {
        if (ended) {
            return;
        }
        ended = true;
        sent.end();
        received.end();
        if (broken) {
            local.peer.reset();
        } else if (established && reset) {
            local.reset();
        } else if (established) {
            local.finish();
        }
        onEnded.accept(this);
    }

    private boolean isRecording() {
        return !ended && !local.writer.hasStopped();
    }

    @Override
    public void setHandler(Handler handler) {
        inner.setHandler(handler);
    }

    @Override
    public void watchWritable(boolean watch) {
        inner.watchWritable(watch);
    }

    @Override
    public InetSocketAddress localAddress() {
        return inner.localAddress();
    }

    @Override
    public InetSocketAddress remoteAddress() {
        return inner.remoteAddress();
    }
}
