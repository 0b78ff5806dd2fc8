package dev.verbena.iser.client;

import static java.util.Objects.requireNonNull;

import dev.verbena.LimitExceededException;
import dev.verbena.RdmaException;
import dev.verbena.Verbena;
import dev.verbena.common.Patience;
import dev.verbena.iser.ScsiException;
import dev.verbena.iser.client.Command.Kind;
import dev.verbena.iser.scsi.Sense;
import dev.verbena.iser.wire.Link;
import dev.verbena.iser.wire.Pdu;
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
 * The commands that have not ended: it sends them, takes their responses, and sends them again where that may help. Thread-safe.
 *
 * <p>Its lock also guards each {@link Command}, and the {@link Line} once that has logged in. No future completes under the lock.
 */
final class Commands {
    private static final int MAX_OUTSTANDING = 4096;
    private static final int MAX_RETRIES = 16;

    /** How long the commands in flight have for their responses, once the target says that it may have ended some without. */
    private static final Duration CLEARED_PATIENCE = Duration.ofSeconds(10);

    private final Patience patience;
    private final OpenDisks disks;
    private final Backlog backlog = new Backlog();
    private final ArrayDeque<Command> internal = new ArrayDeque<>();
    private final Map<Integer, Command> sent = new LinkedHashMap<>();

    /** Those that go again at the next tick. */
    private final List<Command> deferred = new ArrayList<>();

    private @Nullable Line line;
    private @Nullable IOException closed;
    private boolean isClosing;
    private boolean hasWritesInDoubt;

    /** How many may be in flight. It falls at TASK SET FULL, and rises by one at each tick. */
    private int depth = Backlog.WINDOW;

    private int tags;
    private long answers;

    /** Both count from the last response, or from the first command after a lull. The first starts anew with each login. */
    private long quietSince;

    private long unansweredSince;

    Commands(Patience patience, OpenDisks disks) {
        this.patience = patience;
        this.disks = disks;
    }

    /** Returns the link to flush, if there is one. */
    synchronized @Nullable Link add(Command command) {
        IOException refusal = closed != null ? closed : replacementOf(command);
        if (refusal != null) {
            // Nothing depends on it yet.
            command.done.completeExceptionally(refusal);
            return null;
        }
        if (backlog.size() == MAX_OUTSTANDING) {
            throw new IllegalStateException(MAX_OUTSTANDING + " commands are outstanding; wait for some");
        }
        if (backlog.size() == 0) {
            quietSince = Verbena.nanoTime();
            unansweredSince = quietSince;
            notifyAll();
        }
        if (line != null && !line.needsCheck && command.disk != null && command.disk.checkFailure != null) {
            line.needsCheck = true;
            // The response wakes the receiving thread.
            addUnawaited(command.lun, Unit.testUnitReady());
        }
        backlog.add(command);
        return send();
    }

    /** Adds a command of the receiving thread's, which goes even while the callers' commands wait. */
    synchronized void addInternal(Command command) {
        command.isInternal = true;
        quietSince = sent.isEmpty() ? Verbena.nanoTime() : quietSince;
        internal.add(command);
        send();
    }

    private @Nullable Link send() {
        Line current = line;
        if (current == null) {
            return null;
        }
        if (isClosing && sent.values().stream().noneMatch(Command::writes)) {
            current.logOut();
        }
        while (sent.size() < depth && current.hasRoom()) {
            Command next = !internal.isEmpty() || current.isPaused() || isClosing ? internal.poll() : backlog.poll();
            if (next == null) {
                break;
            }
            next.number = current.nextCommand++;
            transmit(next, current);
        }
        return current.link;
    }

    private void transmit(Command command, Line current) {
        tags = tags % Integer.MAX_VALUE + 1;
        command.tag = tags;
        sent.put(tags, command);
        if (command.kind == Kind.FLUSH) {
            requireNonNull(command.disk).cache.onFlushSent(command);
        }
        try {
            command.send(List.of(current.stamp(command.toPdu(current), command.number)), current);
        } catch (RdmaException | IllegalStateException | LimitExceededException e) {
            current.link.abort(String.valueOf(e.getMessage()));
        }
    }

    /** Takes a PDU from the target, and returns what is left to do without the lock. */
    synchronized Runnable take(Pdu pdu) throws IOException {
        Line current = requireNonNull(line);
        current.note(pdu);
        Runnable completion = Commands::nothing;
        switch (pdu.opcode()) {
            case Pdu.RESPONSE -> completion = onResponse(pdu, current);
            case Pdu.DATA_IN -> {
                commandOf(pdu.tag()).takeData(pdu);
                completion = pdu.has(Pdu.HAS_STATUS) ? onResponse(pdu, current) : Commands::nothing;
            }
            case Pdu.READY_TO_TRANSFER -> commandOf(pdu.tag()).answer(pdu, current);
            case Pdu.REJECT -> completion = onReject(Reject.of(pdu), current);
            default -> {
                if (Notices.isScsiEvent(pdu)) {
                    byte[] sense = Outcome.senseIn(pdu);
                    onSense(pdu.lun(), Sense.decode(sense), Outcome.isDeferred(sense), current);
                } else {
                    current.notices.take(pdu);
                }
            }
        }
        send();
        return completion;
    }

    private Command commandOf(int tag) throws ProtocolException {
        Command command = sent.get(tag);
        if (command == null) {
            throw new ProtocolException("the target answers a command that was not sent");
        }
        return command;
    }

    private Runnable onResponse(Pdu response, Line current) throws ProtocolException {
        Command command = commandOf(response.tag());
        command.takeResidual(response);
        Outcome outcome = Outcome.of(command, response);
        quietSince = Verbena.nanoTime();
        IOException failure = outcome.failure();
        if (failure == null) {
            failure = onSuccess(command);
        } else if (failure instanceof ScsiException sense) {
            onSense(command.lun, sense, outcome.isDeferred(), current);
        }
        takeBack(command);
        if (!command.isAbandoned && apply(outcome.remedy(), command)) {
            return Commands::nothing;
        }
        // Neither a refusal that has lasted, nor a question after a login, shows that the callers are being served.
        if (!command.isInternal && (failure == null || !command.wasDeferred)) {
            unansweredSince = quietSince;
            answers++;
        }
        return end(command, command.kind == Kind.BARRIER && !command.wasDeferred ? null : failure);
    }

    /** Returns why the command fails all the same, or else null. */
    private static @Nullable IOException onSuccess(Command command) {
        OpenDisk disk = command.disk;
        if (disk != null && command.writes() && !command.isAbandoned) {
            disk.cache.onWritten(command.position(), command.to);
        }
        return disk != null && command.kind == Kind.FLUSH ? disk.cache.onFlushed(command) : null;
    }

    private void onSense(long lun, ScsiException sense, boolean isDeferred, Line current) {
        if (disks.onSense(lun, sense, isDeferred)) {
            current.needsCheck = true;
            if (OpenDisks.mayHaveEndedCommands(sense) && sent.values().stream().anyMatch(other -> !other.isInternal)) {
                current.logOutWithin(CLEARED_PATIENCE);
            }
        }
    }

    private void takeBack(Command command) {
        sent.remove(command.tag);
        command.revoke();
        if (command.kind == Kind.FLUSH) {
            requireNonNull(command.disk).cache.onFlushUndone(command);
        }
    }

    /** Returns whether the command will be sent again. */
    private boolean apply(Outcome.Remedy remedy, Command command) {
        return switch (remedy) {
            case NONE -> false;
            case RETRY -> hasRetry(command) && retry(command);
            case RETRY_LATER -> hasRetry(command) && deferred.add(command);
            case WAIT -> hasTime(command) && deferred.add(command);
            case SEND_FEWER -> {
                depth = Math.max(1, sent.size());
                yield hasTime(command) && (sent.isEmpty() ? deferred.add(command) : retry(command));
            }
            case SEND_REST -> (skipMoved(command) || hasRetry(command)) && retry(command);
            case SHORTEN -> {
                requireNonNull(command.disk).lacksLongCommands = true;
                yield hasRetry(command) && retry(command);
            }
            case START_UNIT ->
                hasRetry(command) && addUnawaited(command.lun, Unit.startUnit()) && deferred.add(command);
        };
    }

    /** The part of a write that is acknowledged is not sent again, so from now on the target can lose it. */
    private static boolean skipMoved(Command command) {
        long from = command.position();
        boolean hasMoved = command.skipMoved();
        if (command.writes()) {
            requireNonNull(command.disk).cache.onWritten(from, command.position());
        }
        return hasMoved;
    }

    private static boolean hasRetry(Command command) {
        return command.retries++ < MAX_RETRIES;
    }

    private boolean hasTime(Command command) {
        if (!command.wasDeferred) {
            command.wasDeferred = true;
            command.deferredSince = command.isInternal ? quietSince : unansweredSince;
        }
        return quietSince - command.deferredSince < patience.failAfter().toNanos();
    }

    private boolean retry(Command command) {
        if (command.isInternal) {
            internal.addFirst(command);
        } else {
            backlog.retry(command);
        }
        return true;
    }

    private boolean addUnawaited(long lun, ByteBuffer descriptor) {
        Command command = Command.withoutData(Kind.REPORT, lun, descriptor);
        command.isInternal = true;
        command.isAbandoned = true;
        return internal.size() >= Backlog.WINDOW || internal.add(command);
    }

    private Runnable end(Command command, @Nullable IOException failure) {
        if (!command.isInternal) {
            backlog.end(command);
        }
        return failure == null ? () -> command.done.complete(null) : () -> command.done.completeExceptionally(failure);
    }

    /** A rejected command has not run, and leaves a gap in the CmdSNs, which a resend or a new login must close (RFC 7143, 7.3). */
    private Runnable onReject(Reject reject, Line current) throws ProtocolException {
        if (reject.opcode() != Pdu.COMMAND) {
            current.notices.take(reject);
            return Commands::nothing;
        }
        Command command = commandOf(reject.tag());
        takeBack(command);
        if (reject.allowsResend() && !command.isAbandoned && hasRetry(command)) {
            transmit(command, current);
            return Commands::nothing;
        }
        current.logOut();
        return reject.awaitsLogout() && !command.isAbandoned && retry(command)
                ? Commands::nothing
                : end(command, reject.toException());
    }

    /**
     * Sees to it that a command is not sent any more. If the target has it, later commands still wait for its end.
     *
     * @param freesMemory whether its memory must be left alone when this returns. That can cost the connection
     */
    void abandon(Command command, boolean freesMemory) {
        Line reaching = null;
        boolean isWithdrawn = false;
        Link link;
        synchronized (this) {
            command.isAbandoned = true;
            if (!command.equals(sent.get(command.tag))) {
                deferred.remove(command);
                isWithdrawn = backlog.withdraw(command);
            } else if (freesMemory && !command.detach()) {
                reaching = line;
            }
            link = isWithdrawn ? send() : null;
        }
        if (reaching != null) {
            reaching.cut("a command was cancelled while the target could reach its memory");
        }
        if (isWithdrawn) {
            command.done.completeExceptionally(abandonment());
            flushElsewhere(link);
        }
    }

    private static IOException abandonment() {
        return new IOException("the command was given up");
    }

    synchronized long answers() {
        return answers;
    }

    synchronized Duration unansweredFor() {
        return backlog.size() == 0 ? Duration.ZERO : Duration.ofNanos(Verbena.nanoTime() - unansweredSince);
    }

    void onTick() {
        Link link;
        synchronized (this) {
            Line current = line;
            if (current == null) {
                return;
            }
            if ((backlog.size() > 0 || !sent.isEmpty() || !internal.isEmpty())
                    && patience.endsConnection(Duration.ofNanos(Verbena.nanoTime() - quietSince), unansweredFor())) {
                current.link.abort("it is silent");
            }
            boolean logsOut = current.keepDeadline();
            if (!logsOut && deferred.isEmpty() && depth == Backlog.WINDOW) {
                return;
            }
            depth = Math.min(depth + 1, Backlog.WINDOW);
            deferred.reversed().forEach(this::retry);
            deferred.clear();
            link = send();
        }
        flushElsewhere(link);
    }

    /** A flush can wait for a target that has stopped. */
    private static void flushElsewhere(@Nullable Link link) {
        if (link != null) {
            Thread.startVirtualThread(link::flush);
        }
    }

    /** Only internal commands are sent until {@link #onChecked}. */
    synchronized void onLoggedIn(Line opened) {
        line = opened;
        hasWritesInDoubt = false;
        quietSince = Verbena.nanoTime();
    }

    /** For a pause. Returns whether the target has no command left, so that it is the receiving thread's turn. */
    synchronized boolean isDrained() {
        if (sent.isEmpty()) {
            requireNonNull(line).onDrained();
        }
        return sent.isEmpty();
    }

    /** Fails the commands for the disks that are gone or could not be checked, and sends the others. */
    void onChecked() {
        Map<Command, IOException> failed;
        synchronized (this) {
            failed = withdraw(command -> command.disk == null ? null : command.disk.fault());
            requireNonNull(line).needsCheck = false;
            send();
        }
        failed.forEach((command, cause) -> command.done.completeExceptionally(cause));
    }

    private static @Nullable IOException replacementOf(Command command) {
        return command.disk == null ? null : command.disk.replacement();
    }

    /** Removes the callers' commands for which there is a failure. The target has none of them. */
    private Map<Command, IOException> withdraw(Function<Command, @Nullable IOException> failureOf) {
        Map<Command, IOException> failed = new LinkedHashMap<>();
        backlog.all().forEach(command -> failed.computeIfAbsent(command, failureOf));
        failed.keySet().forEach(backlog::withdraw);
        deferred.removeIf(failed::containsKey);
        return failed;
    }

    /** Puts the sent commands back, in their order, once their link is closed. Returns how many of the callers' there were. */
    int onLost() {
        List<Command> unanswered;
        Map<Command, IOException> failed;
        synchronized (this) {
            line = null;
            unanswered = List.copyOf(sent.values());
            hasWritesInDoubt |= unanswered.stream().anyMatch(Command::writes);
            unanswered.forEach(this::takeBack);
            unanswered.forEach(Command::onLinkClosed);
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
        while (backlog.size() == 0) {
            wait();
        }
    }

    synchronized void logOut() {
        requireNonNull(line).logOut();
    }

    /** Sends nothing new, and logs out once the writes in flight have their responses. Returns whether there is a connection. */
    synchronized boolean startClosing() {
        isClosing = true;
        flushElsewhere(send());
        return line != null;
    }

    /** There is no connection, so their memory is free. */
    void fail(IOException cause, boolean forGood) {
        Map<Command, IOException> failed;
        synchronized (this) {
            closed = forGood ? cause : null;
            failed = withdraw(_ -> cause);
        }
        failed.keySet().forEach(command -> command.done.completeExceptionally(cause));
    }

    private static void nothing() {}
}
