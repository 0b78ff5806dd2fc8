package dev.verbena.iser;

import static dev.verbena.testkit.internal.Waits.until;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.verbena.Access;
import dev.verbena.Device;
import dev.verbena.RdmaException;
import dev.verbena.Region;
import dev.verbena.Verbena;
import dev.verbena.testkit.WithVerbena;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** How many disks, connections and commands a default target takes, and how much text. */
class SessionLimitsTest extends Served {
    private final HollowDisk hollow = new HollowDisk();

    SessionLimitsTest() {
        super(512);
        disks = List.of(hollow);
    }

    private static void fillTheWindow(Raw raw) throws IOException {
        for (int tag = 100; tag < 164; tag++) {
            raw.send(raw.command(0x80, tag, 0, "35"));
        }
    }

    @Test
    void aTargetHas256Disks() throws IOException {
        disks = Collections.nCopies(257, hollow);
        assertThatThrownBy(() -> restart(IserServerOptions.defaults()))
                .hasMessage("a target has 1 to 256 disks, not 257");

        disks = Collections.nCopies(256, hollow);
        restart(IserServerOptions.defaults());
        IserClient client = logIn(IserClientOptions.defaults());
        assertThat(client.luns()).hasSize(256);
        client.disk(255).write(0, MemorySegment.ofArray(new byte[512]));
        assertThat(hollow.written).hasValue(512);
        assertThatThrownBy(() -> client.disk(256)).hasMessageStartingWith("the target has no disk at LUN 256");
    }

    /** The guard's records would outweigh the target's. */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    @WithVerbena(simulated = false, provider = "iwarp", guard = false)
    void allConnectionsMayFillTheirWindowsAndOneMoreIsRefused(boolean rdma) throws IOException {
        List<Raw> crowd = new ArrayList<>();
        while (crowd.size() < 64) {
            Raw raw = rdma ? overRdma() : overTcp();
            assertThat(raw.logIn(0x87, Raw.NAMES.replace(":raw", ":" + crowd.size()) + " RDMAExtensions=Yes")
                            .loginStatus())
                    .isZero();
            raw.attentions(0);
            fillTheWindow(raw);
            crowd.add(raw);
        }
        until(() -> hollow.flushes.get() == 32);

        assertThatThrownBy(() -> logIn(IserClientOptions.defaults()))
                .hasMessageContaining("the limit of 64 connections is reached");
        assertThatThrownBy(() -> logIn(IserClientOptions.defaults().overTcp()))
                .hasMessageContaining("its log may say why");

        hollow.mayFlush.complete(true);
        for (Raw raw : crowd) {
            for (int count = 0; count < 64; count++) {
                assertThat(raw.receive().sense()).isEqualTo("good");
            }
        }
        crowd.getFirst().close();
        until(() -> counter("connections_open") == 63);
        logIn(IserClientOptions.defaults()).disk(0).flush();
    }

    @Test
    void aFullWindowLeavesRoomForFourImmediateCommands() throws IOException {
        Raw raw = overTcp().ready("");
        fillTheWindow(raw);
        raw.send(raw.command(0x80, 164, 0, "35"));
        raw.commands--;
        for (int tag = 1; tag <= 5; tag++) {
            raw.send(raw.header(0x41, 0x80, tag).put(32, (byte) 0x35));
        }

        assertThat(raw.receive().is(0x3F, -1).at(2))
                .as("too many immediate commands")
                .isEqualTo(6);
        until(() -> hollow.flushes.get() >= 16);
        raw.assertAnswersAPing();
        assertThat(hollow.flushes).hasValue(16);

        hollow.mayFlush.complete(true);
        for (int count = 0; count < 68; count++) {
            assertThat(raw.receive().word(16)).isNotIn(5, 164);
        }
        raw.assertAnswersAPing();
        assertThat(hollow.flushes).hasValue(68);
    }

    @Test
    void theClientKeeps4096CommandsOutstanding() throws IOException {
        IserClient client = logIn(IserClientOptions.defaults());
        RemoteDisk remote = client.disk(0);
        Region memory = client.allocate(512);
        server.close();
        List<CompletableFuture<Void>> writes = Stream.generate(() -> remote.startWrite(0, memory, 0, 512))
                .limit(4096)
                .toList();

        assertThatThrownBy(() -> remote.startWrite(0, memory, 0, 512).join())
                .hasMessage("4096 commands are outstanding; wait for some");

        restart(IserServerOptions.defaults());
        writes.forEach(CompletableFuture::join);
        remote.startWrite(0, memory, 0, 512).join();
        assertThat(hollow.written).hasValue(4097 * 512);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aLoginHas64KibibytesOfText(boolean rdma) throws IOException {
        Raw greedy = rdma ? overRdma() : overTcp();

        assertThat(logInWith(greedy, 65_537)).isEqualTo(0x200);

        assertThat(logInWith(rdma ? overRdma() : overTcp(), 65_536)).isZero();
    }

    private static int logInWith(Raw raw, int length) throws IOException {
        byte[] text = Arrays.copyOf(
                (Raw.NAMES + " RDMAExtensions=Yes").replace(' ', '\0').getBytes(UTF_8), length);
        int status = 0;
        for (int at = 0; at < length; at += 8192) {
            assertThat(status).isZero();
            int end = Math.min(at + 8192, length);
            status = raw.send(raw.header(0x43, end < length ? 0x44 : 0x87, 1), Arrays.copyOfRange(text, at, end))
                    .receive()
                    .loginStatus();
        }
        return status;
    }

    @Test
    void aSessionStartsWithThreeMebibytesAndItsLongWritesShareSixteen() throws IOException {
        overRdma().ready("").assertAnswersAPing();
        long first = testbed.server().counters().get("regions.registered_bytes");
        assertThat(first >> 20).isEqualTo(3);

        Raw raw = overTcp().ready("");
        for (int tag = 100; tag < 164; tag++) {
            raw.send(raw.command(0xA0, tag, MIB, "2a00 00000000 00 0800"));
        }

        for (int tag = 100; tag < 116; tag++) {
            raw.receive().is(0x31, tag);
        }
        raw.assertAnswersAPing();
        assertThat(testbed.server().counters()).containsEntry("regions.registered_bytes", first + 16 * MIB + 65_536);
    }

    @Test
    void aPeerThatIsRefusedForLackOfResourcesIsNamed() throws IOException {
        // A new connection reads the clock just before its thread starts.
        clock = () -> {
            throw new OutOfMemoryError("no thread");
        };
        try (Logged logged = new Logged()) {
            Raw raw = overTcp();
            raw.send(raw.header(0x43, 0x87, 1)).assertEnds();
            assertThat(logged.lines).anyMatch(line -> line.matches("refused \\S+:\\d+ \\(tcp\\): no thread"));
        } finally {
            clock = now::get;
        }
    }

    @Test
    void aNameIsNoAddressToListenOn() {
        assertThatThrownBy(() -> IserServerOptions.defaults()
                        .withLocalAddress(InetSocketAddress.createUnresolved("disks", 3260)))
                .hasMessage("cannot listen on disks/<unresolved>:3260; resolve the name first");
    }

    @Test
    @WithVerbena(simulated = false, provider = "iwarp", guard = false)
    void aTargetWithNoMemoryForASessionSaysSo() throws IOException {
        try (Device greedy = Verbena.open("iwarp")) {
            Region region = greedy.defaultDomain().allocate(1);
            // Queues fill most of the heap's share quickly, and grants the part that is kept for them and for regions.
            for (int depth : List.of(1 << 22, 1 << 16)) {
                assertThrows(RdmaException.class, () -> {
                    while (true) {
                        greedy.createCompletionQueue(depth);
                    }
                });
            }
            assertThrows(RdmaException.class, () -> {
                while (true) {
                    region.share(Access.REMOTE_READ);
                }
            });
            assertThat(overTcp().logIn(0x87, Raw.NAMES).loginStatus()).isEqualTo(0x302);
        }
        assertThat(server.counters()).containsEntry("logins", 0L).containsEntry("logins_refused", 1L);
        logIn(IserClientOptions.defaults().overTcp()).luns();
    }
}
