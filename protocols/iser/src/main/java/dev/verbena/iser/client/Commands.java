package dev.verbena.iser.client;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.util.Objects.requireNonNull;

import dev.verbena.LimitExceededException;
import dev.verbena.RdmaException;
import dev.verbena.Verbena;
import dev.verbena.common.Patience;
import dev.verbena.iser.ScsiException;
import dev.verbena.iser.scsi.Sense;
import dev.verbena.iser.wire.Link;
import dev.verbena.iser.wire.Pdu;
import java.io.EOFException;
import java.io.IOException;
import java.net.ProtocolException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The commands that have no response yet: those that wait for the window or for a connection, and those that are sent. Thread-safe. */
final class Commands {
    private static final int IN_FLIGHT = 64;
    private static final int MAX_ATTENTIONS = 8;
    private static final int GOOD = 0x00;
    private static final int CHECK_CONDITION = 0x02;
    private static final int BUSY = 0x08;
    private static final int TASK_SET_FULL = 0x28;
    private static final int TASK_ABORTED = 0x40;

    private final ArrayDeque<Command> waiting = new ArrayDeque<>();
    private final Map<Integer, Command> sent = new LinkedHashMap<>();

    /** Those that the target was too busy for, which go again at the next tick. */
    private final List<Command> deferred = new ArrayList<>();

    private @Nullable Line line;
    private @Nullable IOException closed;
    private Set<Unit> gone = Set.of();
    private int tags;
    private long answers;

    /** Both count from the last response, or from the first command after a lull. The first starts anew with each login. */
    private long quietSince;

    private long unansweredSince;

    /** Returns the link to flush, if there is one. */
    synchronized @Nullable Link add(Command command, int limit) {
        IOException refusal = closed != null ? closed : changeOf(command);
        if (refusal != null) {
            command.done.completeExceptionally(refusal);
            return null;
        }
        if (count() == limit) {
            throw new IllegalStateException(limit + " commands are outstanding; wait for some");
        }
        if (count() == 0) {
            noteAnswer();
            notifyAll();
        }
        waiting.add(command);
        return send();
    }

    private int count() {
        return waiting.size() + sent.size() + deferred.size();
    }

    private @Nullable Link send() {
        Line current = line;
        if (current == null) {
            return null;
        }
        try {
            while (!waiting.isEmpty() && sent.size() < IN_FLIGHT && current.hasRoom()) {
                tags = tags % Integer.MAX_VALUE + 1;
                Pdu pdu = waiting.getFirst().toPdu(current, tags);
                sent.put(tags, waiting.removeFirst());
                current.link.send(current.stamp(pdu));
            }
        } catch (RdmaException | IllegalStateException | LimitExceededException e) {
            current.link.abort(String.valueOf(e.getMessage()));
        }
        return current.link;
    }

    /** Takes a PDU from the target, and returns what is left to do without the lock. */
    synchronized Runnable take(Pdu pdu) throws IOException {
        Line current = requireNonNull(line);
        current.note(pdu);
        Runnable completion = Commands::nothing;
        switch (pdu.opcode()) {
            case Pdu.RESPONSE -> completion = finish(pdu);
            case Pdu.DATA_IN -> {
                commandOf(pdu).takeData(pdu);
                completion = pdu.has(Pdu.HAS_STATUS) ? finish(pdu) : Commands::nothing;
            }
            case Pdu.READY_TO_TRANSFER -> current.link.send(commandOf(pdu).answer(pdu, current), Commands::nothing);
            case Pdu.NOP_IN -> answerPing(pdu, current);
            case Pdu.ASYNCHRONOUS -> {
                // Any event but one of SCSI's says that this connection should end.
                if (pdu.byteAt(36) != 0 && pdu.byteAt(36) < 5) {
                    throw new EOFException("the target asks for a new login");
                }
            }
            case Pdu.REJECT -> throw new ProtocolException("the target rejects a PDU, for the reason " + pdu.byteAt(2));
            default -> throw new ProtocolException("the target sends a PDU of type " + pdu.opcode());
        }
        send();
        return completion;
    }

    private static void answerPing(Pdu ping, Line current) {
        int tag = ping.get(Pdu.Field.TRANSFER_TAG);
        if (tag != Pdu.NO_TAG) {
            current.link.send(current.stamp(Pdu.of(Pdu.NOP_OUT | Pdu.IMMEDIATE, Pdu.FINAL, Pdu.NO_TAG))
                    .setLun(ping.lun())
                    .set(Pdu.Field.TRANSFER_TAG, tag));
        }
    }

    private Command commandOf(Pdu pdu) throws ProtocolException {
        Command command = sent.get(pdu.tag());
        if (command == null) {
            throw new ProtocolException("the target answers a command that was not sent");
        }
        return command;
    }

    private Runnable finish(Pdu response) throws ProtocolException {
        Command command = commandOf(response);
        sent.remove(response.tag());
        command.takeResidual(response);
        command.revoke();
        quietSince = Verbena.nanoTime();
        int status = response.byteAt(3);
        if (status == BUSY || status == TASK_SET_FULL || status == TASK_ABORTED) {
            deferred.add(command);
            return Commands::nothing;
        }
        noteAnswer();
        answers++;
        IOException failure = failureOf(command, response);
        if (failure instanceof ScsiException sense
                && sense.senseKey() == Sense.UNIT_ATTENTION
                && ++command.attentions < MAX_ATTENTIONS) {
            waiting.addFirst(command);
            return Commands::nothing;
        }
        return failure == null ? () -> command.done.complete(null) : () -> command.done.completeExceptionally(failure);
    }

    private static @Nullable IOException failureOf(Command command, Pdu response) {
        int status = response.byteAt(3);
        if (status == CHECK_CONDITION && response.opcode() == Pdu.RESPONSE) {
            return Sense.decode(
                    response.data.asSlice(Math.min(2, response.dataLength())).toArray(JAVA_BYTE));
        }
        if (status != GOOD || response.byteAt(2) != 0) {
            return new IOException(
                    "the target fails a command with response " + response.byteAt(2) + " and SCSI status " + status);
        }
        if (command.needsAll && response.has(Pdu.OVERFLOW)) {
            return new IOException("the target expects more bytes for these blocks; its block size has changed");
        }
        return command.needsAll && command.moved < command.length
                ? new IOException("the target has moved only " + command.moved + " of " + command.length + " bytes")
                : null;
    }

    private void noteAnswer() {
        quietSince = Verbena.nanoTime();
        unansweredSince = quietSince;
    }

    synchronized long answers() {
        return answers;
    }

    synchronized Duration unansweredFor() {
        return count() == 0 ? Duration.ZERO : Duration.ofNanos(Verbena.nanoTime() - unansweredSince);
    }

    void onTick(Patience patience) {
        Link link;
        synchronized (this) {
            if (line != null
                    && count() > 0
                    && (patience.endsConnection(Duration.ofNanos(Verbena.nanoTime() - quietSince), unansweredFor())
                            || (sent.isEmpty() && unansweredFor().compareTo(patience.failAfter()) > 0))) {
                line.link.abort("it is silent, or busy");
            }
            if (deferred.isEmpty()) {
                return;
            }
            waiting.addAll(deferred);
            deferred.clear();
            link = send();
        }
        if (link != null) {
            Thread.startVirtualThread(link::flush);
        }
    }

    /** Fails the commands for the disks that are gone, and sends the others. */
    void onLoggedIn(Line opened, Set<Unit> missing) {
        Map<Command, IOException> failed = new LinkedHashMap<>();
        synchronized (this) {
            line = opened;
            gone = missing;
            quietSince = Verbena.nanoTime();
            waiting.addAll(deferred);
            deferred.clear();
            waiting.forEach(command -> failed.computeIfAbsent(command, this::changeOf));
            waiting.removeIf(failed::containsKey);
            send();
        }
        failed.forEach((command, cause) -> command.done.completeExceptionally(cause));
    }

    private @Nullable IOException changeOf(Command command) {
        Unit unit = command.unit;
        return unit == null || !gone.contains(unit)
                ? null
                : new IOException("the target came back with another disk at LUN " + unit.lun()
                        + ": its size, block size or serial number has changed");
    }

    /** Puts the sent commands back, in their order, once their link is closed. Returns how many there were. */
    synchronized int onLost() {
        line = null;
        int count = sent.size();
        sent.values().forEach(Command::revoke);
        List.copyOf(sent.values()).reversed().forEach(waiting::addFirst);
        sent.clear();
        return count;
    }

    synchronized void awaitAny() throws InterruptedException {
        while (count() == 0) {
            wait();
        }
    }

    /** Returns the link to flush, if there is one. */
    synchronized @Nullable Link logOut() {
        if (line == null) {
            return null;
        }
        line.link.send(line.stamp(Line.logOut()));
        return line.link;
    }

    /** There is no connection, so their memory is free. */
    void fail(IOException cause, boolean forGood) {
        List<Command> failed;
        synchronized (this) {
            closed = forGood ? cause : null;
            failed = Stream.concat(waiting.stream(), deferred.stream()).toList();
            waiting.clear();
            deferred.clear();
        }
        failed.forEach(command -> command.done.completeExceptionally(cause));
    }

    private static void nothing() {}
}
