package dev.verbena.iser.client;

import dev.verbena.Device;
import dev.verbena.ProtectionDomain;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.Verbena;
import dev.verbena.common.BufferPool;
import dev.verbena.common.Closer;
import dev.verbena.common.Failures;
import dev.verbena.common.Log;
import dev.verbena.common.QueuePairs;
import dev.verbena.common.Threads;
import dev.verbena.common.Timeouts;
import dev.verbena.iser.client.Command.Kind;
import dev.verbena.iser.scsi.Units;
import dev.verbena.iser.wire.Link;
import dev.verbena.iser.wire.Pdu;
import java.io.EOFException;
import java.io.IOException;
import java.io.Serial;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** A session that outlives its connections. One thread logs in, receives, and logs in again. Thread-safe. */
public final class Initiator implements AutoCloseable, Unit.Asker {
    private static final int BUFFERS = 48;
    private static final Duration TICK = Duration.ofMillis(100);
    private static final Duration FIRST_PAUSE = Duration.ofMillis(10);
    private static final Duration LONGEST_PAUSE = Duration.ofSeconds(2);

    final BufferPool buffers;

    private final Device device;
    /** Its portal changes if the target moves for good. */
    private volatile Plan plan;

    private final Closer closer = new Closer();
    private final ProtectionDomain domain;
    private final OpenDisks disks = new OpenDisks();
    private final Commands commands;

    /** For the questions after a login, when every other buffer may be taken. */
    private final Region reports;

    private final long sessionId;
    private final CompletableFuture<Boolean> firstLogin = new CompletableFuture<>();
    private final CompletableFuture<Boolean> ended = new CompletableFuture<>();
    private final Thread thread;
    private final Thread watch;
    private volatile boolean closed;

    /** The last connection that logged in, and whether it is that of the latest attempt. Both belong to the session's thread. */
    private @Nullable Line lastLine;

    private boolean hasLoggedIn;

    public Initiator(Device device, Plan plan) throws IOException {
        this.device = device;
        this.plan = plan;
        commands = new Commands(plan.patience(), disks);
        try {
            domain = closer.add(device.createProtectionDomain());
            reports = closer.add(domain.allocate(Unit.REPORT_BYTES));
            buffers = closer.add(new BufferPool(domain, Units.MAX_TRANSFER, BUFFERS, () -> {}));
        } catch (RdmaException | RuntimeException e) {
            closer.close();
            throw e;
        }
        Optional<Long> unsettled = UnsettledSessions.take(plan);
        sessionId = unsettled.orElseGet(Handshake::newSessionId);
        thread = Threads.start("verbena-iser-initiator", () -> serve(plan, unsettled.isPresent()));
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
    public OpenDisk open(int lun) throws IOException {
        OpenDisk disk = disks.open(Unit.inquire(this, lun));
        if (!disk.hasAwaitedOlderTasks) {
            awaitOlderTasks(disk.unit.address());
            disk.hasAwaitedOlderTasks = true;
        }
        return disk;
    }

    @Override
    public ByteBuffer ask(long address, ByteBuffer descriptor, int length) throws IOException {
        try (Piece piece = Piece.take(this)) {
            Command command = new Command(Kind.REPORT, address, descriptor, piece.buffer, 0, length);
            piece.start(command).await();
            return command.report();
        }
    }

    @Override
    public void awaitOlderTasks(long address) throws IOException {
        run(barrier(address));
    }

    private static Command barrier(long address) {
        return Command.withoutData(Kind.BARRIER, address, Unit.testUnitReady());
    }

    /** Starts a command on a caller's memory. */
    public CompletableFuture<Void> start(Command command) {
        if (command.memory != null
                && (command.memory.isClosed() || !command.memory.domain().equals(domain))) {
            throw new IllegalArgumentException("the region is closed, or is not from this client's allocate()");
        }
        Result result = new Result(commands, command);
        submit(command);
        return result;
    }

    void submit(Command command) {
        Link link = commands.add(command);
        // The session's thread flushes before it next waits.
        if (link == null || Thread.currentThread().equals(thread)) {
            return;
        }
        if (Thread.currentThread().isInterrupted()) {
            // A socket is closed if such a thread writes to it.
            Thread.startVirtualThread(link::flush);
        } else {
            link.flush();
        }
    }

    /** Runs a command that has no data. */
    void run(Command command) throws IOException {
        submit(command);
        try {
            await(command.done);
        } finally {
            abandon(command);
        }
    }

    void abandon(Command command) {
        if (!command.done.isDone()) {
            commands.abandon(command, false);
        }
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

    private void serve(Plan given, boolean isInherited) {
        IOException end = new IOException("the session with " + plan + " is closed");
        try {
            String lastRefusal = null;
            for (Duration pause = FIRST_PAUSE; !closed; ) {
                long answers = commands.answers();
                IOException failure = runLine();
                if (firstLogin.completeExceptionally(failure) || closed) {
                    break;
                }
                if (!hasLoggedIn && !Objects.equals(failure.getMessage(), lastRefusal)) {
                    lastRefusal = failure.getMessage();
                    Log.info(lastRefusal + "; trying again");
                }
                keepPatience(failure);
                pause = commands.answers() != answers
                        ? FIRST_PAUSE
                        : Collections.min(List.of(pause.multipliedBy(2), LONGEST_PAUSE));
                Thread.sleep(pause);
                awaitTimeToWait(pause, failure);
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
            if (commands.hasWritesInDoubt() || (isInherited && lastLine == null)) {
                UnsettledSessions.add(given, sessionId);
            }
            firstLogin.completeExceptionally(end);
            commands.fail(end, true);
            ended.complete(true);
        }
    }

    private void keepPatience(IOException failure) {
        Duration patience = plan.patience().failAfter();
        if (commands.unansweredFor().compareTo(patience) > 0) {
            String what = Failures.isOutOfResources(failure)
                    ? "cannot log in to " + plan + " again"
                    : plan + " has not answered for " + patience.toMillis() + " ms";
            commands.fail(Failures.withMessage(what + ": " + failure.getMessage(), failure), false);
        }
    }

    /** Stays away for as long as the target has asked (RFC 7143, 7.5). Commands fail meanwhile if that outlasts their patience. */
    private void awaitTimeToWait(Duration waited, IOException failure) throws InterruptedException {
        Duration left = hasLoggedIn && lastLine != null ? lastLine.timeToWait.minus(waited) : Duration.ZERO;
        for (long began = Verbena.nanoTime(); Verbena.nanoTime() - began < left.toNanos(); ) {
            Thread.sleep(TICK);
            keepPatience(failure);
        }
    }

    private IOException runLine() {
        hasLoggedIn = false;
        Duration limit = firstLogin.isDone() ? plan.attemptTimeout() : plan.loginTimeout();
        try (Line line = new Connector(device, domain, limit).open(plan, sessionId, this::onLoggedIn)) {
            plan = line.home;
            commands.onChecked();
            firstLogin.complete(true);
            return takeAll(line);
        } catch (IOException e) {
            return e;
        } finally {
            if (commands.onLost() > 0 && !closed) {
                Log.info("lost " + plan + ", and logging in again");
            }
        }
    }

    private void onLoggedIn(Line line) throws IOException {
        boolean isSamePortal = lastLine != null && lastLine.portal.equals(line.portal);
        // An earlier connection of this attempt may have left questions behind.
        commands.onLost();
        commands.onLoggedIn(line);
        lastLine = line;
        hasLoggedIn = true;
        disks.checkAfterLogin(new Questions(line), isSamePortal);
        line.setResetOnClose(true);
    }

    /** Returns how the connection has ended. */
    private IOException takeAll(Line line) {
        try {
            while (true) {
                if (line.isPaused() && commands.isDrained()) {
                    usePause(line);
                }
                takeNext(line);
            }
        } catch (LoggedOut e) {
            return e;
        } catch (IOException e) {
            // The device may be answering the target's Reads, of which the link knows nothing.
            if (line.queuePair != null) {
                QueuePairs.abort(line.queuePair);
            }
            return e;
        }
    }

    private void takeNext(Line line) throws IOException {
        Pdu pdu = line.link.receive();
        if (pdu.opcode() == Pdu.LOGOUT_RESPONSE) {
            line.linger();
            throw new LoggedOut();
        }
        commands.take(pdu).run();
    }

    /** Does what the callers' commands are waiting for. */
    private void usePause(Line line) throws IOException {
        Questions questions = new Questions(line);
        if (line.needsCheck) {
            disks.check(questions);
            commands.onChecked();
        }
        if (line.mustLogOut) {
            // The next login cannot tell whether the target has restarted. With nothing cached, that does not matter.
            for (OpenDisk disk : disks.all()) {
                if (disk.cache.needsFlush() && disk.fault() == null) {
                    questions.run(disk.flushCommand(10));
                }
            }
            commands.logOut();
        }
    }

    private void watch() {
        while (!ended.isDone()) {
            LockSupport.parkNanos(TICK.toNanos());
            commands.onTick();
        }
    }

    @Override
    public void close() {
        closed = true;
        if (Thread.currentThread().equals(thread)) {
            Threads.start("verbena-iser-close", this::close);
            return;
        }
        if (commands.startClosing()) {
            Timeouts.awaitUninterruptibly(Line.LOGOUT_PATIENCE, Timeouts.forEndOf(ended));
        }
        thread.interrupt();
        Threads.awaitEnd(thread);
        LockSupport.unpark(watch);
        Threads.awaitEnd(watch);
        closer.close();
    }

    /** Runs the commands of the session's own thread, which receives while it waits for each. */
    private final class Questions implements Unit.Asker {
        private final Line line;

        Questions(Line line) {
            this.line = line;
        }

        Command run(Command command) throws IOException {
            commands.addInternal(command);
            while (!command.done.isDone()) {
                takeNext(line);
            }
            return command;
        }

        @Override
        public ByteBuffer ask(long address, ByteBuffer descriptor, int length) throws IOException {
            Command command = run(new Command(Kind.REPORT, address, descriptor, reports, 0, length));
            await(command.done);
            return command.report();
        }

        @Override
        public void awaitOlderTasks(long address) throws IOException {
            await(run(barrier(address)).done);
        }
    }

    private static final class LoggedOut extends EOFException {
        @Serial
        private static final long serialVersionUID = 1;

        LoggedOut() {
            super("the target has ended the session");
        }
    }
}
