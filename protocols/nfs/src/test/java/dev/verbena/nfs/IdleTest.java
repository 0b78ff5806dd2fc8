package dev.verbena.nfs;

import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Verbena;
import dev.verbena.nfs.v3.Procedure;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

/** A connection on which nothing happens. */
class IdleTest extends Served {
    @Test
    void itIsProbedOverRdmaAndStaysOnBothTransports() throws IOException {
        long writes = testbed.server().counters().get("write.messages");
        raw.nfs(Procedure.GETATTR, root.handle()).expect(0);
        AtomicLong ahead = new AtomicLong();
        // A probe shows that the last reply has completed. Until then, a later time would make the client a stalled
        // one.
        until(() -> {
            server.dropSilentPeers(Verbena.nanoTime() + Duration.ofSeconds(31).toNanos());
            return testbed.server().counters().get("write.messages") > writes && counter("buffers_open") == 0;
        });
        until(() -> {
            server.dropSilentPeers(
                    Verbena.nanoTime() + ahead.addAndGet(Duration.ofMinutes(10).toNanos()));
            return testbed.server().counters().get("write.messages") >= writes + 3;
        });
        assertThat(root.attributes().isDirectory()).isTrue();
        raw.nfs(Procedure.GETATTR, root.handle()).expect(0);
        assertThat(server.counters())
                .containsEntry("connections_accepted.rdma", 1L)
                .containsEntry("connections_dropped", 0L);
    }
}
