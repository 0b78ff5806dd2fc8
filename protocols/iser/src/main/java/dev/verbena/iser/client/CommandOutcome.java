package dev.verbena.iser.client;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.iser.ScsiException;
import dev.verbena.iser.scsi.Sense;
import dev.verbena.iser.wire.Pdu;
import java.io.IOException;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What a response means for its command (SAM-5, 5.3; SPC-4, 4.5).
 *
 * @param failure what the caller gets if the remedy is none, or is used up
 * @param isDeferred whether the sense is that of an earlier command, so that this one has not run
 */
record CommandOutcome(RecoveryAction remedy, @Nullable IOException failure, boolean isDeferred) {
    static final CommandOutcome GOOD = new CommandOutcome(RecoveryAction.NONE, null, false);
    static final int RECOVERED_ERROR = 1;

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
    private static final int INVALID_OPCODE = 0x2000;
    private static final Set<Integer> DEFERRED_FORMATS = Set.of(0x71, 0x73);

    /** Becoming ready, or in an operation that ends by itself, such as a format, a self-test or a change of path. */
    private static final Set<Integer> READY_LATER = Set.of(
            0x0401, 0x0404, 0x0405, 0x0406, 0x0407, 0x0408, 0x0409, 0x040A, 0x0411, 0x0414, 0x041A, 0x041B, 0x3E00);

    static CommandOutcome of(ScsiCommand command, Pdu response) {
        if (response.opcode() == Pdu.RESPONSE && response.byteAt(2) != 0) {
            // The status is undefined (RFC 7143, 11.4.3).
            return of(RecoveryAction.RETRY, "the target fails a command with response " + response.byteAt(2));
        }
        int status = response.byteAt(3);
        return switch (status) {
            case 0 -> ofCount(command, response);
            case CHECK_CONDITION ->
                ofSense(command, response, response.opcode() == Pdu.RESPONSE ? senseIn(response) : new byte[0]);
            case BUSY, ACA_ACTIVE -> of(RecoveryAction.WAIT, "the disk is busy");
            case TASK_SET_FULL -> of(RecoveryAction.SEND_FEWER, "the disk's task set is full");
            case TASK_ABORTED -> of(RecoveryAction.WAIT, "the target aborts the command");
            case RESERVATION_CONFLICT -> of(RecoveryAction.NONE, "another initiator has reserved the disk");
            default -> of(RecoveryAction.NONE, "the target fails a command with SCSI status " + status);
        };
    }

    private static CommandOutcome of(RecoveryAction remedy, String failure) {
        return new CommandOutcome(remedy, new IOException(failure), false);
    }

    /** Returns the sense data of a response or an asynchronous message, which follows its length. */
    static byte[] senseIn(Pdu pdu) {
        return pdu.data.asSlice(Math.min(2, pdu.dataLength())).toArray(JAVA_BYTE);
    }

    static boolean isDeferred(byte[] sense) {
        return sense.length > 0 && DEFERRED_FORMATS.contains(sense[0] & 0x7F);
    }

    static boolean isUnknownCommand(@Nullable IOException failure) {
        return failure instanceof ScsiException sense
                && sense.senseKey() == Sense.ILLEGAL_REQUEST
                && sense.additionalSense() == INVALID_OPCODE;
    }

    private static CommandOutcome ofCount(ScsiCommand command, Pdu response) {
        if (!command.isTransfer()) {
            return GOOD;
        }
        if (response.has(Pdu.OVERFLOW)) {
            return of(
                    RecoveryAction.NONE, "the target expects more bytes for these blocks; its block size has changed");
        }
        return command.moved == command.remaining()
                ? GOOD
                : of(
                        RecoveryAction.SEND_REST,
                        "the target has moved only " + command.moved + " of " + command.remaining() + " bytes");
    }

    private static CommandOutcome ofSense(ScsiCommand command, Pdu response, byte[] bytes) {
        ScsiException sense = Sense.decode(bytes);
        if (isDeferred(bytes)) {
            return new CommandOutcome(RecoveryAction.RETRY, sense, true);
        }
        OpenDisk disk = command.disk;
        boolean hasNoCache = command.kind == ScsiCommand.Kind.FLUSH && disk != null && disk.mayLackFlush();
        if (sense.senseKey() == RECOVERED_ERROR || (hasNoCache && isUnknownCommand(sense))) {
            return ofCount(command, response);
        }
        RecoveryAction remedy = switch (sense.senseKey()) {
            case NO_SENSE, Sense.UNIT_ATTENTION -> RecoveryAction.RETRY;
            case ABORTED_COMMAND -> RecoveryAction.RETRY_LATER;
            case NOT_READY ->
                sense.additionalSense() == NEEDS_START
                        ? RecoveryAction.START_UNIT
                        : READY_LATER.contains(sense.additionalSense()) ? RecoveryAction.WAIT : RecoveryAction.NONE;
            default ->
                command.isTransfer() && !command.usedCdb10 && isUnknownCommand(sense)
                        ? RecoveryAction.SHORTEN
                        : RecoveryAction.NONE;
        };
        return new CommandOutcome(remedy, sense, false);
    }

    enum RecoveryAction {
        /** The command has ended. */
        NONE,
        /** Send it again at once, a few times. */
        RETRY,
        /** Send it again at the next tick, a few times. */
        RETRY_LATER,
        /** Send it again at each tick, for as long as the patience lasts. */
        WAIT,
        /** Send it again when another has ended. */
        SEND_FEWER,
        /** Send it again for the blocks that it has not moved. */
        SEND_REST,
        /** Send it again with a descriptor of 10 bytes. */
        SHORTEN,
        /** Send it again after a START STOP UNIT. */
        START_UNIT
    }
}
