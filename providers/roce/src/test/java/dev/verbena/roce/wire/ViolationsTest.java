package dev.verbena.roce.wire;

import static dev.verbena.roce.wire.Bytes.NONE;
import static dev.verbena.roce.wire.Bytes.hex;
import static dev.verbena.roce.wire.Program.MTU;
import static dev.verbena.roce.wire.Program.term;
import static dev.verbena.roce.wire.TestPacket.FIRST;
import static dev.verbena.roce.wire.TestPacket.LAST;
import static dev.verbena.roce.wire.TestPacket.MIDDLE;
import static dev.verbena.roce.wire.TestPacket.ONLY;
import static dev.verbena.roce.wire.TestPacket.SEND;
import static dev.verbena.roce.wire.TestPacket.WRITE;
import static dev.verbena.roce.wire.TestPacket.add;
import static dev.verbena.roce.wire.TestPacket.plain;
import static dev.verbena.roce.wire.TestPacket.range;
import static dev.verbena.roce.wire.TestPacket.read;
import static dev.verbena.roce.wire.TestPacket.send;
import static dev.verbena.roce.wire.TestPacket.write;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Access;
import dev.verbena.Attribute;
import dev.verbena.Grant;
import dev.verbena.Reason;
import dev.verbena.RemoteRegion;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;

/** Requests that end their connection: each gets its NAK, touches nothing, and costs no other queue pair. */
class ViolationsTest {
    private static final byte[] FULL = new byte[MTU];
    private static final byte[] WORD = new byte[8];
    private static final int SPAN = 1024;

    @AutoClose
    private final SimulatedDevice bench = new SimulatedDevice();

    @TestFactory
    Stream<DynamicTest> aWrongKeyRangeOrRightIsAnAccessError() {
        return Stream.of(
                denied("a Write with an unknown key", s -> write(0, s.unknown(), 0, WORD)),
                denied("a Write with a revoked key", s -> write(0, s.revoked, 0, WORD)),
                denied("a Write with another connection's key", s -> write(0, s.bystanders, 0, WORD)),
                denied("a Write without the right", s -> write(0, s.readable, 0, WORD)),
                denied("a Write before its grant", s -> write(0, s.all, -1, WORD)),
                denied("a Write past its grant", s -> write(0, s.all, SPAN - 7, WORD)),
                denied("a Write that will end past its grant", s -> firstOfWrite(s, SPAN + 1)),
                denied("a Write that wraps around", s -> write(0, s.all, -s.all.address() - 4, WORD)),
                denied("a Read with an unknown key", s -> read(0, s.unknown(), 0, 8)),
                denied("a Read with another connection's key", s -> read(0, s.bystanders, 0, 8)),
                denied("a Read without the right", s -> read(0, s.writable, 0, 8)),
                denied("a Read past its grant", s -> read(0, s.all, 1, SPAN)),
                denied("a Read of the longest message", s -> read(0, s.all, 0, 1L << 31)),
                denied("an atomic without the right", s -> add(0, s.writable, 0, 1)),
                denied("an atomic past its grant", s -> add(0, s.all, SPAN, 1)),
                denied("invalidating an unknown key", s -> invalidating(s.unknown())),
                denied("invalidating another connection's key", s -> invalidating(s.bystanders)));
    }

    @TestFactory
    Stream<DynamicTest> aWrongLengthOrderOrAlignmentIsAnInvalidRequest() {
        TestPacket first = plain(SEND + FIRST, 0, FULL);
        return Stream.of(
                invalid("a Flush", _ -> List.of(plain(0x1C, 0, new byte[20]))),
                invalid("an Atomic Write", _ -> List.of(plain(0x1D, 0, new byte[24]))),
                invalid("a short first packet", _ -> List.of(plain(SEND + FIRST, 0, new byte[MTU - 1]))),
                invalid("a short middle packet", _ -> List.of(first, plain(SEND + MIDDLE, 1, WORD))),
                invalid("an empty last packet", _ -> List.of(first, plain(SEND + LAST, 1, NONE))),
                invalid("more than the MTU", _ -> List.of(send(0, new byte[MTU + 1]))),
                invalid("a middle packet alone", _ -> List.of(plain(SEND + MIDDLE, 0, FULL))),
                invalid("a last packet alone", _ -> List.of(plain(WRITE + LAST, 0, WORD))),
                invalid("a Send inside a Send", _ -> List.of(first, send(1, WORD))),
                invalid("a Write that ends a Send", _ -> List.of(first, plain(WRITE + LAST, 1, WORD))),
                invalid("a Read inside a Send", s -> List.of(first, read(1, s.all, 0, 8))),
                invalid("an atomic inside a Write", s -> List.of(firstOfWrite(s, 300), add(1, s.all, 512, 1))),
                invalid(
                        "a Write with too much",
                        s -> List.of(TestPacket.of(WRITE + ONLY, 0, range(s.all, 512, 7), WORD))),
                invalid(
                        "a Write with too little",
                        s -> List.of(TestPacket.of(WRITE + ONLY, 0, range(s.all, 512, 9), WORD))),
                invalid(
                        "an empty Write with data",
                        s -> List.of(TestPacket.of(WRITE + ONLY, 0, range(s.all, 512, 0), WORD))),
                invalid("a Write that ends late", s -> List.of(firstOfWrite(s, 512), plain(WRITE + MIDDLE, 1, FULL))),
                invalid("a Write that ends early", s -> List.of(firstOfWrite(s, 512), plain(WRITE + LAST, 1, WORD))),
                invalid("a Read longer than a message", s -> List.of(read(0, s.all, 0, (1L << 31) + 1))),
                invalid("a misaligned atomic", s -> List.of(add(0, s.all, 516, 1))));
    }

    @Test
    void aSendThatIsTooLongFailsItsReceive() throws IOException {
        ScriptedConnection link = bench.connect();
        link.receive(1, 0, MTU + 7);
        link.receive(2, 1024, 1024);
        assertThat(link.answerTo(plain(SEND + FIRST, 0, FULL), plain(SEND + LAST, 1, WORD)))
                .isEqualTo("nak61 1");
        link.assertEnded(Reason.MESSAGE_TOO_LONG);
        assertThat(link.completions()).containsExactly("1 LOCAL_LENGTH_ERROR", "2 FLUSHED");
        link.expectAt(0, FULL);
        link.assertMemory();
    }

    @Test
    void readsAreInvalidWhereNoneAreServed() throws IOException {
        ScriptedConnection link = bench.connect(term(Attribute.INBOUND_READS, 0));
        assertThat(link.answerTo(read(0, link.share(0, 8, Access.REMOTE_READ), 0, 8)))
                .isEqualTo("nak61 0");
    }

    @Test
    void theNakFollowsEarlierResponsesAndIsTheLastWord() throws IOException {
        Scene s = new Scene(bench);
        assertThat(s.link.answerTo(read(0, s.all, 0, 8), send(1, NONE), send(3, NONE), write(2, s.revoked, 0, WORD)))
                .isEqualTo("10 0, nak62 2");
    }

    @Test
    void aGrantThatIsRevokedInMidWriteTakesNoMore() throws IOException {
        ScriptedConnection link = bench.connect();
        try (Grant grant = link.queuePair.share(link.memory, 0, SPAN, Access.REMOTE_WRITE)) {
            link.tell(TestPacket.of(WRITE + FIRST, 0, range(grant.remote(), 0, MTU + 8), FULL));
        }
        assertThat(link.answerTo(plain(WRITE + LAST, 1, WORD))).isEqualTo("nak62 1");
        link.expectAt(0, FULL);
        link.assertMemory();
    }

    @Test
    void memoryThatWasFreedUnderItsGrantIsAnOperationError() throws IOException {
        for (boolean reads : new boolean[] {false, true}) {
            ScriptedConnection link = bench.connect();
            RemoteRegion freed;
            try (Arena arena = Arena.ofShared()) {
                freed = bench.device
                        .defaultDomain()
                        .registerUnchecked(arena.allocate(8))
                        .share(Access.REMOTE_READ, Access.REMOTE_WRITE)
                        .remote();
            }
            assertThat(link.answerTo(reads ? read(0, freed, 0, 8) : write(0, freed, 0, WORD)))
                    .isEqualTo("nak63 0");
            link.assertEnded(Reason.ACCESS_VIOLATION);
        }
    }

    private static TestPacket firstOfWrite(Scene scene, int length) {
        return TestPacket.of(WRITE + FIRST, 0, range(scene.all, 0, length), FULL);
    }

    private static TestPacket invalidating(RemoteRegion grant) {
        return TestPacket.of(TestPacket.SEND_ONLY_INVALIDATE, 0, hex("%08x", grant.key()), WORD);
    }

    private DynamicTest denied(String name, Function<Scene, TestPacket> packet) {
        return refused(name, scene -> List.of(packet.apply(scene)), "nak62 ", Reason.ACCESS_VIOLATION);
    }

    private DynamicTest invalid(String name, Function<Scene, List<TestPacket>> packets) {
        return refused(name, packets, "nak61 ", Reason.PROTOCOL_ERROR);
    }

    /** The last packet is the wrong one. Any before it fills the start of the memory. */
    private DynamicTest refused(String name, Function<Scene, List<TestPacket>> packets, String nak, Reason reason) {
        return DynamicTest.dynamicTest(name, () -> {
            Scene scene = new Scene(bench);
            ScriptedConnection link = scene.link;
            List<TestPacket> frames = packets.apply(scene);
            assertThat(link.answerTo(frames.toArray(TestPacket[]::new)))
                    .isEqualTo(nak + frames.getLast().psn());
            link.assertEnded(reason);
            assertThat(link.completions()).containsExactly("1 FLUSHED");
            assertThat(link.count("errors.sent")).isOne();
            assertThat(link.tell(write(frames.getLast().psn(), scene.all, 512, WORD)))
                    .isEmpty();
            link.expectAt(0, frames.size() > 1 ? FULL : NONE);
            link.assertMemory();
            scene.bystander.assertWorks();
            assertThat(scene.bystander.answerTo(read(1, scene.bystanders, 0, 8)))
                    .isEqualTo("10 1");
        });
    }

    private static final class Scene {
        final ScriptedConnection link;
        final ScriptedConnection bystander;
        final RemoteRegion all;
        final RemoteRegion readable;
        final RemoteRegion writable;
        final RemoteRegion revoked;
        final RemoteRegion bystanders;

        Scene(SimulatedDevice bench) throws IOException {
            link = bench.connect();
            bystander = bench.connect();
            all = link.share(0, SPAN, Access.values());
            readable = link.share(0, SPAN, Access.REMOTE_READ);
            writable = link.share(0, SPAN, Access.REMOTE_WRITE);
            bystanders = bystander.share(0, SPAN, Access.values());
            try (Grant grant = link.queuePair.share(link.memory, 0, SPAN, Access.values())) {
                revoked = grant.remote();
            }
            link.receive(1, 0, SPAN);
        }

        RemoteRegion unknown() {
            return new RemoteRegion(all.address(), SPAN, all.key() ^ 1);
        }
    }
}
