package dev.verbena.iser;

import static dev.verbena.testkit.internal.Waits.until;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Whom a target keeps while they say nothing, on either transport. */
class SilenceTest extends Served {
    private static final String DISCOVERY = "InitiatorName=iqn.2026-01.test:raw SessionType=Discovery";

    private Raw connect(boolean rdma) throws IOException {
        return rdma ? overRdma() : overTcp();
    }

    /** Moves the clock, and returns once the target has judged every connection by it. */
    private void passTo(int seconds) {
        now.set(TimeUnit.SECONDS.toNanos(seconds));
        server.keepDeadlines();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aLoginHas150Seconds(boolean rdma) throws IOException {
        Raw stalled = connect(rdma);
        stalled.logIn(0x00, Raw.NAMES);
        passTo(150);
        assertThat(counter("connections_dropped")).isZero();
        now.set(TimeUnit.SECONDS.toNanos(151));
        stalled.assertEnds();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aSessionIsPingedAndHas150SecondsToAnswer(boolean rdma) throws IOException {
        Raw quiet = connect(rdma).ready("");
        now.set(TimeUnit.SECONDS.toNanos(31));
        assertThat(quiet.receive().is(0x20, -1).word(20)).isNotEqualTo(-1);
        passTo(180);
        assertThat(counter("connections_dropped")).isZero();
        now.set(TimeUnit.SECONDS.toNanos(181));
        quiet.assertEnds();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void discoveryAndLoginsGiveWayOnlyWhileTheTargetIsFull(boolean rdma) throws IOException {
        restart(IserServerOptions.defaults().withMaxConnections(2));
        Raw discovery = connect(rdma);
        assertThat(discovery.logIn(0x87, DISCOVERY).loginStatus()).isZero();
        passTo(86_400);
        assertThat(counter("connections_dropped")).isZero();

        Raw stalled = connect(rdma);
        stalled.logIn(0x00, Raw.NAMES);
        discovery.assertEnds();
        until(() -> counter("connections_open") == 1);
        passTo(86_416);
        assertThat(counter("connections_dropped")).isOne();
        connect(rdma).ready("");
        stalled.assertEnds();
    }
}
