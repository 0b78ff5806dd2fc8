package dev.verbena.iser.client;

import dev.verbena.BufferPool;
import dev.verbena.Device;
import dev.verbena.ProtectionDomain;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.Worker;
import dev.verbena.common.Closer;
import dev.verbena.common.Failures;
import dev.verbena.common.Log;
import dev.verbena.common.Threads;
import dev.verbena.common.Timeouts;
import dev.verbena.iser.client.LogicalUnitInfo.CommandRunner;
import dev.verbena.iser.client.ScsiCommand.Kind;
import dev.verbena.iser.scsi.LogicalUnits;
import dev.verbena.iser.wire.Pdu;
import dev.verbena.iser.wire.PduTransport;
import dev.verbena.iser.wire.TcpTransport;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * An iSCSI session of the initiator, which outlives its connections.
 *
 * <p>Thread-safe. Application threads submit commands to the {@link CommandDispatcher}. One worker keeps the timeouts and, on iSER, takes
 * the PDUs and completes the commands. The session's thread does what must wait: it logs in, checks the disks, and logs in again after a
 * failure. On iSER that is a virtual thread, which is otherwise parked. On TCP it also takes the PDUs.
 */
public final class InitiatorSession implements AutoCloseable {
    private static final int BUFFERS = 48;
    private static final Duration TICK = Duration.ofMillis(100);
    private static final Duration FIRST_PAUSE = Duration.ofMillis(10);

    final BufferPool buffers;

    private final Worker worker;

    /** Its portal changes if the target moves for good. */
    private volatile InitiatorConfig config;

    private final Closer closer = new Closer();
    private final ProtectionDomain domain;
    private final OpenDisks disks = new OpenDisks();
    private final CommandDispatcher commands;

    /** For the internal commands after a login, when every other buffer may be taken. */
    private final Region reports;

    private final long isid;
    private final CompletableFuture<Boolean> firstLogin = new CompletableFuture<>();

    private final Thread thread;

    private volatile boolean closed;

    /** The last connection that logged in, and whether it is that of the latest attempt. Both belong to the session's thread. */
    private @Nullable InitiatorConnection lastConnection;

    private boolean hasLoggedIn;

    public InitiatorSession(Device device, InitiatorConfig config) throws IOException {
        this.config = config;
        worker = device.nextWorker();
        commands = new CommandDispatcher(worker, config.patience(), disks);
        try {
            domain = closer.add(device.createProtectionDomain());
            reports = closer.add(domain.allocate(LogicalUnitInfo.REPORT_BYTES));
            buffers = closer.add(new BufferPool(domain, LogicalUnits.MAX_TRANSFER, BUFFERS));
        } catch (RdmaException | RuntimeException e) {
            closer.close();
            throw e;
        }
        Optional<Long> unsettled = UnsettledSessions.take(config);
        isid = unsettled.orElseGet(InitiatorLogin::newIsid);
        thread = PduTransport.ownerThread(!config.tcp())
                .name("verbena-iser-initiator")
                .unstarted(() -> serve(config, unsettled.isPresent()));
        Runnable onDeviceClosing = this::stop;
        device.addCloseHook(onDeviceClosing);
        closer.add(() -> device.removeCloseHook(onDeviceClosing));
        thread.start();
        try {
            await(firstLogin);
        } catch (IOException | IllegalStateException e) {
            close();
            throw e;
        }
    }

    public Region allocate(long bytes) throws RdmaException {
        return closer.add(domain.allocate(bytes));
    }

    public List<Integer> luns() throws IOException {
        return LogicalUnitInfo.listDisks(this::ask);
    }

    /** Returns a disk, which each later login checks to be the same. */
    public OpenDisk open(int lun) throws IOException {
        CommandRunner target = this::ask;
        OpenDisk disk = disks.open(this, LogicalUnitInfo.inquire(target, lun));
        if (!disk.hasAwaitedOlderTasks) {
            target.awaitOlderTasks(disk.unit.address());
            disk.hasAwaitedOlderTasks = true;
        }
        return disk;
    }

    private ByteBuffer ask(Kind kind, long address, ByteBuffer descriptor, int length) throws IOException {
        try (TransferBuffer transfer = takeBuffer()) {
            ScsiCommand command = new ScsiCommand(kind, address, descriptor, transfer.buffer, 0, length);
            transfer.start(command).await();
            return command.report();
        }
    }

    /** Starts a command on a caller's memory. */
    CompletableFuture<Void> start(ScsiCommand command) {
        if (command.memory != null
                && (command.memory.isClosed() || !command.memory.domain().equals(domain))) {
            throw new IllegalArgumentException("the region is closed, or is not from this client's allocate()");
        }
        CommandFuture result = new CommandFuture(commands, command);
        submit(command);
        return result;
    }

    /** Waits for one of the session's buffers. */
    TransferBuffer takeBuffer() throws IOException {
        requireMayWait();
        return new TransferBuffer(this, Threads.take(buffers));
    }

    void submit(ScsiCommand command) {
        // The session's thread flushes before it next waits.
        if (!(commands.add(command) instanceof TcpTransport stream)
                || Thread.currentThread().equals(thread)) {
            return;
        }
        // A socket is closed if an interrupted thread writes to it. A task must not wait for the peer.
        if (Thread.currentThread().isInterrupted() || Worker.isInTask()) {
            Thread.startVirtualThread(stream::flush);
        } else {
            stream.flush();
        }
    }

    /** Runs a command that has no data. */
    void run(ScsiCommand command) throws IOException {
        requireMayWait();
        submit(command);
        try {
            await(command.done);
        } finally {
            abandon(command);
        }
    }

    void abandon(ScsiCommand command) {
        if (!command.done.isDone()) {
            commands.abandon(command, false);
        }
    }

    /** Waits for something that ends within the patience. */
    void await(CompletableFuture<?> result) throws IOException {
        if (!result.isDone()) {
            requireMayWait();
        }
        Threads.await(result);
    }

    private void requireMayWait() {
        if (!mayWait()) {
            throw new IllegalStateException(
                    "this is a worker or the client's own thread, which must not wait; continue with an Async method");
        }
    }

    /** Another worker than the session's counts too, since it may be the one that serves the target. */
    private boolean mayWait() {
        return !Thread.currentThread().equals(thread) && !Worker.isInTask();
    }

    private void serve(InitiatorConfig given, boolean isInherited) {
        IOException end = new IOException("the session with " + config + " is closed");
        try {
            String lastRefusal = null;
            for (Duration pause = FIRST_PAUSE; !closed; ) {
                long answers = commands.answers();
                IOException failure = runConnection();
                if (firstLogin.completeExceptionally(failure) || closed) {
                    break;
                }
                if (!hasLoggedIn && !Objects.equals(failure.getMessage(), lastRefusal)) {
                    lastRefusal = failure.getMessage();
                    Log.info(lastRefusal + "; trying again");
                }
                enforcePatience(failure);
                pause = commands.answers() != answers ? FIRST_PAUSE : LoginConnector.nextPause(pause);
                Thread.sleep(pause);
                awaitTimeToWait(pause, failure);
                commands.awaitAny();
            }
        } catch (InterruptedException closing) {
            // The normal way for this thread to stop.
        } catch (RuntimeException | Error e) {
            end = Failures.withMessage(
                    "the session with " + config + " failed: "
                            + Failures.rootCause(e).getMessage(),
                    e);
        } finally {
            if (commands.hasWritesInDoubt() || (isInherited && lastConnection == null)) {
                UnsettledSessions.add(given, isid);
            }
            firstLogin.completeExceptionally(end);
            commands.failAll(end, true).run();
        }
    }

    private void enforcePatience(IOException failure) {
        Duration patience = config.patience().failAfter();
        if (commands.unansweredFor().compareTo(patience) > 0) {
            String what = Failures.isOutOfResources(failure)
                    ? "cannot log in to " + config + " again"
                    : config + " has not answered for " + patience.toMillis() + " ms";
            IOException cause = Failures.withMessage(what + ": " + failure.getMessage(), failure);
            commands.failAll(cause, false).run();
        }
    }

    /** Stays away for as long as the target has asked (RFC 7143, 7.5). Commands fail meanwhile if that outlasts their patience. */
    private void awaitTimeToWait(Duration waited, IOException failure) throws InterruptedException {
        Duration left = hasLoggedIn && lastConnection != null ? lastConnection.timeToWait.minus(waited) : Duration.ZERO;
        for (long end = worker.device().nanoTime() + left.toNanos();
                worker.device().nanoTime() - end < 0; ) {
            Thread.sleep(TICK);
            enforcePatience(failure);
        }
    }

    private IOException runConnection() {
        hasLoggedIn = false;
        Duration limit = firstLogin.isDone() ? config.attemptTimeout() : config.loginTimeout();
        try (InitiatorConnection connection =
                new LoginConnector(worker, domain, limit).open(config, isid, this::onLoggedIn)) {
            config = connection.nextLoginConfig;
            commands.onChecked().run();
            firstLogin.complete(true);
            return takeAll(connection);
        } catch (IOException e) {
            return e;
        } finally {
            if (commands.onLost() > 0 && !closed) {
                Log.info("lost " + config + ", and logging in again");
            }
        }
    }

    private void onLoggedIn(InitiatorConnection connection) throws IOException {
        boolean isSamePortal = lastConnection != null && lastConnection.portal.equals(connection.portal);
        // An earlier connection of this attempt may have left internal commands behind.
        commands.onLost();
        commands.onLoggedIn(connection);
        lastConnection = connection;
        hasLoggedIn = true;
        disks.checkAfterLogin(internalRunner(connection), isSamePortal);
        connection.setResetOnClose(true);
    }

    /** Returns how the connection has ended. */
    private IOException takeAll(InitiatorConnection connection) {
        try {
            while (true) {
                takeUntil(connection, () -> connection.isPaused() && commands.isDrained());
                runWhilePaused(connection);
            }
        } catch (IOException e) {
            // The device may be answering the target's Reads, which the transport cannot see.
            if (!connection.hasLoggedOut) {
                connection.transport.reset("the connection has failed");
            }
            return e;
        }
    }

    /** Returns once a condition holds, which the transport tests after each PDU. */
    private void takeUntil(InitiatorConnection connection, BooleanSupplier condition) throws IOException {
        PduTransport.Receiver receiver = pdu -> {
            if (pdu.opcode() == Pdu.LOGOUT_RESPONSE) {
                return true;
            }
            commands.take(pdu).run();
            return condition.getAsBoolean();
        };
        if (!condition.getAsBoolean()
                && connection.transport.receiveUntil(receiver).opcode() == Pdu.LOGOUT_RESPONSE) {
            connection.linger();
            throw new EOFException("the target has ended the session");
        }
    }

    /** Does the check or the logout for which the callers' commands are paused. */
    private void runWhilePaused(InitiatorConnection connection) throws IOException {

        if (connection.needsCheck) {
            disks.check(internalRunner(connection));
            commands.onChecked().run();
        }
        if (connection.mustLogOut) {
            // The next login cannot tell whether the target has restarted. With nothing cached, that does not matter.
            for (OpenDisk disk : disks.all) {
                if (disk.cache.needsFlush() && disk.fault() == null) {
                    runInternal(connection, disk.flushCommand(10));
                }
            }
            commands.logOut();
            takeUntil(connection, () -> false);
        }
    }

    /** Runs a command of the session's own thread, which asks for PDUs while it waits. */
    private void runInternal(InitiatorConnection connection, ScsiCommand command) throws IOException {
        commands.addInternal(command);
        takeUntil(connection, command.done::isDone);
    }

    private CommandRunner internalRunner(InitiatorConnection connection) {
        return (kind, address, descriptor, length) -> {
            ScsiCommand command = new ScsiCommand(kind, address, descriptor, reports, 0, length);
            runInternal(connection, command);
            await(command.done);
            return command.report();
        };
    }

    private void stop() {
        closed = true;
        thread.interrupt();
    }

    @Override
    public void close() {
        closed = true;
        if (!mayWait()) {
            Threads.start("verbena-iser-close", this::close);
            return;
        }
        if (commands.startClosing()) {
            Timeouts.awaitUninterruptibly(
                    InitiatorConnection.LOGOUT_PATIENCE,
                    (time, unit) -> thread.join(Duration.ofNanos(unit.toNanos(time))));
        }
        stop();
        Threads.awaitEnd(thread);
        closer.close();
    }
}
