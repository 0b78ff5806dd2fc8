package dev.verbena.common;

import java.io.IOException;
import java.nio.channels.ClosedSelectorException;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Consumer;

/** One thread that reads from many sockets, and finishes the writes that they could not take at once. */
public final class TcpLoop implements AutoCloseable {
    private final Selector selector = Selector.open();

    /** At most a few for each connection. */
    private final Queue<Runnable> tasks = new ConcurrentLinkedQueue<>();

    private final Thread thread;
    private volatile boolean closed;

    public TcpLoop(String name, Consumer<IOException> onFailure) throws IOException {
        thread = Threads.start(name, () -> {
            try {
                run();
            } catch (IOException | RuntimeException | Error e) {
                onFailure.accept(new IOException("the TCP service failed: " + e, e));
            }
        });
    }

    /** Takes a socket over. Nothing is read until the link is {@linkplain TcpLink#resumeReading resumed}. */
    public TcpLink add(SocketChannel socket, TcpLink.Reader reader) throws IOException {
        try {
            return new TcpLink(this, socket, socket.configureBlocking(false).register(selector, 0), reader);
        } catch (ClosedSelectorException e) {
            throw new IOException("the server is closed", e);
        }
    }

    /** Has the loop's thread do something. Any thread. */
    public void execute(Runnable task) {
        tasks.add(task);
        selector.wakeup();
    }

    void wakeUp() {
        selector.wakeup();
    }

    private void run() throws IOException {
        while (!closed) {
            selector.select(key -> ((TcpLink) key.attachment()).onReady());
            for (int left = tasks.size(); left > 0; left--) {
                tasks.remove().run();
            }
        }
        List.copyOf(selector.keys()).forEach(key -> ((TcpLink) key.attachment()).close());
        for (Runnable task; (task = tasks.poll()) != null; ) {
            task.run();
        }
    }

    @Override
    public void close() {
        closed = true;
        selector.wakeup();
        Threads.awaitEnd(thread);
        TcpListener.closeQuietly(selector);
    }
}
