package dev.verbena.common;

import java.time.Duration;

/**
 * How long a client's requests may go without any answer.
 *
 * @param reconnectAfter when it gives a silent connection up, and makes another
 * @param failAfter when the requests fail
 */
public record Patience(Duration reconnectAfter, Duration failAfter) {
    public static final Patience DEFAULT = new Patience(Timeouts.SILENCE_LIMIT, Duration.ofMinutes(3));

    /** Returns a limit that the caller has chosen. The second half of it is for new connections. */
    public static Patience of(Duration limit) {
        return new Patience(limit.dividedBy(2), limit);
    }

    /**
     * Returns whether to give a connection up. One that was made late still gets its share of the time.
     *
     * @param quiet how long this connection has brought no answer
     * @param unanswered how long none has
     */
    public boolean endsConnection(Duration quiet, Duration unanswered) {
        return quiet.compareTo(unanswered.compareTo(failAfter) > 0 ? failAfter.minus(reconnectAfter) : reconnectAfter)
                > 0;
    }
}
