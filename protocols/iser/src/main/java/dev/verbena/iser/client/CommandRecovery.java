package dev.verbena.iser.client;

import static java.util.Objects.requireNonNull;

import dev.verbena.Device;
import dev.verbena.common.Patience;
import java.time.Duration;

/**
 * Decides when a session sends a command again, and when its patience with a command or a connection ends. Guarded by the
 * {@link CommandDispatcher}'s monitor.
 */
final class CommandRecovery {
    private static final int MAX_RETRIES = 16;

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

    /** Returns whether the command will be sent again. */
    boolean apply(CommandOutcome.RecoveryAction remedy, ScsiCommand command, int inFlight) {
        return switch (remedy) {
            case NONE -> false;
            case RETRY -> hasRetry(command) && queue.retry(command);
            case RETRY_LATER -> hasRetry(command) && queue.defer(command);
            case WAIT -> hasTime(command) && queue.defer(command);
            case SEND_FEWER -> {
                queueDepth = Math.max(1, inFlight);
                yield hasTime(command) && (inFlight == 0 ? queue.defer(command) : queue.retry(command));
            }
            case SEND_REST -> (command.skipMoved() || hasRetry(command)) && queue.retry(command);
            case SHORTEN -> {
                requireNonNull(command.disk).lacksLongCommands = true;
                yield hasRetry(command) && queue.retry(command);
            }
            case START_UNIT ->
                hasRetry(command)
                        && queue.addUnawaited(command.lun, LogicalUnitInfo.startUnit())
                        && queue.defer(command);
        };
    }

    static boolean hasRetry(ScsiCommand command) {
        return command.retries++ < MAX_RETRIES;
    }

    private boolean hasTime(ScsiCommand command) {
        if (!command.wasDeferred) {
            command.wasDeferred = true;
            command.deferredSince = command.isInternal ? quietSince : unansweredSince;
        }
        return quietSince - command.deferredSince < patience.failAfter().toNanos();
    }
}
