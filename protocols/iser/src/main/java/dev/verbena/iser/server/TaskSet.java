package dev.verbena.iser.server;

import dev.verbena.PooledBuffer;
import dev.verbena.RdmaException;
import dev.verbena.common.Log;
import dev.verbena.iser.scsi.ItNexus;
import dev.verbena.iser.scsi.LogicalUnits;
import dev.verbena.iser.scsi.Permission;
import dev.verbena.iser.scsi.PreparedCommand;
import dev.verbena.iser.scsi.Sense;
import dev.verbena.iser.scsi.WriteOrder;
import dev.verbena.iser.wire.Pdu;
import java.lang.foreign.MemorySegment;
import java.net.ProtocolException;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntPredicate;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** The SCSI commands of one session: their data, their order, and their way to the disks. Guarded by its session's monitor. */
final class TaskSet {
    private static final int NO_DISK = -1;
    private static final int CDB_AT = 32;
    private static final int CDB_BYTES = 16;

    final ItNexus nexus;
    final PowerOnAttentions powerOnAttentions;
    final SessionBuffers buffers;

    private final TargetSession session;
    private final Target target;
    private final Map<Integer, ScsiTask> tasks = new LinkedHashMap<>();

    /** By LUN. */
    private final Map<Integer, DiskQueue> queues = new HashMap<>();

    /** Scratch space of {@link #advance()}: the LUNs that have an older task, and those that have an ordered one. */
    private final BitSet occupied = new BitSet();

    private final BitSet barred = new BitSet();
    /** Buffered writes to one LUN that have arrived together. They share a thread, since waking one takes longer than such a write. */
    private final List<ScsiTask> batch = new ArrayList<>();

    private int waiting;

    TaskSet(TargetSession session, Target target, Log.Peer peer, List<Permission> permissions) throws RdmaException {
        this.session = session;
        this.target = target;
        BitSet informed = target.informedOfStart.copyOf(session.initiator);
        nexus = target.units.connect(session.initiator.name(), peer, permissions, informed::get);
        powerOnAttentions = new PowerOnAttentions(nexus);
        // The queue pair may have a domain of its own.
        buffers = new SessionBuffers(
                session.datamover instanceof Datamover.Iser iser
                        ? iser.transport().queuePair.domain()
                        : target.domain);
    }

    boolean has(int tag) {
        return tasks.containsKey(tag);
    }

    int size() {
        return tasks.size();
    }

    long immediateCount() {
        return tasks.values().stream()
                .filter(task -> task.command.isImmediate())
                .count();
    }

    void add(Pdu command) throws ProtocolException {
        NegotiatedParameters parameters = session.parameters;
        int lun = LogicalUnits.numberOf(command.lun());
        long expected = Integer.toUnsignedLong(command.get(Pdu.Field.EXPECTED_LENGTH));
        long offered = command.has(Pdu.WRITES) ? expected : 0;
        PreparedCommand prepared = target.units.prepare(lun, command.header.slice(CDB_AT, CDB_BYTES), offered, nexus);
        ScsiTask task = new ScsiTask(command, lun, expected, prepared);
        task.began = target.counters.startTiming();
        powerOnAttentions.onPrepared(task);
        int unsolicited = (int) Math.min(offered, parameters.firstBurstLength);
        boolean more = !command.has(Pdu.FINAL);
        if (command.dataLength() > (parameters.immediateData ? unsolicited : 0) || (more && parameters.initialR2T)) {
            task.fail(Sense.UNEXPECTED_DATA);
        } else if ((command.has(Pdu.READS) && command.has(Pdu.WRITES) && expected > 0)
                || (task.prepared.dataOutLength() > 0 && expected > 0 && offered == 0)) {
            task.fail(Sense.INVALID_FIELD_IN_PDU);
        }
        if (task.wanted > 0
                && (more || command.dataLength() > 0)
                && (task.buffer = buffers.poll(NegotiatedParameters.MAX_FIRST_BURST)) == null) {
            throw new ProtocolException("it takes no responses");
        }
        task.store(command.data);
        tasks.put(task.itt, task);
        if (more) {
            task.expectBurst(Pdu.NO_TAG, unsolicited);
        } else if (tryFastPath(task)) {
            respond(task, new PreparedCommand.Outcome(task.prepared.maxDataInLength(), null));
        } else {
            advanceWith(task);
        }
    }

    /** Runs a command where its PDU arrives, if that cannot block and passes no other that must come first. */
    private boolean tryFastPath(ScsiTask task) {
        Predicate<MemorySegment> shortcut = task.prepared.fastPath();
        return shortcut != null
                && waiting == 0
                && !task.isOrdered()
                && (tasks.size() == 1 || !hasOrderedTask(task.lun))
                && !task.goesFirst()
                && session.datamover.canServe(task)
                && findBuffer(task)
                && shortcut.test(task.memory(0, task.prepared.maxDataInLength()));
    }

    private boolean hasOrderedTask(int lun) {
        return tasks.values().stream().anyMatch(task -> task.lun == lun && (task.isOrdered() || task.goesFirst()));
    }

    /** Data for a command that is not there belongs to one that was aborted. Returns false if a command does not expect it. */
    boolean takeData(Pdu pdu) {
        ScsiTask task = tasks.get(pdu.tag());
        if (task == null || task.state != ScsiTask.State.RECEIVING) {
            return task == null || task.aborted;
        }
        task.takeBurst(pdu);
        if (task.state == ScsiTask.State.WAITING) {
            advanceWith(task);
        }
        return true;
    }

    private void advanceWith(ScsiTask newlyWaiting) {
        newlyWaiting.state = ScsiTask.State.WAITING;
        waiting++;
        advance();
    }

    /** Takes each waiting task as far as it can go. Buffers go to the oldest, on which an ordered one may be waiting. */
    private void advance() {
        occupied.clear();
        barred.clear();
        boolean buffersAreOwed = false;
        for (Iterator<ScsiTask> all = tasks.values().iterator(); waiting > 0 && all.hasNext(); ) {
            ScsiTask task = all.next();
            int unit = nexus.has(task.lun) ? task.lun : LogicalUnits.MAX_LUNS;
            boolean mayRun = task.goesFirst() || !(task.isOrdered() ? occupied : barred).get(unit);
            occupied.set(unit);
            if (task.isOrdered()) {
                barred.set(unit);
            }
            if (task.state == ScsiTask.State.WAITING
                    && (hasBuffer(task)
                            || (!(buffersAreOwed && task.bufferBytes() > SessionBuffers.SHORT) && findBuffer(task)))) {
                advance(task, mayRun);
            }
            buffersAreOwed |= !hasBuffer(task);
        }
    }

    private static boolean hasBuffer(ScsiTask task) {
        return task.bufferBytes()
                <= (task.buffer == null ? 0 : task.buffer.region().length());
    }

    private boolean findBuffer(ScsiTask task) {
        PooledBuffer found = buffers.poll(task.bufferBytes());
        if (found != null) {
            found.segment().copyFrom(task.memory(0, Math.min(task.received, task.wanted)));
            buffers.release(task.buffer);
            task.buffer = found;
        }
        return found != null;
    }

    private void advance(ScsiTask task, boolean mayRun) {
        if (!session.datamover.canServe(task)) {
            task.fail(Sense.INVALID_FIELD_IN_PDU);
        }
        if (task.received < task.wanted) {
            waiting--;
            session.datamover.solicit(session, task, () -> onFetched(task));
        } else if (mayRun) {
            waiting--;

            task.state = ScsiTask.State.RUNNING;
            task.ticket = target.units.takeTicket(task.lun, task.prepared, nexus, task.isOrdered());
            if (task.prepared.mayBeBatched() && (batch.isEmpty() || batch.getFirst().lun == task.lun)) {
                batch.add(task);
                if (batch.size() == 1) {
                    session.datamover.transport().afterBatch(this::submitBatch);
                }
            } else {
                submit(List.of(task));
            }
        }
    }

    private void submitBatch() {
        synchronized (session) {
            submit(List.copyOf(batch));
            batch.clear();
        }
    }

    private void submit(List<ScsiTask> group) {
        ScsiTask first = group.getFirst();
        DiskQueue queue = queues.computeIfAbsent(
                first.prepared.usesDisk() ? first.lun : NO_DISK,
                lun -> new DiskQueue(lun == NO_DISK ? target.pool : target.queueOf(lun), DiskQueue.SESSION_DEPTH));
        queue.execute(() -> run(group, queue));
    }

    /** Runs on a disk thread, without the monitor. */
    private void run(List<ScsiTask> group, DiskQueue queue) {
        List<Runnable> results = new ArrayList<>(group.size());
        for (ScsiTask task : group) {
            WriteOrder.Ticket ticket = task.ticket;
            // A write that must wait for earlier writes gives its thread up.
            if (ticket == null || !ticket.defer(() -> queue.execute(() -> run(List.of(task), queue)))) {
                PreparedCommand.Outcome outcome = run(task, ticket);
                results.add(() -> onRun(task, outcome));
            }
        }
        // Before the flush, which may wait for a TCP peer.
        queue.release();
        synchronized (session) {
            results.forEach(Runnable::run);
        }
        session.datamover.transport().flush();
    }

    /** A write that was aborted before it began never reaches the disk, and its outcome is dropped. */
    private PreparedCommand.Outcome run(ScsiTask task, WriteOrder.@Nullable Ticket ticket) {
        PreparedCommand.Outcome outcome = ticket == null || ticket.hasBegun()
                ? target.units.run(task.prepared, task.memory(0, task.bufferBytes()))
                : PreparedCommand.Outcome.GOOD;
        if (ticket != null) {
            ticket.end();
        }
        return outcome;
    }

    private void onFetched(ScsiTask task) {
        synchronized (session) {
            task.received = task.wanted;
            if (task.aborted) {
                discard(task);
            } else {
                advanceWith(task);
            }
        }
    }

    private void onRun(ScsiTask task, PreparedCommand.Outcome outcome) {

        if (task.aborted) {
            discard(task);
        } else {
            respond(task, outcome);
            advance();
        }
    }

    private void respond(ScsiTask task, PreparedCommand.Outcome outcome) {
        remove(task);
        target.counters.stopTiming(LogicalUnits.counterOf(task.command.header, CDB_AT), task.began);
        if (outcome.sense() != null) {
            // A unit attention is news for the initiator, which then repeats its command. Every new session gets one.
            int key = outcome.sense()[2];
            target.counters.increment(key == Sense.UNIT_ATTENTION ? "unit_attentions" : "errors.sense_key_" + key);
        }
        Pdu response = session.numbers.stamp(task.responseTo(outcome), true);
        powerOnAttentions.onAnswered(task, response.get(Pdu.Field.STATUS_NUMBER));
        int length = Math.min(outcome.given(), task.mostToGive());
        session.datamover.respond(session, task, length, response, () -> onSent(task));
    }

    private void onSent(ScsiTask task) {
        synchronized (session) {
            buffers.release(task.buffer);
            advance();
        }
    }

    private void remove(ScsiTask task) {
        tasks.remove(task.itt);
        session.onFinished(task.command);
    }

    private void discard(ScsiTask task) {
        remove(task);
        buffers.release(task.buffer);
        session.notifyAll();
        advance();
    }

    /**
     * Aborts the matching tasks, which get no response, and returns whether there were any. Those that are busy go once they are
     * done.
     */
    boolean abort(Predicate<ScsiTask> which) {
        List<ScsiTask> chosen = tasks.values().stream().filter(which).toList();
        for (ScsiTask task : chosen) {
            task.abort();
            if (!task.isBusy()) {
                waiting -= task.state == ScsiTask.State.WAITING ? 1 : 0;
                remove(task);
                buffers.release(task.buffer);
            }
        }
        advance();
        return !chosen.isEmpty();
    }

    boolean hasAbortedTasks() {
        return tasks.values().stream().anyMatch(task -> task.aborted);
    }

    /** Aborts all, on a connection that is closed, so that no Read is under way any more. */
    void abandon() {
        tasks.values().removeIf(task -> task.state == ScsiTask.State.FETCHING);
        abort(_ -> true);
        session.notifyAll();
    }

    boolean isUsingADisk() {
        return tasks.values().stream().anyMatch(task -> task.state == ScsiTask.State.RUNNING);
    }

    void tell(IntPredicate luns, Sense attention) {
        nexus.luns().filter(luns).forEach(lun -> nexus.raise(lun, attention));
    }
}
