package dev.verbena.iser.client;

import static java.util.Objects.requireNonNull;

import dev.verbena.LimitExceededException;
import dev.verbena.RdmaException;
import dev.verbena.Task;
import dev.verbena.Worker;
import dev.verbena.common.Patience;
import dev.verbena.iser.ScsiException;
import dev.verbena.iser.client.ScsiCommand.Kind;
import dev.verbena.iser.scsi.Sense;
import dev.verbena.iser.wire.Pdu;
import dev.verbena.iser.wire.PduTransport;
import dev.verbena.iser.wire.TcpTransport;
import java.io.IOException;
import java.net.ProtocolException;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The outstanding commands of a session: sends them, and matches the target's PDUs to them.
 *
 * <p>Thread-safe, and it never blocks under its monitor, so a worker's task may call it. The monitor also guards the queue, the recovery,
 * each {@link ScsiCommand}, and the {@link InitiatorConnection} once that has logged in. Futures are completed outside the monitor.
 */
final class CommandDispatcher {
    private static final int MAX_OUTSTANDING = 4096;
    private static final Duration TICK = Duration.ofMillis(100);

    /** How long the commands in flight have for their responses, once the target says that it may have ended some without. */
    private static final Duration CLEARED_TIMEOUT = Duration.ofSeconds(10);

    private final OpenDisks disks;
    private final CommandQueue queue = new CommandQueue();
    private final CommandRecovery recovery;
    private final Map<Integer, ScsiCommand> sent = new LinkedHashMap<>();

    /** Checks the timeouts and retries the deferred commands, while there is anything to wait for. */
    private final Task tick;

    private @Nullable InitiatorConnection connection;
    private @Nullable IOException closed;
    private boolean isTicking;
    private boolean isClosing;
    private boolean hasWritesInDoubt;
    private int lastItt;

    CommandDispatcher(Worker worker, Patience patience, OpenDisks disks) {
        this.disks = disks;
        recovery = new CommandRecovery(worker.device(), patience, queue);
        tick = worker.newTask(this::onTick);
    }

    /** Returns the transport to flush, if there is one. */
    synchronized @Nullable PduTransport add(ScsiCommand command) {
        IOException refusal = closed != null ? closed : command.disk == null ? null : command.disk.replacement();
        if (refusal != null) {
            // Nothing depends on it yet.
            command.done.completeExceptionally(refusal);
            return null;
        }
        if (queue.size() == MAX_OUTSTANDING) {
            throw new IllegalStateException(MAX_OUTSTANDING + " commands are outstanding; wait for some");
        }
        if (queue.size() == 0) {
            recovery.restartSilence();
            recovery.restartPatience();
            notifyAll();
        }
        if (connection != null && !connection.needsCheck && command.disk != null && command.disk.checkFailure != null) {
            connection.needsCheck = true;
            // The response wakes the session's thread.
            queue.addUnawaited(command.lun, LogicalUnitInfo.testUnitReady());
        }
        queue.add(command);
        return send();
    }

    /** Adds a command of the session's own, which goes even while the callers' commands wait. */
    synchronized void addInternal(ScsiCommand command) {
        if (sent.isEmpty()) {
            recovery.restartSilence();
        }
        queue.addInternal(command);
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
        for (ScsiCommand next;
                sent.size() < recovery.queueDepth
                        && current.hasRoom()
                        && (next = queue.poll(current.isPaused() || isClosing)) != null; ) {
            next.cmdSn = current.cmdSn++;
            transmit(next, current);
        }
        if (!isTicking && (isAwaitingResponse() || current.hasDeadline || recovery.queueDepth < CommandQueue.WINDOW)) {
            isTicking = true;
            tick.scheduleAfter(TICK);
        }
        return current.transport;
    }

    /** For a caller that must not wait for a target that has stopped, as a flush can. */
    private void sendWithoutBlocking() {
        if (send() instanceof TcpTransport stream) {
            Thread.startVirtualThread(stream::flush);
        }
    }

    private boolean isAwaitingResponse() {
        return queue.size() > 0 || queue.hasInternal() || !sent.isEmpty();
    }

    private void transmit(ScsiCommand command, InitiatorConnection current) {
        lastItt = lastItt % Integer.MAX_VALUE + 1;
        command.itt = lastItt;
        sent.put(lastItt, command);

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
                    onSense(pdu.lun(), pdu.senseData(), current);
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
        CommandRecovery.Outcome outcome = recovery.onResponse(command, response, sent.size() - 1);
        IOException failure = outcome.failure() == null ? command.onSuccess() : outcome.failure();
        if (failure instanceof ScsiException) {
            onSense(command.lun, response.senseData(), current);
        }
        takeBack(command);
        if (outcome.isQueued()) {
            return CommandDispatcher::nothing;
        }
        // Neither a refusal that has lasted, nor an internal command, shows that the callers are being served.
        if (!command.isInternal && (failure == null || !command.wasDeferred)) {
            recovery.restartPatience();
            recovery.answers++;
        }
        return end(command, command.kind == Kind.BARRIER && !command.wasDeferred ? null : failure);
    }

    private void onSense(long lun, byte[] senseData, InitiatorConnection current) {
        ScsiException sense = Sense.decode(senseData);
        if (disks.onSense(lun, sense, Sense.isDeferred(senseData))) {
            current.needsCheck = true;
            if (OpenDisks.mayHaveEndedCommands(sense) && sent.values().stream().anyMatch(other -> !other.isInternal)) {
                current.logOutWithin(CLEARED_TIMEOUT);
            }
        }
    }

    private void takeBack(ScsiCommand command) {
        sent.remove(command.itt);
        command.takeBack();
    }

    private Runnable end(ScsiCommand command, @Nullable IOException failure) {
        queue.remove(command);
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
        if (reject.allowsResend() && CommandRecovery.hasRetry(command)) {
            transmit(command, current);
            return CommandDispatcher::nothing;
        }
        current.logOut();
        return reject.awaitsLogout() && !command.isAbandoned && queue.retry(command)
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
        synchronized (this) {
            command.isAbandoned = true;
            if (!command.equals(sent.get(command.itt))) {
                isWithdrawn = queue.remove(command);
                sendWithoutBlocking();
            } else if (freesMemory && !command.detach()) {
                reaching = connection;
            }
        }
        if (reaching != null) {
            reaching.transport.reset("a command was cancelled while the target could reach its memory");
        }
        if (isWithdrawn) {
            command.done.completeExceptionally(abandonment());
        }
    }

    private static IOException abandonment() {
        return new IOException("the command was given up");
    }

    synchronized long answers() {
        return recovery.answers;
    }

    synchronized Duration unansweredFor() {
        return recovery.unansweredFor();
    }

    private synchronized void onTick() {
        isTicking = false;
        if (connection != null) {
            if (isAwaitingResponse() && recovery.isSilentTooLong()) {
                connection.transport.abort("it is silent");
            }
            connection.checkLogoutDeadline();
            recovery.queueDepth = Math.min(recovery.queueDepth + 1, CommandQueue.WINDOW);
            queue.retryDeferred();
            sendWithoutBlocking();
        }
    }

    /** Only internal commands are sent until {@link #onChecked}. */
    synchronized void onLoggedIn(InitiatorConnection opened) {
        connection = opened;
        hasWritesInDoubt = false;
        recovery.restartSilence();
    }

    /** Returns whether the target has no command left, so that the session's thread can do what the pause is for. */
    synchronized boolean isDrained() {
        if (sent.isEmpty()) {
            requireNonNull(connection).onDrained();
        }
        return sent.isEmpty();
    }

    /** Returns what fails the commands for the disks that are gone or could not be checked, and sends the others. */
    synchronized Runnable onChecked() {
        Runnable failures = queue.withdrawAll(command -> command.disk == null ? null : command.disk.fault());
        requireNonNull(connection).needsCheck = false;
        send();
        return failures;
    }

    /** Puts the sent commands back, in their order, once their transport is closed. Returns how many of the callers' there were. */
    int onLost() {
        List<ScsiCommand> unanswered;
        Runnable failures;
        synchronized (this) {
            connection = null;
            unanswered = List.copyOf(sent.values());
            sent.clear();
            hasWritesInDoubt |= unanswered.stream().anyMatch(ScsiCommand::writes);
            unanswered.forEach(ScsiCommand::onTransportClosed);
            queue.retryDeferred();
            unanswered.reversed().forEach(queue::retry);
            queue.dropInternal();
            failures = queue.withdrawAll(command -> command.isAbandoned ? abandonment() : null);
        }
        failures.run();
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
        send();
    }

    /** Sends nothing new, and logs out once the writes in flight have their responses. Returns whether there is a connection. */
    synchronized boolean startClosing() {
        isClosing = true;
        sendWithoutBlocking();
        return connection != null;
    }

    /** Returns what fails all commands. There is no connection, so their memory is free. */
    synchronized Runnable failAll(IOException cause, boolean forGood) {
        closed = forGood ? cause : null;
        return queue.withdrawAll(_ -> cause);
    }

    private static void nothing() {}
}
