package dev.verbena.rdmacore;

import static dev.verbena.rdmacore.ffi.Constants.F_SETFL;
import static dev.verbena.rdmacore.ffi.Constants.O_NONBLOCK;
import static dev.verbena.rdmacore.ffi.Constants.POLLIN;

import dev.verbena.Verbena;
import dev.verbena.rdmacore.ffi.CallFailed;
import dev.verbena.rdmacore.ffi.CmStructs.PollFd;
import dev.verbena.rdmacore.ffi.Downcalls;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;

/**
 * A device's event thread. It blocks in {@code poll(2)} on the event channels, so that no application thread has to,
 * and runs their handlers, tasks and timers under the device's lock.
 */
final class EventLoop {
    private static final int MAX_WATCHED = 4;

    private final ReentrantLock lock;
    private final Thread thread;
    private final MemorySegment memory = Arena.ofAuto().allocate(MAX_WATCHED * PollFd.BYTES, Long.BYTES);
    private final EventFd wakeUps = new EventFd();
    private final List<Watch> watches = new ArrayList<>();
    private final Queue<Runnable> tasks = new ConcurrentLinkedQueue<>();
    private final TreeSet<Deadline> deadlines =
            new TreeSet<>((a, b) -> a.due != b.due ? Long.signum(a.due - b.due) : Long.compare(a.number, b.number));
    private Consumer<Throwable> onCrash = _ -> {};
    private long numbered;
    private volatile boolean stopped;

    EventLoop(ReentrantLock lock, String name) throws CallFailed {
        this.lock = lock;
        watch(wakeUps.number(), () -> wakeUps.setReadable(false), () -> {});
        thread = Thread.ofPlatform().daemon().name("verbena-" + name).unstarted(this::run);
    }

    /** After {@code onBroken} has run, the descriptor is no longer watched. */
    void watch(int descriptor, Runnable onReadable, Runnable onBroken) {
        Downcalls.libc("fcntl", descriptor, F_SETFL, O_NONBLOCK);
        long entry = memory.address() + watches.size() * PollFd.BYTES;
        PollFd.FD.set(entry, descriptor);
        PollFd.EVENTS.set(entry, POLLIN);
        watches.add(new Watch(entry, onReadable, onBroken));
    }

    void start(Consumer<Throwable> crashed) {
        onCrash = crashed;
        thread.start();
    }

    /** Any thread, with or without the lock. */
    void execute(Runnable task) {
        tasks.add(task);
        wake();
    }

    /** Call under the device's lock. Returns an action that cancels the timer, and that needs the lock too. */
    Runnable schedule(Duration delay, Runnable action) {
        Deadline deadline = new Deadline(Verbena.nanoTime() + delay.toNanos(), numbered++, action);
        deadlines.add(deadline);
        if (deadlines.first().equals(deadline) && !thread.equals(Thread.currentThread())) {
            wake();
        }
        return () -> deadlines.remove(deadline);
    }

    private synchronized void wake() {
        if (!stopped) {
            wakeUps.setReadable(true);
        }
    }

    private void run() {
        for (int wait = 0; !stopped; wait = runOnce()) {
            if ((int) Downcalls.libc("poll", memory.address(), watches.size(), wait)
                            .value()
                    < 0) {
                watches.forEach(watch -> PollFd.REVENTS.set(watch.entry, 0));
            }
        }
    }

    /** Runs the ready handlers, tasks and timers. Returns the next poll's timeout in milliseconds, or -1 for none. */
    private int runOnce() {
        lock.lock();
        try {
            watches.forEach(EventLoop::serve);
            for (int left = tasks.size(); left > 0; left--) {
                tasks.remove().run();
            }
            long now = Verbena.nanoTime();
            while (!deadlines.isEmpty() && deadlines.first().due - now <= 0) {
                deadlines.removeFirst().action.run();
            }
            return deadlines.isEmpty()
                    ? -1
                    : Math.clamp(Math.ceilDiv(deadlines.first().due - now, 1_000_000), 0, Integer.MAX_VALUE);
        } catch (RuntimeException | Error e) {
            // Without this thread, no deadline would be kept.
            onCrash.accept(e);
            return 1;
        } finally {
            lock.unlock();
        }
    }

    private static void serve(Watch watch) {
        int ready = PollFd.REVENTS.get(watch.entry);
        if ((ready & POLLIN) != 0) {
            watch.onReadable.run();
        }
        if ((ready & ~POLLIN) != 0) {
            PollFd.FD.set(watch.entry, -1);
            watch.onBroken.run();
        }
    }

    /** Ends the watch on a descriptor that would stay readable for ever. */
    void ignore(int descriptor) {
        watches.stream()
                .filter(watch -> PollFd.FD.get(watch.entry) == descriptor)
                .forEach(watch -> PollFd.FD.set(watch.entry, -1));
    }

    /** Called without the lock. */
    void stop() {
        synchronized (this) {
            stopped = true;
            wakeUps.setReadable(true);
        }
        boolean interrupted = false;
        while (thread.isAlive()) {
            try {
                thread.join();
            } catch (InterruptedException e) {
                interrupted = true;
            }
        }
        wakeUps.close();
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
    }

    private record Watch(long entry, Runnable onReadable, Runnable onBroken) {}

    private record Deadline(long due, long number, Runnable action) {}
}
