package dev.verbena.testkit.suite;

import static dev.verbena.testkit.suite.SuiteAssertions.PATIENCE;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.CompletionHandler;
import dev.verbena.CompletionQueue;
import dev.verbena.Opcode;
import dev.verbena.RdmaException;
import dev.verbena.Status;
import java.util.ArrayList;
import java.util.List;

/** The arguments of one call of a {@link CompletionHandler}: a work completion. */
record Completion(long id, Opcode opcode, Status status, long length, int immediate) {
    static Completion success(long id, Opcode opcode, long length) {
        return new Completion(id, opcode, Status.SUCCESS, length, 0);
    }

    static Completion failed(long id, Opcode opcode, Status status) {
        return new Completion(id, opcode, status, 0, 0);
    }

    /** Polls once, for at most {@code limit}. */
    static List<Completion> poll(CompletionQueue queue, int limit) {
        List<Completion> polled = new ArrayList<>();
        queue.poll(
                (_, id, opcode, status, length, immediate) -> polled.add(
                        // The immediate value of anything but a receive means nothing.
                        new Completion(id, opcode, status, length, opcode.isReceive() ? immediate : 0)),
                limit);
        return polled;
    }

    /** Waits for exactly {@code count}. */
    static List<Completion> take(CompletionQueue queue, int count) throws RdmaException {
        List<Completion> taken = new ArrayList<>();
        while (taken.size() < count) {
            assertThat(queue.await(PATIENCE))
                    .as("completion %d of %d comes", taken.size() + 1, count)
                    .isTrue();
            taken.addAll(poll(queue, count - taken.size()));
        }
        return taken;
    }
}
