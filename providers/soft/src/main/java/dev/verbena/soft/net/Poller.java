package dev.verbena.soft.net;

import dev.verbena.spi.EventDescriptorDriver;
import dev.verbena.spi.Scheduler;
import java.io.IOException;

/**
 * What a worker needs in order to run, whatever carries its data: a clock, a source of readiness, and a background thread. The worker makes one
 * call at a time, except where a method says "any thread".
 */
public interface Poller {
    /** Any thread. */
    Scheduler scheduler();

    /**
     * Calls the handlers of a bounded number of ready streams, listeners and ports.
     *
     * @return how many
     */
    int dispatch() throws IOException;

    /**
     * A poller has found no work. On a single core this waits up to {@code nanos} for some or, with 0, lets another thread run. Any thread.
     *
     * @param hasSleepers whether other threads wait for this worker too
     */
    default void idle(long nanos, boolean hasSleepers) {}

    /** Returns whether {@link #dispatch} may be called while the background thread waits. Any thread. */
    default boolean dispatchesWhileWaiting() {
        return false;
    }

    /** Opens a descriptor that is independent of this poller. Any thread. */
    default EventDescriptorDriver openEventDescriptor() throws IOException {
        throw new IOException("only Linux's own sockets have descriptors, and they need the JVM flag"
                + " --enable-native-access, and no soft.sockets=nio");
    }

    /** Starts to drive the worker whenever its application does not. */
    void startBackground(String name, Background worker);

    /** Has the background thread look again at {@link Background#standbyNanosLeft}. Any thread. */
    void resumeBackground();

    /** Ends the background thread's wait, so that it sees new tasks and timers. Any thread. */
    void summonBackground();

    /** Stops the background thread, waits for it, and frees everything. */
    void close();

    /** The worker as its background thread sees it. */
    interface Background {
        /** Returns how much longer a polling application can be left to do the work. */
        long standbyNanosLeft();

        /** Does one poll iteration, and returns how many things happened. */
        int work();

        /** Announces a wait on the network, and returns the nanoseconds until a timer is due. */
        long beginWait();

        void endWait();

        void onCrash(Throwable cause);
    }
}
