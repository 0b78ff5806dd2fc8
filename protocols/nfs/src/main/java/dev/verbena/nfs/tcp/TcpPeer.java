package dev.verbena.nfs.tcp;

import dev.verbena.Region;
import dev.verbena.common.TcpListener;
import dev.verbena.nfs.rpc.Message;
import dev.verbena.nfs.rpc.Peer;
import dev.verbena.nfs.rpc.Rpc;
import dev.verbena.nfs.rpc.RpcServer;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.nio.channels.SocketChannel;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.function.BooleanSupplier;

/** A client's TCP connection. One virtual thread reads its calls and another writes the replies, so no worker waits for it. */
final class TcpPeer extends Peer {
    private static final Message END = Message.copyOf(MemorySegment.ofArray(new byte[0]));

    private final RpcServer server;
    private final SocketChannel socket;
    private final Records records;

    /** Gets a permit as each call ends. Only the reading thread waits for one. */
    private final Semaphore ended = new Semaphore(0);

    private final BlockingQueue<Message> replies = new LinkedBlockingQueue<>();

    TcpPeer(RpcServer server, SocketChannel socket) throws IOException {
        super((InetSocketAddress) socket.getRemoteAddress(), (InetSocketAddress) socket.getLocalAddress());
        this.server = server;
        this.socket = socket;
        records = new Records(socket, this::noteProgress);
    }

    @Override
    public String transport() {
        return "tcp";
    }

    @Override
    protected void onDropped() {
        TcpListener.closeQuietly(socket);
    }

    void readCalls() {
        try {
            while (records.awaitRecord()) {
                submitNext();
            }
        } catch (ProtocolException e) {
            server.counters.increment("malformed");
            server.expel(this, String.valueOf(e.getMessage()));
        } catch (IOException e) {
            drop();
        } finally {
            // A client that has only shut its output down still gets its replies.
            awaitEnds(() -> server.turns.isIdle(this));
            replies.add(END);
        }
    }

    private void awaitEnds(BooleanSupplier enough) {
        for (ended.drainPermits(); !enough.getAsBoolean(); ended.drainPermits()) {
            ended.acquireUninterruptibly();
        }
    }

    private void endTurn() {
        server.turns.end(this);
        ended.release();
    }

    private void submitNext() throws IOException {
        awaitEnds(() -> server.turns.tryBegin(this));
        try {
            server.submit(this, readCall(), Rpc.SMALL_MESSAGE, reply -> {
                if (reply == null) {
                    endTurn();
                } else {
                    replies.add(reply);
                }
            });
        } catch (IOException | RuntimeException e) {
            endTurn();
            throw e;
        }
    }

    private Message readCall() throws IOException {
        int length = awaitPeer(records::begin);
        if (length >= 0 && length <= Rpc.SMALL_MESSAGE) {
            MemorySegment call = MemorySegment.ofArray(new byte[length]);
            awaitPeer(() -> records.finish(call));
            return Message.onHeap(call);
        }
        Region buffer = server.callBuffers.take();
        try {
            return Message.in(server.callBuffers, buffer, awaitPeer(() -> records.finish(buffer.segment())), List.of());
        } catch (IOException | RuntimeException e) {
            server.callBuffers.give(buffer);
            throw e;
        }
    }

    void writeReplies() {
        try {
            for (Message reply = replies.take(); !reply.equals(END); reply = replies.take()) {
                write(reply);
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        } finally {
            drop();
            server.onClosed(this);
        }
    }

    private void write(Message reply) {
        try {
            awaitPeer(() -> records.write(reply.bytes()));
        } catch (IOException e) {
            drop();
        } finally {
            reply.release();
            endTurn();
        }
    }

    private int awaitPeer(Transfer transfer) throws IOException {
        beginWaiting();
        try {
            return transfer.run();
        } finally {
            endWaiting();
        }
    }

    private interface Transfer {
        int run() throws IOException;
    }
}
