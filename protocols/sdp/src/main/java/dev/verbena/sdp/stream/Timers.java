package dev.verbena.sdp.stream;

/** What the passing of time does to a {@link Stream}. The {@link Stack}'s thread calls it. Guarded by the stream's lock. */
final class Timers {
    private static final long KEEP_ALIVE_NANOS = 30_000_000_000L;

    /** Whether anything has completed since the last tick. */
    boolean isActive;

    private final Stream stream;
    private long activeAt;

    Timers(Stream stream, long now) {
        this.stream = stream;
        activeAt = now;
    }

    void onTick(long now) {
        Conversation conversation = stream.conversation;
        // The device keeps the deadline until it is connected, and the greeting's runs from then.
        activeAt = (conversation != null ? isActive : !stream.isConnected()) ? now : activeAt;
        isActive = false;
        if (conversation != null) {
            stream.guarded(() -> {
                if (conversation.overflowIfFull()) {
                    stream.advance();
                }
            });
            keepAlive(conversation, now);
            stream.teardown.onTick(conversation, now);
        } else if (now - activeAt > Stream.SILENCE_LIMIT.toNanos()) {
            stream.abort("the peer has sent no greeting");
        }
    }

    private void keepAlive(Conversation conversation, long now) {
        if (stream.isWired() && !stream.hasNoOwner() && now - activeAt > KEEP_ALIVE_NANOS) {
            activeAt = now;
            Options options = stream.options;
            if (options != null && options.keepsAlive()) {
                stream.guarded(conversation.wiring::probe);
                stream.advance();
                stream.stack.counters.increment("keep_alives");
            }
        }
    }
}
