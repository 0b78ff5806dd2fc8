package dev.verbena.iser.server;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.verbena.RdmaException;
import dev.verbena.common.Log;
import dev.verbena.common.Threads;
import dev.verbena.iser.scsi.Sense;
import dev.verbena.iser.wire.Pdu;
import dev.verbena.iser.wire.PduTransport;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.ProtocolException;
import java.util.BitSet;
import java.util.List;
import java.util.function.IntPredicate;
import org.jspecify.annotations.Nullable;

/**
 * A session in its full feature phase, at error recovery level 0. It is the same for both transports.
 *
 * <p>Thread-safe. Its monitor guards its {@link TaskSet}, tasks and sequence numbers. The connection's thread delivers PDUs, disk
 * workers deliver results, and the portal and other sessions ping it or abort its tasks.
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
        texts = new TextExchange(target, origin, parameters, login.isDiscovery());
        initiator = login.initiator();
        cid = login.cid;
        tasks = login.isDiscovery()
                ? null
                : new TaskSet(
                        this,
                        target,
                        target.units.connect(
                                initiator.name(), login.permissions(), target.nexuses.informedOfStart(initiator)::get));
    }

    /** Takes a PDU, and returns false once the initiator has logged out. */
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
            return dispatch(pdu);
        }
        return true;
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

    private boolean dispatch(Pdu pdu) throws IOException {
        switch (pdu.opcode()) {
            case Pdu.NOP_OUT -> answerNopOut(pdu);
            case Pdu.TEXT -> answerText(pdu);
            case Pdu.LOGOUT -> {
                return !logOut(pdu);
            }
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
        return true;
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
        set.workers.execute(() -> {
            Pdu response = management.finish();
            synchronized (this) {
                runningTmfs--;
                onFinished(request);
                transport.send(List.of(numbers.stamp(response, true)), management::onAnswered);
            }
            transport.flush();
        });
    }

    private void answerNopOut(Pdu sendNopIn) {
        if (sendNopIn.tag() == Pdu.NO_TAG) {
            onFinished(sendNopIn);
        } else {
            byte[] echo = sendNopIn
                    .data
                    .asSlice(
                            0,
                            Math.min(
                                    sendNopIn.dataLength(),
                                    Math.min(parameters.initiatorRecvDataSegmentLength, PduTransport.SHORT_DATA)))
                    .toArray(JAVA_BYTE);
            answer(
                    sendNopIn,
                    Pdu.of(Pdu.NOP_IN, Pdu.FINAL, sendNopIn.tag())
                            .setLun(sendNopIn.lun())
                            .set(Pdu.Field.TRANSFER_TAG, Pdu.NO_TAG)
                            .carrying(echo));
        }
    }

    private void answerText(Pdu request) {
        try {
            answer(request, texts.answer(request));
        } catch (ProtocolException e) {
            refuse(request, INVALID_FIELD);
        }
    }

    /** Returns whether the session is over. */
    private boolean logOut(Pdu request) throws IOException {
        int reason = request.flags() & ~Pdu.FINAL;
        if (reason > FOR_RECOVERY) {
            refuse(request, INVALID_FIELD);
            return false;
        }
        // Each of these reasons has its own number as the response that declines it.
        boolean ends = reason == 0 || (reason == ONE_CONNECTION && request.header.getChar(Pdu.CONNECTION_ID_AT) == cid);
        if (ends && tasks != null) {
            loggedOut = true;
            tasks.abort(_ -> true);
            awaitDisks(tasks);
        }
        answer(request, Pdu.of(Pdu.LOGOUT_RESPONSE, Pdu.FINAL, request.tag()).setByte(2, ends ? 0 : reason));
        return ends;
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
            tasks.workers.execute(transport::flush);
        }
    }

    /** Aborts the commands for some LUNs, for another initiator's task management request. */
    synchronized void clear(IntPredicate luns, Sense attention) {
        if (tasks != null && !closed) {
            if (tasks.abort(task -> luns.test(task.lun)) || attention == Sense.RESET) {
                tasks.tell(luns, attention);
            }
            tasks.workers.execute(transport::flush);
        }
    }

    /** Waits for as long as the disks take. The initiator has a deadline of its own. */
    synchronized void awaitAborted() throws InterruptedException {
        while (tasks != null && tasks.hasAbortedTasks()) {
            wait();
        }
    }

    private void awaitDisks(TaskSet set) throws InterruptedIOException {
        try {
            while (set.isUsingADisk()) {
                wait();
            }
        } catch (InterruptedException e) {
            throw Threads.interrupted();
        }
    }

    /** Returns once no command of this session is on a disk. The transport is closed already. */
    @Override
    public void close() {
        TaskSet set = tasks;
        if (set == null) {
            return;
        }
        synchronized (this) {
            closed = true;
            set.abandon();
            target.nexuses.remember(initiator, loggedOut ? new BitSet() : set.powerOnAttentions.heard());
            try {
                awaitDisks(set);
            } catch (InterruptedIOException e) {
                Log.warn("a session was interrupted while it closed");
            }
        }
        set.close();
    }
}
