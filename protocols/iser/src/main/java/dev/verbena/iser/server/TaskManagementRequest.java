package dev.verbena.iser.server;

import dev.verbena.iser.scsi.LogicalUnits;
import dev.verbena.iser.scsi.Sense;
import dev.verbena.iser.wire.Pdu;
import java.util.List;

/** One task management function (RFC 7143, 11.5 and 11.6). It is answered once the commands that it aborts are off the disks. */
final class TaskManagementRequest {
    private static final int ABORT_TASK = 1;
    private static final int ABORT_TASK_SET = 2;
    private static final int CLEAR_TASK_SET = 4;
    private static final int RESET_UNIT = 5;
    private static final int WARM_RESET = 6;
    private static final int COLD_RESET = 7;
    private static final int REASSIGN = 8;

    private static final int COMPLETE = 0;
    private static final int NO_SUCH_TASK = 1;
    private static final int NO_SUCH_LUN = 2;
    private static final int CANNOT_REASSIGN = 4;
    private static final int NOT_SUPPORTED = 5;

    private final Target target;
    private final TargetSession session;
    private final Pdu request;
    private final int function;
    private final int lun;
    private int result;

    TaskManagementRequest(Target target, TargetSession session, Pdu request) {
        this.target = target;
        this.session = session;
        this.request = request;
        function = request.flags() & ~Pdu.FINAL;
        lun = LogicalUnits.numberOf(request.lun());
    }

    private boolean concerns(int other) {
        return function == WARM_RESET || function == COLD_RESET || other == lun;
    }

    /** Deals with its own session, under that one's lock. */
    void begin(TaskSet tasks) {
        target.counters.increment("task_managements");
        result = switch (function) {
            case ABORT_TASK -> !tasks.nexus.has(lun) ? NO_SUCH_LUN : abortTask(tasks);
            case ABORT_TASK_SET, CLEAR_TASK_SET, RESET_UNIT -> tasks.nexus.has(lun) ? COMPLETE : NO_SUCH_LUN;
            case WARM_RESET, COLD_RESET -> COMPLETE;
            case REASSIGN -> CANNOT_REASSIGN;
            default -> NOT_SUPPORTED;
        };
        if (result == COMPLETE && function != ABORT_TASK) {
            tasks.abort(task -> concerns(task.lun));
        }
        if (result == COMPLETE && function >= RESET_UNIT) {
            tasks.tell(this::concerns, Sense.RESET);
            tasks.nexus
                    .luns()
                    .filter(this::concerns)
                    .filter(tasks.nexus::mayWrite)
                    .forEach(target.units::reset);
        }
    }

    private int abortTask(TaskSet tasks) {
        int tag = request.get(Pdu.Field.REFERENCED_TAG);
        if (tasks.abort(task -> task.itt == tag && task.lun == lun)) {
            return COMPLETE;
        }
        // A command that was numbered and never sent counts as received.
        int number = request.get(Pdu.Field.REFERENCED_COMMAND);
        if (session.numbers.isNext(number) && request.get(Pdu.Field.COMMAND_NUMBER) - number > 0) {
            session.numbers.onTaken();
            session.numbers.onFinished();
            return COMPLETE;
        }
        return NO_SUCH_TASK;
    }

    /** Deals with the other sessions, and waits. It holds no lock. */
    Pdu finish() {
        List<TargetSession> affected = result == COMPLETE && function >= CLEAR_TASK_SET
                ? target.sessionsWithinReachOf(session.initiator)
                : List.of(session);
        affected.stream()
                .filter(other -> !other.equals(session))
                .forEach(other -> other.clear(
                        this::concerns, function == CLEAR_TASK_SET ? Sense.CLEARED_BY_ANOTHER : Sense.RESET));
        affected.forEach(one -> one.await(TaskSet::hasAbortedTasks));
        return Pdu.of(Pdu.MANAGEMENT_RESPONSE, Pdu.FINAL, request.tag()).setByte(2, result);
    }

    void onAnswered() {
        if (function == COLD_RESET) {
            target.abortWithinReachOf(session.initiator, "an initiator has reset the target");
        }
    }
}
