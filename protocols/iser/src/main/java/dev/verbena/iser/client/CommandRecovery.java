package dev.verbena.iser.client;

import static java.util.Objects.requireNonNull;

import dev.verbena.Device;
import dev.verbena.common.Patience;
import dev.verbena.iser.ScsiException;
import dev.verbena.iser.scsi.Sense;
import dev.verbena.iser.wire.Pdu;
import java.io.IOException;
import java.time.Duration;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Decides what a response means for its command (SAM-5, 5.3; SPC-4, 4.5), when a session sends a command again, and when its patience with
 * a command or a connection ends. Guarded by the {@link CommandDispatcher}'s monitor.
 */
final class CommandRecovery {
    private static final Outcome GOOD = new Outcome(false, (IOException) null);
    private static final int MAX_RETRIES = 16;
    private static final int CHECK_CONDITION = 0x02;
    private static final int BUSY = 0x08;
    private static final int RESERVATION_CONFLICT = 0x18;
    private static final int TASK_SET_FULL = 0x28;
    private static final int ACA_ACTIVE = 0x30;
    private static final int TASK_ABORTED = 0x40;
    private static final int NO_SENSE = 0;
    private static final int NOT_READY = 2;
    private static final int ABORTED_COMMAND = 0xB;
    private static final int NEEDS_START = 0x0402;

    /** Becoming ready, or in an operation that ends by itself, such as a format, a self-test or a change of path. */
    private static final Set<Integer> READY_LATER = Set.of(
            0x0401, 0x0404, 0x0405, 0x0406, 0x0407, 0x0408, 0x0409, 0x040A, 0x0411, 0x0414, 0x041A, 0x041B, 0x3E00);

    /** How many may be in flight. It falls at TASK SET FULL, and rises by one at each tick. */
    int queueDepth = CommandQueue.WINDOW;

    /** How many responses have shown that the callers are being served. */
    long answers;

    private final Device device;
    private final Patience patience;
    private final CommandQueue queue;

    /** Both count from the last response, or from the first command after a lull. The first starts anew with each login. */
    private long quietSince;

    private long unansweredSince;

    CommandRecovery(Device device, Patience patience, CommandQueue queue) {
        this.device = device;
        this.patience = patience;
        this.queue = queue;
    }

    void restartSilence() {
        quietSince = device.nanoTime();
    }

    void restartPatience() {
        unansweredSince = quietSince;
    }

    Duration unansweredFor() {
        return queue.size() == 0 ? Duration.ZERO : Duration.ofNanos(device.nanoTime() - unansweredSince);
    }

    boolean isSilentTooLong() {
        return patience.endsConnection(Duration.ofNanos(device.nanoTime() - quietSince), unansweredFor());
    }

    /** Queues a command again if that may help. {@code others} counts the other commands in flight. */
    Outcome onResponse(ScsiCommand command, Pdu response, int others) {
        restartSilence();
        if (response.opcode() == Pdu.RESPONSE && response.byteAt(2) != 0) {
            // The status is undefined (RFC 7143, 11.4.3).
            return new Outcome(retry(command), "the target fails a command with response " + response.byteAt(2));
        }
        return switch (response.byteAt(3)) {
            case 0 -> checkCount(command, response);
            case CHECK_CONDITION -> onCheckCondition(command, response);
            case BUSY, ACA_ACTIVE -> new Outcome(waitFor(command), "the disk is busy");
            case TASK_SET_FULL -> {
                queueDepth = Math.max(1, others);
                // It goes again when another has ended.
                boolean isQueued = others == 0 ? waitFor(command) : hasTime(command) && queue.retry(command);
                yield new Outcome(isQueued, "the disk's task set is full");
            }
            case TASK_ABORTED -> new Outcome(waitFor(command), "the target aborts the command");
            case RESERVATION_CONFLICT -> new Outcome(false, "another initiator has reserved the disk");
            default -> new Outcome(false, "the target fails a command with SCSI status " + response.byteAt(3));
        };
    }

    /** A short transfer goes again for the blocks that it has not moved. */
    private Outcome checkCount(ScsiCommand command, Pdu response) {
        if (command.isTransfer() && response.has(Pdu.OVERFLOW)) {
            return new Outcome(false, "the target expects more bytes for these blocks; its block size has changed");
        }
        if (!command.isTransfer() || command.moved == command.remaining()) {
            return GOOD;
        }
        String failure = "the target has moved only " + command.moved + " of " + command.remaining() + " bytes";
        boolean hasAdvanced = !command.isAbandoned && command.skipMoved();
        return new Outcome(hasAdvanced ? queue.retry(command) : retry(command), failure);
    }

    private Outcome onCheckCondition(ScsiCommand command, Pdu response) {
        ScsiException sense = Sense.decode(response.senseData());
        if (Sense.isDeferred(response.senseData())) {
            return new Outcome(retry(command), sense);
        }
        boolean isUnknown = Sense.INVALID_OPCODE.matches(sense);
        boolean hasNoCache = command.kind == ScsiCommand.Kind.FLUSH
                && requireNonNull(command.disk).mayLackFlush();
        if (sense.senseKey() == Sense.RECOVERED_ERROR || (hasNoCache && isUnknown)) {
            return checkCount(command, response);
        }
        if (isUnknown && command.isTransfer() && !command.usedCdb10) {
            requireNonNull(command.disk).lacksLongCommands = true;
            return new Outcome(retry(command), sense);
        }
        boolean isQueued = switch (sense.senseKey()) {
            case NO_SENSE, Sense.UNIT_ATTENTION -> retry(command);
            case ABORTED_COMMAND -> hasRetry(command) && queue.defer(command);
            case NOT_READY ->
                sense.additionalSense() == NEEDS_START
                        ? hasRetry(command)
                                && queue.addUnawaited(command.lun, LogicalUnitInfo.startUnit())
                                && queue.defer(command)
                        : READY_LATER.contains(sense.additionalSense()) && waitFor(command);
            default -> false;
        };
        return new Outcome(isQueued, sense);
    }

    /** Sends it again at once, a few times. */
    private boolean retry(ScsiCommand command) {
        return hasRetry(command) && queue.retry(command);
    }

    /** Sends it again at each tick, for as long as the patience lasts. */
    private boolean waitFor(ScsiCommand command) {
        return hasTime(command) && queue.defer(command);
    }

    static boolean hasRetry(ScsiCommand command) {
        return !command.isAbandoned && command.retries++ < MAX_RETRIES;
    }

    private boolean hasTime(ScsiCommand command) {
        if (!command.wasDeferred && !command.isAbandoned) {
            command.wasDeferred = true;
            command.deferredSince = command.isInternal ? quietSince : unansweredSince;
        }
        return !command.isAbandoned
                && quietSince - command.deferredSince < patience.failAfter().toNanos();
    }

    /** Whether a command will be sent again, and what has gone wrong with it. */
    record Outcome(boolean isQueued, @Nullable IOException failure) {
        Outcome(boolean isQueued, String failure) {
            this(isQueued, new IOException(failure));
        }
    }
}
