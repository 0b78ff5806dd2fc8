package dev.verbena.ipoib.link;

import dev.verbena.ipoib.wire.IpAddress;
import java.io.IOException;
import java.net.InetAddress;
import java.util.HashMap;
import java.util.Map;
import java.util.function.LongSupplier;

/**
 * Tells whether a sender is this machine, whose addresses may change while a link runs. The system is asked at a sender's first frame,
 * and again once the answer is a second old. Used only by the link's task.
 */
public final class OwnMachine {
    private static final long ANSWER_LIFETIME_NANOS = 1_000_000_000L;
    private static final int MAX_ANSWERS = 4096;

    private final Lookup system;
    private final LongSupplier nanoTime;
    private final Map<IpAddress, Answer> answers = new HashMap<>();

    public OwnMachine(Lookup system, LongSupplier nanoTime) {
        this.system = system;
        this.nanoTime = nanoTime;
    }

    /** Also returns true if the system cannot tell. Allocates only when it asks the system. */
    public boolean has(IpAddress host) {
        long now = nanoTime.getAsLong();
        Answer answer = answers.get(host);
        if (answer == null || now - answer.atNanos >= ANSWER_LIFETIME_NANOS) {
            if (answers.size() == MAX_ANSWERS) {
                answers.clear();
            }
            answer = new Answer(ask(host), now);
            answers.put(host.copy(), answer);
        }
        return answer.isOwn;
    }

    private boolean ask(IpAddress host) {
        try {
            return system.isOwn(host.toInetAddress());
        } catch (IOException cannotTell) {
            return true;
        }
    }

    /** Asks the system whether an address is this machine's right now. */
    public interface Lookup {
        boolean isOwn(InetAddress address) throws IOException;
    }

    private record Answer(boolean isOwn, long atNanos) {}
}
