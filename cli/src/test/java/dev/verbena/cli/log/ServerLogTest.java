package dev.verbena.cli.log;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.cli.Lines;
import dev.verbena.cli.support.Output;
import dev.verbena.common.Log;
import dev.verbena.common.PeerEvent;
import java.io.PrintWriter;
import java.lang.System.Logger.Level;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import org.junit.jupiter.api.Test;

class ServerLogTest {
    private static final Log.Peer PEER =
            new Log.Peer(new InetSocketAddress(InetAddress.getLoopbackAddress(), 7), "tcp");

    private final Lines lines = new Lines();

    private ServerLog open(boolean json) {
        return new ServerLog(new Output(new PrintWriter(new Lines()), new PrintWriter(lines)), Level.INFO, json);
    }

    @Test
    void theFurtherLinesOfAnEntryAreIndented() throws InterruptedException {
        try (var _ = open(false)) {
            System.getLogger(Log.NAME)
                    .log(Level.WARNING, "first {0}\nlistening\033[2J", new IllegalStateException("why\nverbena: no"));
            lines.awaitContaining("verbena: no");
        }
        assertThat(lines.all().getFirst()).endsWith("Z WARN  first {0}");
        assertThat(lines.all().stream().skip(1))
                .allMatch(line -> line.startsWith("  "))
                .contains("  listening [2J");
    }

    @Test
    void aStackTraceIsAFieldOfItsObject() throws InterruptedException {
        try (var _ = open(true)) {
            Log.failure(PEER, new IllegalStateException("why"));
            assertThat(lines.await("{"))
                    .contains(
                            "\"level\":\"ERROR\",\"event\":\"fail\",\"peer\":\"127.0.0.1:7\"",
                            "\"exception\":\"java.lang.IllegalStateException: why")
                    .endsWith("}");
        }
    }

    @Test
    void aFloodOfOneEventIsCutShortAndHidesNoOther() throws InterruptedException {
        try (var _ = open(false)) {
            for (int i = 0; i < 1000; i++) {
                Log.event(PeerEvent.EXPIRE, PEER, "flood");
            }
            Log.event(PeerEvent.LOGIN, PEER, "logged in");
            lines.awaitContaining("logged in");
        }
        assertThat(lines.all()).hasSizeLessThan(1000).anyMatch(line -> line.contains("are left out"));
    }

    @Test
    void aFloodFromAnotherHostIsCutForAMinute() throws InterruptedException {
        Log.Peer other = peerAt("192.0.2.7", 7);
        try (var _ = open(false)) {
            for (int i = 0; i < 1100; i++) {
                Log.event(PeerEvent.UNMOUNT, other, "flood");
            }
            lines.awaitContaining("left out for this minute");
        }
        assertThat(lines.all().getLast()).contains("left out for this minute");
    }

    @Test
    void aFloodFromOneHostHidesNoOtherHost() throws InterruptedException {
        try (var _ = open(false)) {
            for (int i = 0; i < 1000; i++) {
                Log.event(PeerEvent.REFUSE, peerAt("192.0.2.8", i), "flood");
            }
            Log.event(PeerEvent.REFUSE, peerAt("192.0.2.9", 7), "another host");
            lines.awaitContaining("another host");
        }
        assertThat(lines.all())
                .hasSizeLessThanOrEqualTo(101)
                .anyMatch(line -> line.endsWith("about this host are left out for this minute)"));
    }

    private static Log.Peer peerAt(String host, int port) {
        return new Log.Peer(new InetSocketAddress(InetAddress.ofLiteral(host), port), "tcp");
    }

    @Test
    void aLongMessageKeepsOnlyItsEnds() throws InterruptedException {
        try (var _ = open(false)) {
            Log.event(PeerEvent.LOGOUT, PEER, "first " + "x".repeat(60_000) + " last");
            assertThat(lines.awaitContaining("first ")).hasSizeLessThan(2100).endsWith("x last");
        }
    }

    @Test
    void aReaderThatStallsHoldsNobodyUp() {
        try (ServerLog log = open(false)) {
            // Writing to the lines needs this monitor.
            synchronized (lines) {
                for (int i = 0; i < 10_000; i++) {
                    log.write(Level.WARNING, new Log.Entry("entry", null, null), null);
                }
            }
        }
        assertThat(lines.all()).hasSizeBetween(1, 9999);
    }
}
