package dev.verbena.iser.server;

import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.common.Workers;
import dev.verbena.iser.scsi.Job;
import dev.verbena.iser.scsi.Nexus;
import dev.verbena.iser.scsi.Sense;
import dev.verbena.iser.scsi.Units;
import dev.verbena.iser.scsi.WriteOrder;
import dev.verbena.iser.wire.Pdu;
import java.lang.foreign.MemorySegment;
import java.net.ProtocolException;
import java.util.BitSet;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntPredicate;
import java.util.function.Predicate;

/** The SCSI commands of one session: their data, their order, and the threads that run them. Guarded by its session's monitor. */
final class TaskSet implements AutoCloseable {
    private static final int WORKERS = 16;
    private static final int COMMAND_AT = 32;
    private static final int COMMAND_BYTES = 16;

    final Workers workers = new Workers("verbena-iser-disk", WORKERS);
    final Nexus nexus;
    final StartNotices notices;

    private final Session session;
    private final Target target;
    private final Buffers buffers;
    private final Map<Integer, Task> tasks = new LinkedHashMap<>();

    /** Scratch space of {@link #advance()}: the LUNs that have an older task, and those that have an ordered one. */
    private final BitSet occupied = new BitSet();

    private final BitSet barred = new BitSet();
    private int waiting;
    private int running;

    TaskSet(Session session, Target target, Nexus nexus) throws RdmaException {
        this.session = session;
        this.target = target;
        this.nexus = nexus;
        notices = new StartNotices(nexus);
        buffers = new Buffers(target.domain);
    }

    boolean has(int tag) {
        return tasks.containsKey(tag);
    }

    long immediateCount() {
        return tasks.values().stream()
                .filter(task -> task.command.isImmediate())
                .count();
    }

    void add(Pdu command) throws ProtocolException {
        Terms terms = session.terms;
        int lun = Units.numberOf(command.lun());
        long expected = Integer.toUnsignedLong(command.get(Pdu.Field.EXPECTED_LENGTH));
        long offered = command.has(Pdu.WRITES) ? expected : 0;
        Task task = new Task(
                command,
                lun,
                expected,
                target.units.prepare(lun, command.header.slice(COMMAND_AT, COMMAND_BYTES), offered, nexus));
        notices.onPrepared(task);
        int unsolicited = (int) Math.min(offered, terms.firstBurst);
        boolean more = !command.has(Pdu.FINAL);
        if (command.dataLength() > (terms.immediateData ? unsolicited : 0) || (more && terms.initialR2T)) {
            task.fail(Sense.UNEXPECTED_DATA);
        } else if ((command.has(Pdu.READS) && command.has(Pdu.WRITES) && expected > 0)
                || (task.job.takes() > 0 && expected > 0 && offered == 0)) {
            task.fail(Sense.INVALID_FIELD_IN_PDU);
        }
        if (task.wanted > 0
                && (more || command.dataLength() > 0)
                && (task.buffer = buffers.poll(Terms.MAX_FIRST_BURST)) == null) {
            throw new ProtocolException("it takes no responses");
        }
        task.store(command.data);
        tasks.put(task.tag, task);
        if (more) {
            task.expectBurst(Pdu.NO_TAG, unsolicited);
        } else if (takeShortcut(task)) {
            respond(task, new Job.Outcome(task.job.room(), null));
        } else {
            advanceWith(task);
        }
    }

    /** Runs a command on the receiving thread, if that cannot block and passes no other that must come first. */
    private boolean takeShortcut(Task task) {
        Predicate<MemorySegment> shortcut = task.job.shortcut();
        return shortcut != null
                && waiting == 0
                && !task.isOrdered()
                && (tasks.size() == 1 || !hasOrderedTask(task.lun))
                && !task.goesFirst()
                && session.mover.canServe(task)
                && findBuffer(task)
                && shortcut.test(task.memory(0, task.job.room()));
    }

    private boolean hasOrderedTask(int lun) {
        return tasks.values().stream().anyMatch(task -> task.lun == lun && (task.isOrdered() || task.goesFirst()));
    }

    /** Data for a command that is not there belongs to one that was aborted. Returns false if a command does not expect it. */
    boolean takeData(Pdu pdu) {
        Task task = tasks.get(pdu.tag());
        if (task == null || task.state != Task.State.RECEIVING) {
            return task == null || task.aborted;
        }
        task.takeBurst(pdu);
        if (task.state == Task.State.WAITING) {
            advanceWith(task);
        }
        return true;
    }

    private void advanceWith(Task newlyWaiting) {
        newlyWaiting.state = Task.State.WAITING;
        waiting++;
        advance();
    }

    /** Takes each waiting task as far as it can go. Buffers go to the oldest, on which an ordered one may be waiting. */
    private void advance() {
        occupied.clear();
        barred.clear();
        boolean buffersAreOwed = false;
        for (Iterator<Task> all = tasks.values().iterator(); waiting > 0 && all.hasNext(); ) {
            Task task = all.next();
            int unit = nexus.has(task.lun) ? task.lun : Units.MAX_LUNS;
            boolean mayRun = task.goesFirst() || !(task.isOrdered() ? occupied : barred).get(unit);
            occupied.set(unit);
            if (task.isOrdered()) {
                barred.set(unit);
            }
            if (task.state == Task.State.WAITING
                    && (hasBuffer(task)
                            || (!(buffersAreOwed && task.bufferBytes() > Buffers.SHORT) && findBuffer(task)))) {
                advance(task, mayRun);
            }
            buffersAreOwed |= !hasBuffer(task);
        }
    }

    private static boolean hasBuffer(Task task) {
        return task.bufferBytes() <= (task.buffer == null ? 0 : task.buffer.length());
    }

    private boolean findBuffer(Task task) {
        Region found = buffers.poll(task.bufferBytes());
        if (found != null) {
            found.segment().copyFrom(task.memory(0, Math.min(task.received, task.wanted)));
            buffers.give(task.buffer);
            task.buffer = found;
        }
        return found != null;
    }

    private void advance(Task task, boolean mayRun) {
        if (!session.mover.canServe(task)) {
            task.fail(Sense.INVALID_FIELD_IN_PDU);
        }
        if (task.received < task.wanted) {
            waiting--;
            session.mover.solicit(task, session.terms, session.numbers, () -> onFetched(task));
        } else if (mayRun) {
            waiting--;
            running++;
            task.state = Task.State.RUNNING;
            Job job = task.job;
            MemorySegment memory = task.memory(0, task.bufferBytes());
            WriteOrder.Turn turn = target.units.takeTurn(task.lun, job, nexus, task.isOrdered());
            task.turn = turn;
            workers.execute(() -> onRun(task, turn == null ? target.units.run(job, memory) : run(job, memory, turn)));
        }
    }

    /** A write that is aborted before its turn never reaches the disk, and its outcome is dropped. */
    private Job.Outcome run(Job job, MemorySegment memory, WriteOrder.Turn turn) {
        try {
            return turn.await() ? target.units.run(job, memory) : Job.Outcome.GOOD;
        } finally {
            turn.end();
        }
    }

    private void onFetched(Task task) {
        synchronized (session) {
            task.received = task.wanted;
            if (task.aborted) {
                discard(task);
            } else {
                advanceWith(task);
            }
        }
    }

    private void onRun(Task task, Job.Outcome outcome) {
        synchronized (session) {
            running--;
            if (task.aborted) {
                discard(task);
            } else {
                respond(task, outcome);
                advance();
            }
        }
        session.mover.link().flush();
    }

    private void respond(Task task, Job.Outcome outcome) {
        remove(task);
        if (outcome.sense() != null) {
            target.counters.increment("errors.sense_key_" + outcome.sense()[2]);
        }
        Pdu response = session.numbers.stamp(task.responseTo(outcome), true);
        notices.onAnswered(task, response.get(Pdu.Field.STATUS_NUMBER));
        session.mover.respond(
                task,
                Math.min(outcome.given(), task.mostToGive()),
                response,
                session.terms,
                session.numbers,
                () -> onSent(task));
    }

    private void onSent(Task task) {
        synchronized (session) {
            buffers.give(task.buffer);
            advance();
        }
    }

    private void remove(Task task) {
        tasks.remove(task.tag);
        session.onFinished(task.command);
    }

    private void discard(Task task) {
        remove(task);
        buffers.give(task.buffer);
        session.notifyAll();
        advance();
    }

    /** Aborts some, which get no response, and returns whether there were any. Those that are busy go once they are done. */
    boolean abort(Predicate<Task> which) {
        List<Task> chosen = tasks.values().stream().filter(which).toList();
        for (Task task : chosen) {
            task.abort();
            if (!task.isBusy()) {
                waiting -= task.state == Task.State.WAITING ? 1 : 0;
                remove(task);
                buffers.give(task.buffer);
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
        tasks.values().removeIf(task -> task.state == Task.State.FETCHING);
        abort(_ -> true);
        session.notifyAll();
    }

    boolean isUsingADisk() {
        return running > 0;
    }

    void tell(IntPredicate luns, Sense attention) {
        nexus.luns().filter(luns).forEach(lun -> nexus.raise(lun, attention));
    }

    @Override
    public void close() {
        workers.close();
        buffers.close();
    }
}
