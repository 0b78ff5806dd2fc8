package dev.verbena.iser.client;

import dev.verbena.Device;
import dev.verbena.ProtectionDomain;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.common.BufferPool;
import dev.verbena.common.Closer;
import dev.verbena.common.Failures;
import dev.verbena.common.Log;
import dev.verbena.common.QueuePairs;
import dev.verbena.common.Threads;
import dev.verbena.common.Timeouts;
import dev.verbena.iser.scsi.Units;
import dev.verbena.iser.wire.Link;
import dev.verbena.iser.wire.Pdu;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;

/** A session that outlives its connections. One thread logs in, receives, and logs in again. Thread-safe. */
public final class Initiator implements AutoCloseable, Unit.Asker {
    private static final int MAX_OUTSTANDING = 4096;
    private static final int BUFFERS = 48;
    private static final int REPORT_BYTES = 256;
    private static final Duration TICK = Duration.ofMillis(100);
    private static final Duration FIRST_PAUSE = Duration.ofMillis(10);
    private static final Duration LONGEST_PAUSE = Duration.ofSeconds(2);
    private static final Duration LOGOUT_PATIENCE = Duration.ofSeconds(2);

    final BufferPool buffers;

    private final Device device;
    /** Its portal changes if the target moves for good. */
    private volatile Plan plan;

    private final Closer closer = new Closer();
    private final ProtectionDomain domain;
    private final Commands commands = new Commands();
    private final Set<Unit> opened = ConcurrentHashMap.newKeySet();

    /** For the questions after a login, when every other buffer may be taken. */
    private final Region reports;

    private final long sessionId = Handshake.newSessionId();
    private final CompletableFuture<Boolean> firstLogin = new CompletableFuture<>();
    private final CompletableFuture<Boolean> ended = new CompletableFuture<>();
    private final AtomicInteger logins = new AtomicInteger();
    private final Thread thread;
    private final Thread watch;
    private volatile boolean closed;

    public Initiator(Device device, Plan plan) throws IOException {
        this.device = device;
        this.plan = plan;
        try {
            domain = closer.add(device.createProtectionDomain());
            reports = closer.add(domain.allocate(REPORT_BYTES));
            buffers = closer.add(new BufferPool(domain, Units.MAX_TRANSFER, BUFFERS, () -> {}));
        } catch (RdmaException | RuntimeException e) {
            closer.close();
            throw e;
        }
        thread = Threads.start("verbena-iser-initiator", this::run);
        watch = Threads.start("verbena-iser-watch", this::watch);
        try {
            await(firstLogin);
        } catch (IOException e) {
            close();
            throw e;
        }
    }

    public Region allocate(long bytes) throws RdmaException {
        return closer.add(domain.allocate(bytes));
    }

    /** Returns a disk, which each later login checks to be the same. */
    public Unit open(int lun) throws IOException {
        Unit unit = Unit.inquire(this, lun);
        opened.add(unit);
        return unit;
    }

    @Override
    public ByteBuffer ask(int lun, ByteBuffer descriptor, int length) throws IOException {
        try (Piece piece = Piece.take(this)) {
            Command command = Command.forReport(lun, descriptor, piece.buffer, length);
            piece.start(command).await();
            return command.report();
        }
    }

    /** Returns a number that changes whenever the target may have restarted. */
    int logins() {
        return logins.get();
    }

    public CompletableFuture<Void> start(Command command) {
        if (command.memory != null
                && (command.memory.isClosed() || !command.memory.domain().equals(domain))) {
            throw new IllegalArgumentException("the region is closed, or is not from this client's allocate()");
        }
        Link link = commands.add(command, MAX_OUTSTANDING);
        // This thread flushes before it next waits.
        if (link != null && !Thread.currentThread().equals(thread)) {
            link.flush();
        }
        return command.done;
    }

    /** Waits for something that ends within the patience. */
    void await(CompletableFuture<?> result) throws IOException {
        if (!result.isDone() && Thread.currentThread().equals(thread)) {
            throw new IllegalStateException(
                    "this is the client's own thread, which must not wait; continue with an Async method");
        }
        try {
            result.get();
        } catch (InterruptedException e) {
            throw Threads.interrupted();
        } catch (ExecutionException e) {
            throw e.getCause() instanceof IOException known ? known : new IOException(e.getCause());
        }
    }

    private void run() {
        IOException end = new IOException("the session with " + plan + " is closed");
        try {
            String lastRefusal = null;
            for (Duration pause = FIRST_PAUSE; !closed; ) {
                long answers = commands.answers();
                int loginsBefore = logins.get();
                IOException failure = runLine();
                if (firstLogin.completeExceptionally(failure) || closed) {
                    break;
                }
                if (logins.get() == loginsBefore && !Objects.equals(failure.getMessage(), lastRefusal)) {
                    lastRefusal = failure.getMessage();
                    Log.info(lastRefusal + "; trying again");
                }
                Duration patience = plan.patience().failAfter();
                if (commands.unansweredFor().compareTo(patience) > 0) {
                    String what = Failures.isOutOfResources(failure)
                            ? "cannot log in to " + plan + " again"
                            : plan + " has not answered for " + patience.toMillis() + " ms";
                    commands.fail(Failures.withMessage(what + ": " + failure.getMessage(), failure), false);
                }
                pause = commands.answers() != answers
                        ? FIRST_PAUSE
                        : Collections.min(List.of(pause.multipliedBy(2), LONGEST_PAUSE));
                Thread.sleep(pause);
                commands.awaitAny();
            }
        } catch (InterruptedException closing) {
            // This is how it ends.
        } catch (RuntimeException | Error e) {
            end = Failures.withMessage(
                    "the session with " + plan + " failed: "
                            + Failures.rootCause(e).getMessage(),
                    e);
        } finally {
            firstLogin.completeExceptionally(end);
            commands.fail(end, true);
            ended.complete(true);
        }
    }

    private IOException runLine() {
        Set<Unit> missing = new HashSet<>();
        Duration limit = firstLogin.isDone() ? plan.attemptTimeout() : plan.loginTimeout();
        try (Line line = Line.open(device, domain, plan, sessionId, limit, fresh -> findMissing(fresh, missing))) {
            plan = line.home;
            logins.incrementAndGet();
            commands.onLoggedIn(line, missing);
            firstLogin.complete(true);
            takeUntilLogout(line);
            line.linger();
            return new EOFException("the target has ended the session");
        } catch (IOException e) {
            return e;
        } finally {
            if (commands.onLost() > 0 && !closed) {
                Log.info("lost " + plan + ", and logging in again");
            }
        }
    }

    private void takeUntilLogout(Line line) throws IOException {
        try {
            for (Pdu pdu = line.link.receive(); pdu.opcode() != Pdu.LOGOUT_RESPONSE; pdu = line.link.receive()) {
                commands.take(pdu).run();
            }
        } catch (IOException e) {
            // The device may be answering the target's Reads, of which the link knows nothing.
            if (line.queuePair != null) {
                QueuePairs.abort(line.queuePair);
            }
            throw e;
        }
    }

    private void findMissing(Line line, Set<Unit> missing) throws IOException {
        Commands questions = new Commands();
        questions.onLoggedIn(line, Set.of());
        Unit.Asker asker = (lun, descriptor, length) -> {
            Command command = Command.forReport(lun, descriptor, reports, length);
            for (questions.add(command, 1); !command.done.isDone(); ) {
                questions.take(line.link.receive()).run();
            }
            await(command.done);
            return command.report();
        };
        for (Unit unit : opened) {
            if (!unit.isStillThere(asker)) {
                missing.add(unit);
            }
        }
    }

    private void watch() {
        while (!ended.isDone()) {
            LockSupport.parkNanos(TICK.toNanos());
            commands.onTick(plan.patience());
        }
    }

    @Override
    public void close() {
        closed = true;
        if (Thread.currentThread().equals(thread)) {
            Threads.start("verbena-iser-close", this::close);
            return;
        }
        Link link = commands.logOut();
        if (link != null) {
            // A flush can wait for a target that has stopped.
            Thread.startVirtualThread(link::flush);
            Timeouts.awaitUninterruptibly(LOGOUT_PATIENCE, Timeouts.forEndOf(ended));
        }
        thread.interrupt();
        Threads.awaitEnd(thread);
        LockSupport.unpark(watch);
        Threads.awaitEnd(watch);
        closer.close();
    }
}
