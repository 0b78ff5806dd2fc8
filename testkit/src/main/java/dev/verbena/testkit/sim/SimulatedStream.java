package dev.verbena.testkit.sim;

import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.IoVector;
import dev.verbena.soft.net.Network;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/** A device's end of a connection: cuts its transfers short, and refuses memory that a real socket could not use. */
final class SimulatedStream implements ByteStream, SimulatedNetwork.Watched {
    private final TcpEndpoint socket;
    private final SimulationOptions options;
    private final RandomGenerator random;
    private SimulatedNetwork network;
    private @Nullable Handler handler;
    private boolean watchesWritable;

    SimulatedStream(TcpEndpoint socket, SimulationOptions options, RandomGenerator random, SimulatedNetwork network) {
        this.socket = socket;
        this.options = options;
        this.random = random;
        this.network = network;
        socket.onChange = this::onChange;
    }

    private void onChange() {
        network.onChange(this);
    }

    @Override
    public void leave() {
        handler = null;
        network.forget(this);
    }

    @Override
    public void join(Network target) {
        network = target.unwrap(SimulatedNetwork.class);
        network.adopt(this);
    }

    @Override
    public void setHandler(Handler next) {
        handler = next;
        onChange();
    }

    @Override
    public void watchWritable(boolean watch) {
        watchesWritable = watch;
        onChange();
    }

    @Override
    public boolean tellIfReady() {
        boolean writable = socket.hasFailed() || (watchesWritable && socket.isWritable());
        boolean readable = socket.isReadable();
        if (handler == null || !(writable || readable)) {
            return false;
        }
        if (writable) {
            handler.onWritable();
        }
        if (readable && socket.isOpen()) {
            handler.onReadable();
        }
        return true;
    }

    @Override
    public boolean finishConnect() throws IOException {
        return socket.finishConnect();
    }

    @Override
    public int read(IoVector into) throws IOException {
        byte[] bytes = new byte[Math.min(allowance(into), socket.unread)];
        int count = socket.read(ByteBuffer.wrap(bytes));
        into.fillFrom(bytes, 0, bytes.length);
        return count;
    }

    @Override
    public int write(IoVector from) throws IOException {
        byte[] bytes = new byte[Math.min(allowance(from), socket.room())];
        from.copyTo(0, bytes, 0, bytes.length);
        return socket.write(ByteBuffer.wrap(bytes));
    }

    private int allowance(IoVector vector) {
        for (int piece = 0; piece < vector.pieces(); piece++) {
            MemorySegment memory = vector.memory(piece);
            if (options.gathers() ? !memory.isNative() : !memory.equals(vector.staging())) {
                throw new IllegalArgumentException("this network cannot move " + memory + "; stage its bytes");
            }
        }
        return (int) Math.min(vector.length(), random.nextLong(options.leastTransfer(), options.mostTransfer() + 1L));
    }

    @Override
    public void shutdownOutput() throws IOException {
        socket.shutdownOutput();
    }

    @Override
    public InetSocketAddress localAddress() {
        return socket.local;
    }

    @Override
    public InetSocketAddress remoteAddress() {
        return socket.remote;
    }

    @Override
    public boolean isOpen() {
        return socket.isOpen();
    }

    @Override
    public void close(boolean reset) {
        socket.close(reset);
    }

    @Override
    public void close() {
        close(false);
    }
}
