package dev.verbena.iser.server;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.RdmaException;
import dev.verbena.iser.scsi.Sense;
import dev.verbena.iser.wire.Pdu;
import dev.verbena.iser.wire.PduTransport;
import java.io.IOException;
import java.net.ProtocolException;
import java.util.BitSet;
import java.util.List;
import java.util.function.IntPredicate;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * A session in its full feature phase, at error recovery level 0. It is the same for both transports.
 *
 * <p>Thread-safe. Its monitor guards its {@link TaskSet}, tasks and sequence numbers. The transport delivers PDUs, disk
 * threads deliver results, and a timer and other sessions ping it or abort its tasks. Nobody holds the monitor while blocked, so a
 * worker's task may take it.
 */
final class TargetSession implements AutoCloseable {
    private static final int NO_SNACKS = 0x03;
    private static final int PROTOCOL_ERROR = 0x04;
    private static final int NOT_SUPPORTED = 0x05;
    private static final int TOO_MANY_IMMEDIATE = 0x06;
    private static final int TASK_IN_PROGRESS = 0x07;
    private static final int INVALID_FIELD = 0x09;
    private static final int MAX_IMMEDIATE = 4;
    private static final int ONE_CONNECTION = 1;
    private static final int FOR_RECOVERY = 2;

    final Datamover datamover;
    final NegotiatedParameters parameters;
    final SequenceNumbers numbers;
    final TargetLogin.InitiatorPort initiator;

    private final Target target;
    private final PduTransport transport;
    private final TextExchange texts;
    private final char cid;

    /** Null in a session for discovery. */
    private final @Nullable TaskSet tasks;

    private int runningTmfs;
    private boolean loggedOut;
    private boolean closed;

    TargetSession(Target target, ConnectionOrigin origin, Datamover datamover, TargetLogin login) throws RdmaException {
        this.target = target;
        this.datamover = datamover;
        transport = datamover.transport();
        parameters = login.parameters;
        numbers = login.numbers;
        texts = new TextExchange(target, origin, parameters, login.isDiscovery);
        initiator = login.initiator();
        cid = login.cid;
        tasks = login.isDiscovery ? null : new TaskSet(this, target, origin.peer(), login.permissions);
    }

    boolean isDiscovery() {
        return tasks == null;
    }

    synchronized int commandCount() {
        return tasks == null ? 0 : tasks.size();
    }

    /** Takes a PDU, and returns whether it is a logout that ends the session. */
    synchronized boolean take(Pdu pdu) throws IOException {
        int opcode = pdu.opcode();
        if (tasks != null) {
            tasks.powerOnAttentions.onAcknowledged(pdu.get(Pdu.Field.EXPECTED_STATUS));
        }
        if (opcode == Pdu.DATA_OUT) {
            if (tasks == null || !tasks.takeData(pdu)) {
                reject(pdu, PROTOCOL_ERROR);
            }
        } else if (opcode == Pdu.LOGIN || opcode > Pdu.LOGOUT) {
            reject(pdu, opcode == Pdu.SNACK ? NO_SNACKS : opcode == Pdu.LOGIN ? PROTOCOL_ERROR : NOT_SUPPORTED);
        } else if (pdu.isImmediate() || isNextCmdSn(pdu)) {
            dispatch(pdu);
        }
        return loggedOut;
    }

    /** A command outside the window is ignored (RFC 7143, 4.2.2.1). On one connection, a gap can never be filled. */
    private boolean isNextCmdSn(Pdu pdu) throws ProtocolException {
        int number = pdu.get(Pdu.Field.COMMAND_NUMBER);
        if (numbers.isNext(number)) {
            numbers.onTaken();
            return true;
        }
        if (numbers.isInWindow(number)) {
            reject(pdu, PROTOCOL_ERROR);
            throw new ProtocolException("it has skipped the number of a command");
        }
        return false;
    }

    private void dispatch(Pdu pdu) throws ProtocolException {
        switch (pdu.opcode()) {
            case Pdu.NOP_OUT -> answerNopOut(pdu);
            case Pdu.TEXT -> answerText(pdu);
            case Pdu.LOGOUT -> logOut(pdu);
            default -> {
                if (tasks == null) {
                    refuse(pdu, NOT_SUPPORTED);
                } else if (pdu.opcode() == Pdu.COMMAND) {
                    begin(pdu, tasks);
                } else {
                    manage(pdu, tasks);
                }
            }
        }
    }

    private void begin(Pdu command, TaskSet set) throws ProtocolException {
        if (command.tag() == Pdu.NO_TAG || (!command.has(Pdu.FINAL) && !command.has(Pdu.WRITES))) {
            refuse(command, INVALID_FIELD);
        } else if (set.has(command.tag())) {
            refuse(command, TASK_IN_PROGRESS);
        } else if (command.isImmediate() && set.immediateCount() >= MAX_IMMEDIATE) {
            refuse(command, TOO_MANY_IMMEDIATE);
        } else {
            set.add(command);
        }
    }

    private void manage(Pdu request, TaskSet set) {
        if (runningTmfs == MAX_IMMEDIATE) {
            refuse(request, TOO_MANY_IMMEDIATE);
            return;
        }
        runningTmfs++;
        TaskManagementRequest management = new TaskManagementRequest(target, this, request);
        management.begin(set);
        Thread.startVirtualThread(() -> {
            Pdu response = management.finish();
            synchronized (this) {
                runningTmfs--;
                onFinished(request);
                transport.send(List.of(numbers.stamp(response, true)), management::onAnswered);
                flushLater();
            }
        });
    }

    private void answerNopOut(Pdu ping) {
        if (ping.tag() == Pdu.NO_TAG) {
            onFinished(ping);
            return;
        }
        int most = Math.min(parameters.initiatorRecvDataSegmentLength, PduTransport.SHORT_DATA);
        byte[] echo = ping.data.asSlice(0, Math.min(ping.dataLength(), most)).toArray(JAVA_BYTE);
        Pdu pong = Pdu.of(Pdu.NOP_IN, Pdu.FINAL, ping.tag()).setLun(ping.lun());
        answer(ping, pong.set(Pdu.Field.TRANSFER_TAG, Pdu.NO_TAG).carrying(echo));
    }

    private void answerText(Pdu request) {
        try {
            answer(request, texts.answer(request));
        } catch (ProtocolException e) {
            refuse(request, INVALID_FIELD);
        }
    }

    private void logOut(Pdu request) {
        int reason = request.flags() & ~Pdu.FINAL;
        loggedOut = reason == 0 || (reason == ONE_CONNECTION && request.header.getChar(Pdu.CONNECTION_ID_AT) == cid);
        if (reason > FOR_RECOVERY) {
            refuse(request, INVALID_FIELD);
        } else if (!loggedOut) {
            // Each of these reasons has its own number as the response that declines it.
            answer(
                    request,
                    Pdu.of(Pdu.LOGOUT_RESPONSE, Pdu.FINAL, request.tag()).setByte(2, reason));
        } else if (tasks != null) {
            tasks.abort(_ -> true);
        }
    }

    /** Answers the logout that has ended the session. Its commands must be off the disks. */
    synchronized void answerLogout(Pdu request) {
        answer(request, Pdu.of(Pdu.LOGOUT_RESPONSE, Pdu.FINAL, request.tag()));
    }

    private void answer(Pdu request, Pdu response) {
        onFinished(request);
        transport.send(numbers.stamp(response, true));
    }

    private void refuse(Pdu request, int reason) {
        if (!request.isImmediate()) {
            numbers.onRejected();
        }
        reject(request, reason);
    }

    private void reject(Pdu pdu, int reason) {
        target.counters.increment("malformed");
        transport.send(numbers.stamp(Pdu.of(Pdu.REJECT, Pdu.FINAL, Pdu.NO_TAG), true)
                .setByte(2, reason)
                .carrying(pdu.header.array()));
    }

    void onFinished(Pdu request) {
        if (!request.isImmediate()) {
            numbers.onFinished();
        }
    }

    /** Asks a silent initiator whether it is there. */
    synchronized void sendNopIn() {
        if (tasks != null && !closed) {
            transport.send(numbers.stamp(Pdu.of(Pdu.NOP_IN, Pdu.FINAL, Pdu.NO_TAG), false)
                    .set(Pdu.Field.TRANSFER_TAG, 0));
            flushLater();
        }
    }

    /** Aborts the commands for some LUNs, for another initiator's task management request. */
    synchronized void clear(IntPredicate luns, Sense attention) {
        if (tasks != null && !closed) {
            if (tasks.abort(task -> luns.test(task.lun)) || attention == Sense.RESET) {
                tasks.tell(luns, attention);
            }
            flushLater();
        }
    }

    private void flushLater() {
        if (!closed) {
            target.pool.execute(transport::flush);
        }
    }

    /** Waits while a condition holds, for as long as the disks take. The initiator has a deadline of its own. */
    synchronized void await(Predicate<TaskSet> isBusy) {
        while (tasks != null && isBusy.test(tasks)) {
            try {
                wait();
            } catch (InterruptedException notByTheTarget) {
                // The threads that wait here are the target's own, and it interrupts none.
            }
        }
    }

    /** Returns once no command of this session is on a disk. The transport is closed already. */
    @Override
    public void close() {
        if (tasks == null) {
            return;
        }
        synchronized (this) {
            closed = true;
            tasks.abandon();
            target.informedOfStart.put(initiator, loggedOut ? new BitSet() : tasks.powerOnAttentions.heard());
            await(TaskSet::isUsingADisk);
        }
        tasks.buffers.close();
    }
}
