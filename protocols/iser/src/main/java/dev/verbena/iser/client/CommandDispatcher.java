package dev.verbena.iser.client;

import static java.util.Objects.requireNonNull;

import dev.verbena.LimitExceededException;
import dev.verbena.RdmaException;
import dev.verbena.Verbena;
import dev.verbena.common.Patience;
import dev.verbena.iser.ScsiException;
import dev.verbena.iser.client.ScsiCommand.Kind;
import dev.verbena.iser.scsi.Sense;
import dev.verbena.iser.wire.Pdu;
import dev.verbena.iser.wire.PduTransport;
import java.io.IOException;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The outstanding commands of a session: sends them, handles their responses, and retries them where that may help.
 *
 * <p>Thread-safe. Application threads, the receiving thread and the watchdog all call it. Its monitor also guards each
 * {@link ScsiCommand}, and the {@link InitiatorConnection} once that has logged in. Futures are completed outside the monitor.
 */
final class CommandDispatcher {
    private static final int MAX_OUTSTANDING = 4096;
    private static final int MAX_RETRIES = 16;

    /** How long the commands in flight have for their responses, once the target says that it may have ended some without. */
    private static final Duration CLEARED_TIMEOUT = Duration.ofSeconds(10);

    private final Patience patience;
    private final OpenDisks disks;
    private final CommandQueue queue = new CommandQueue();
    private final ArrayDeque<ScsiCommand> internal = new ArrayDeque<>();
    private final Map<Integer, ScsiCommand> sent = new LinkedHashMap<>();

    /** Commands to retry at the next tick. */
    private final List<ScsiCommand> deferred = new ArrayList<>();

    private @Nullable InitiatorConnection connection;
    private @Nullable IOException closed;
    private boolean isClosing;
    private boolean hasWritesInDoubt;

    /** How many may be in flight. It falls at TASK SET FULL, and rises by one at each tick. */
    private int queueDepth = CommandQueue.WINDOW;

    private int lastItt;
    private long answers;

    /** Both count from the last response, or from the first command after a lull. The first starts anew with each login. */
    private long quietSince;

    private long unansweredSince;

    CommandDispatcher(Patience patience, OpenDisks disks) {
        this.patience = patience;
        this.disks = disks;
    }

    /** Returns the transport to flush, if there is one. */
    synchronized @Nullable PduTransport add(ScsiCommand command) {
        IOException refusal = closed != null ? closed : replacementOf(command);
        if (refusal != null) {
            // Nothing depends on it yet.
            command.done.completeExceptionally(refusal);
            return null;
        }
        if (queue.size() == MAX_OUTSTANDING) {
            throw new IllegalStateException(MAX_OUTSTANDING + " commands are outstanding; wait for some");
        }
        if (queue.size() == 0) {
            quietSince = Verbena.nanoTime();
            unansweredSince = quietSince;
            notifyAll();
        }
        if (connection != null && !connection.needsCheck && command.disk != null && command.disk.checkFailure != null) {
            connection.needsCheck = true;
            // The response wakes the receiving thread.
            addUnawaited(command.lun, LogicalUnitInfo.testUnitReady());
        }
        queue.add(command);
        return send();
    }

    /** Adds a command of the receiving thread's, which goes even while the callers' commands wait. */
    synchronized void addInternal(ScsiCommand command) {
        command.isInternal = true;
        quietSince = sent.isEmpty() ? Verbena.nanoTime() : quietSince;
        internal.add(command);
        send();
    }

    private @Nullable PduTransport send() {
        InitiatorConnection current = connection;
        if (current == null) {
            return null;
        }
        if (isClosing && sent.values().stream().noneMatch(ScsiCommand::writes)) {
            current.logOut();
        }
        while (sent.size() < queueDepth && current.hasRoom()) {
            ScsiCommand next = !internal.isEmpty() || current.isPaused() || isClosing ? internal.poll() : queue.poll();
            if (next == null) {
                break;
            }
            next.cmdSn = current.cmdSn++;
            transmit(next, current);
        }
        return current.transport;
    }

    private void transmit(ScsiCommand command, InitiatorConnection current) {
        lastItt = lastItt % Integer.MAX_VALUE + 1;
        command.itt = lastItt;
        sent.put(lastItt, command);
        if (command.kind == Kind.FLUSH) {
            requireNonNull(command.disk).cache.onFlushSent(command);
        }
        try {
            command.send(List.of(current.stamp(command.toPdu(current), command.cmdSn)), current);
        } catch (RdmaException | IllegalStateException | LimitExceededException e) {
            current.transport.abort(String.valueOf(e.getMessage()));
        }
    }

    /** Takes a PDU from the target, and returns what is left to do without the lock. */
    synchronized Runnable take(Pdu pdu) throws IOException {
        InitiatorConnection current = requireNonNull(connection);
        current.updateSequenceNumbers(pdu);
        Runnable completion = CommandDispatcher::nothing;
        switch (pdu.opcode()) {
            case Pdu.RESPONSE -> completion = onResponse(pdu, current);
            case Pdu.DATA_IN -> {
                commandOf(pdu.tag()).takeData(pdu);
                completion = pdu.has(Pdu.HAS_STATUS) ? onResponse(pdu, current) : CommandDispatcher::nothing;
            }
            case Pdu.READY_TO_TRANSFER -> commandOf(pdu.tag()).answerR2t(pdu, current);
            case Pdu.REJECT -> completion = onReject(RejectPdu.of(pdu), current);
            default -> {
                if (UnsolicitedPduHandler.isScsiEvent(pdu)) {
                    byte[] sense = CommandOutcome.senseIn(pdu);
                    onSense(pdu.lun(), Sense.decode(sense), CommandOutcome.isDeferred(sense), current);
                } else {
                    current.unsolicited.take(pdu);
                }
            }
        }
        send();
        return completion;
    }

    private ScsiCommand commandOf(int tag) throws ProtocolException {
        ScsiCommand command = sent.get(tag);
        if (command == null) {
            throw new ProtocolException("the target answers a command that was not sent");
        }
        return command;
    }

    private Runnable onResponse(Pdu response, InitiatorConnection current) throws ProtocolException {
        ScsiCommand command = commandOf(response.tag());
        command.takeResidual(response);
        CommandOutcome outcome = CommandOutcome.of(command, response);
        quietSince = Verbena.nanoTime();
        IOException failure = outcome.failure();
        if (failure == null) {
            failure = onSuccess(command);
        } else if (failure instanceof ScsiException sense) {
            onSense(command.lun, sense, outcome.isDeferred(), current);
        }
        takeBack(command);
        if (!command.isAbandoned && apply(outcome.remedy(), command)) {
            return CommandDispatcher::nothing;
        }
        // Neither a refusal that has lasted, nor an internal command after a login, shows that the callers are being
        // served.
        if (!command.isInternal && (failure == null || !command.wasDeferred)) {
            unansweredSince = quietSince;
            answers++;
        }
        return end(command, command.kind == Kind.BARRIER && !command.wasDeferred ? null : failure);
    }

    /** Returns why the command fails all the same, or else null. */
    private static @Nullable IOException onSuccess(ScsiCommand command) {
        OpenDisk disk = command.disk;
        if (disk != null && command.writes() && !command.isAbandoned) {
            disk.cache.onWritten(command.position(), command.to);
        }
        return disk != null && command.kind == Kind.FLUSH ? disk.cache.onFlushed(command) : null;
    }

    private void onSense(long lun, ScsiException sense, boolean isDeferred, InitiatorConnection current) {
        if (disks.onSense(lun, sense, isDeferred)) {
            current.needsCheck = true;
            if (OpenDisks.mayHaveEndedCommands(sense) && sent.values().stream().anyMatch(other -> !other.isInternal)) {
                current.logOutWithin(CLEARED_TIMEOUT);
            }
        }
    }

    private void takeBack(ScsiCommand command) {
        sent.remove(command.itt);
        command.revoke();
        if (command.kind == Kind.FLUSH) {
            requireNonNull(command.disk).cache.onFlushUndone(command);
        }
    }

    /** Returns whether the command will be sent again. */
    private boolean apply(CommandOutcome.RecoveryAction remedy, ScsiCommand command) {
        return switch (remedy) {
            case NONE -> false;
            case RETRY -> hasRetry(command) && retry(command);
            case RETRY_LATER -> hasRetry(command) && deferred.add(command);
            case WAIT -> hasTime(command) && deferred.add(command);
            case SEND_FEWER -> {
                queueDepth = Math.max(1, sent.size());
                yield hasTime(command) && (sent.isEmpty() ? deferred.add(command) : retry(command));
            }
            case SEND_REST -> (skipMoved(command) || hasRetry(command)) && retry(command);
            case SHORTEN -> {
                requireNonNull(command.disk).lacksLongCommands = true;
                yield hasRetry(command) && retry(command);
            }
            case START_UNIT ->
                hasRetry(command) && addUnawaited(command.lun, LogicalUnitInfo.startUnit()) && deferred.add(command);
        };
    }

    /** The part of a write that is acknowledged is not sent again, so from now on the target can lose it. */
    private static boolean skipMoved(ScsiCommand command) {
        long from = command.position();
        boolean hasMoved = command.skipMoved();
        if (command.writes()) {
            requireNonNull(command.disk).cache.onWritten(from, command.position());
        }
        return hasMoved;
    }

    private static boolean hasRetry(ScsiCommand command) {
        return command.retries++ < MAX_RETRIES;
    }

    private boolean hasTime(ScsiCommand command) {
        if (!command.wasDeferred) {
            command.wasDeferred = true;
            command.deferredSince = command.isInternal ? quietSince : unansweredSince;
        }
        return quietSince - command.deferredSince < patience.failAfter().toNanos();
    }

    private boolean retry(ScsiCommand command) {
        if (command.isInternal) {
            internal.addFirst(command);
        } else {
            queue.retry(command);
        }
        return true;
    }

    private boolean addUnawaited(long lun, ByteBuffer descriptor) {
        ScsiCommand command = ScsiCommand.withoutData(Kind.REPORT, lun, descriptor);
        command.isInternal = true;
        command.isAbandoned = true;
        return internal.size() >= CommandQueue.WINDOW || internal.add(command);
    }

    private Runnable end(ScsiCommand command, @Nullable IOException failure) {
        if (!command.isInternal) {
            queue.end(command);
        }
        return failure == null ? () -> command.done.complete(null) : () -> command.done.completeExceptionally(failure);
    }

    /** A rejected command has not run, and leaves a gap in the CmdSNs, which a resend or a new login must close (RFC 7143, 7.3). */
    private Runnable onReject(RejectPdu reject, InitiatorConnection current) throws ProtocolException {
        if (reject.opcode() != Pdu.COMMAND) {
            current.unsolicited.take(reject);
            return CommandDispatcher::nothing;
        }
        ScsiCommand command = commandOf(reject.tag());
        takeBack(command);
        if (reject.allowsResend() && !command.isAbandoned && hasRetry(command)) {
            transmit(command, current);
            return CommandDispatcher::nothing;
        }
        current.logOut();
        return reject.awaitsLogout() && !command.isAbandoned && retry(command)
                ? CommandDispatcher::nothing
                : end(command, reject.toException());
    }

    /**
     * Stops a command from being sent or retried. If the target has it, later commands still wait for its end.
     *
     * @param freesMemory whether its memory must be left alone when this returns. That can cost the connection
     */
    void abandon(ScsiCommand command, boolean freesMemory) {
        InitiatorConnection reaching = null;
        boolean isWithdrawn = false;
        PduTransport transport;
        synchronized (this) {
            command.isAbandoned = true;
            if (!command.equals(sent.get(command.itt))) {
                deferred.remove(command);
                isWithdrawn = queue.withdraw(command);
            } else if (freesMemory && !command.detach()) {
                reaching = connection;
            }
            transport = isWithdrawn ? send() : null;
        }
        if (reaching != null) {
            reaching.abort("a command was cancelled while the target could reach its memory");
        }
        if (isWithdrawn) {
            command.done.completeExceptionally(abandonment());
            flushElsewhere(transport);
        }
    }

    private static IOException abandonment() {
        return new IOException("the command was given up");
    }

    synchronized long answers() {
        return answers;
    }

    synchronized Duration unansweredFor() {
        return queue.size() == 0 ? Duration.ZERO : Duration.ofNanos(Verbena.nanoTime() - unansweredSince);
    }

    void onTick() {
        PduTransport transport;
        synchronized (this) {
            InitiatorConnection current = connection;
            if (current == null) {
                return;
            }
            if ((queue.size() > 0 || !sent.isEmpty() || !internal.isEmpty())
                    && patience.endsConnection(Duration.ofNanos(Verbena.nanoTime() - quietSince), unansweredFor())) {
                current.transport.abort("it is silent");
            }
            boolean logsOut = current.checkLogoutDeadline();
            if (!logsOut && deferred.isEmpty() && queueDepth == CommandQueue.WINDOW) {
                return;
            }
            queueDepth = Math.min(queueDepth + 1, CommandQueue.WINDOW);
            deferred.reversed().forEach(this::retry);
            deferred.clear();
            transport = send();
        }
        flushElsewhere(transport);
    }

    /** A flush can wait for a target that has stopped. */
    private static void flushElsewhere(@Nullable PduTransport transport) {
        if (transport != null) {
            Thread.startVirtualThread(transport::flush);
        }
    }

    /** Only internal commands are sent until {@link #onChecked}. */
    synchronized void onLoggedIn(InitiatorConnection opened) {
        connection = opened;
        hasWritesInDoubt = false;
        quietSince = Verbena.nanoTime();
    }

    /** Returns whether the target has no command left, so that the receiving thread can do what the pause is for. */
    synchronized boolean isDrained() {
        if (sent.isEmpty()) {
            requireNonNull(connection).onDrained();
        }
        return sent.isEmpty();
    }

    /** Fails the commands for the disks that are gone or could not be checked, and sends the others. */
    void onChecked() {
        Map<ScsiCommand, IOException> failed;
        synchronized (this) {
            failed = withdraw(command -> command.disk == null ? null : command.disk.fault());
            requireNonNull(connection).needsCheck = false;
            send();
        }
        failed.forEach((command, cause) -> command.done.completeExceptionally(cause));
    }

    private static @Nullable IOException replacementOf(ScsiCommand command) {
        return command.disk == null ? null : command.disk.replacement();
    }

    /** Removes the callers' commands for which there is a failure. The target has none of them. */
    private Map<ScsiCommand, IOException> withdraw(Function<ScsiCommand, @Nullable IOException> failureOf) {
        Map<ScsiCommand, IOException> failed = new LinkedHashMap<>();
        queue.all().forEach(command -> failed.computeIfAbsent(command, failureOf));
        failed.keySet().forEach(queue::withdraw);
        deferred.removeIf(failed::containsKey);
        return failed;
    }

    /** Puts the sent commands back, in their order, once their transport is closed. Returns how many of the callers' there were. */
    int onLost() {
        List<ScsiCommand> unanswered;
        Map<ScsiCommand, IOException> failed;
        synchronized (this) {
            connection = null;
            unanswered = List.copyOf(sent.values());
            hasWritesInDoubt |= unanswered.stream().anyMatch(ScsiCommand::writes);
            unanswered.forEach(this::takeBack);
            unanswered.forEach(ScsiCommand::onTransportClosed);
            deferred.reversed().forEach(this::retry);
            deferred.clear();
            unanswered.reversed().forEach(this::retry);
            internal.clear();
            failed = withdraw(command -> command.isAbandoned ? abandonment() : null);
        }
        failed.forEach((command, cause) -> command.done.completeExceptionally(cause));
        return (int) unanswered.stream().filter(command -> !command.isInternal).count();
    }

    /** Returns whether the target may still run a write of a connection that is lost. The next login ends that. */
    synchronized boolean hasWritesInDoubt() {
        return hasWritesInDoubt;
    }

    synchronized void awaitAny() throws InterruptedException {
        while (queue.size() == 0) {
            wait();
        }
    }

    synchronized void logOut() {
        requireNonNull(connection).logOut();
    }

    /** Sends nothing new, and logs out once the writes in flight have their responses. Returns whether there is a connection. */
    synchronized boolean startClosing() {
        isClosing = true;
        flushElsewhere(send());
        return connection != null;
    }

    /** There is no connection, so their memory is free. */
    void fail(IOException cause, boolean forGood) {
        Map<ScsiCommand, IOException> failed;
        synchronized (this) {
            closed = forGood ? cause : null;
            failed = withdraw(_ -> cause);
        }
        failed.keySet().forEach(command -> command.done.completeExceptionally(cause));
    }

    private static void nothing() {}
}
