package dev.verbena.sdp.shm;

import static java.util.Objects.requireNonNull;

import dev.verbena.common.Log;
import dev.verbena.common.Threads;
import java.io.IOException;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.nio.channels.spi.SelectorProvider;
import org.jspecify.annotations.Nullable;

/** The one thread that listens to the doorbells of the streams which threads block on. It ends a second after the last has closed. Thread-safe. */
final class DoorbellThread {
    private static final long LINGER_MILLIS = 1000;

    // Guarded by the class.
    private static @Nullable Selector selector;
    private static boolean isRunning;

    private DoorbellThread() {}

    /** Precedes each handshake. The selector then stays open, so that no read or write can fail for want of a descriptor. */
    static synchronized void prepare(SelectorProvider jdk) throws IOException {
        if (selector == null) {
            selector = jdk.openSelector();
        }
    }

    /** Whoever closes the socket then wakes the key's selector, since only that frees the descriptor. */
    static synchronized SelectionKey watch(SocketChannel socket, RingStream stream) throws ClosedChannelException {
        Selector own = requireNonNull(selector);
        if (!isRunning) {
            Threads.start("verbena-sdp-doorbells", () -> run(own));
            isRunning = true;
        }
        SelectionKey key = socket.register(own, SelectionKey.OP_READ, stream);
        own.wakeup();
        return key;
    }

    private static void run(Selector own) {
        try {
            boolean wasIdle;
            do {
                // The thread is not the program's, so an interrupt means nothing to it.
                var _ = Thread.interrupted();
                wasIdle = own.keys().isEmpty();
                own.select(DoorbellThread::onReady, wasIdle ? LINGER_MILLIS : 0);
            } while (!wasIdle || !endIfIdle(own));
        } catch (IOException e) {
            Log.warn("the selector of the doorbells has failed", e);
        }
    }

    private static void onReady(SelectionKey key) {
        if (!((RingStream) key.attachment()).onDoorbell()) {
            key.cancel();
        }
    }

    private static synchronized boolean endIfIdle(Selector own) {
        isRunning = !own.keys().isEmpty();
        return !isRunning;
    }
}
