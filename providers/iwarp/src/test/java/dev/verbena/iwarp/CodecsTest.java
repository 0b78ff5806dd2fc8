package dev.verbena.iwarp;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.Set;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.Combinators;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.constraints.LongRange;
import net.jqwik.api.constraints.Size;

/** What an encoder writes, its decoder reads back. The package {@code wire} holds both to the RFCs. */
class CodecsTest {
    @Property(seed = "1", tries = 200)
    void anMpaFrameSurvivesARoundTrip(@ForAll("frames") MpaFrame frame) throws MpaFrame.MalformedException {
        byte[] bytes = frame.encode();
        MpaFrame decoded = MpaFrame.decode(frame.reply(), bytes, bytes.length);
        assertThat(decoded.enhanced()).isEqualTo(frame.enhanced());
        assertThat(decoded.privateData()).isEqualTo(frame.privateData());
        assertThat(decoded.encode()).isEqualTo(bytes);
        assertThatThrownBy(() -> MpaFrame.decode(!frame.reply(), bytes, bytes.length))
                .isInstanceOf(MpaFrame.MalformedException.class);
    }

    @Property(seed = "2", tries = 100)
    void eachPrefixOfAnMpaFrameAsksForMoreButNotTooMuch(@ForAll("frames") MpaFrame frame)
            throws MpaFrame.MalformedException {
        byte[] bytes = frame.encode();
        for (int count = 0; count < bytes.length; count++) {
            assertThat(MpaFrame.lengthOf(frame.reply(), Arrays.copyOf(bytes, count), count))
                    .isBetween(count + 1, bytes.length);
        }
    }

    @Property(seed = "3", tries = 300)
    void aHeaderSurvivesARoundTrip(
            @ForAll @IntRange(max = Rdmap.ATOMIC_RESPONSE) int opcode,
            @ForAll boolean last,
            @ForAll @IntRange(max = Fpdu.MAX_PAYLOAD) int payload,
            @ForAll int key,
            @ForAll int msn,
            @ForAll long taggedOffset,
            @ForAll @LongRange(max = 0xFFFF_FFFFL) long messageOffset) {
        byte[] bytes = new byte[1 + Fpdu.UNTAGGED_HEADER];
        MemorySegment memory = MemorySegment.ofArray(bytes);
        if (Rdmap.isTagged(opcode)) {
            Fpdu.writeTagged(memory, 1, opcode, last, payload, key, taggedOffset);
            assertThat(read(memory, 1).taggedOffset()).isEqualTo(taggedOffset);
        } else {
            Fpdu.writeUntagged(memory, 1, opcode, last, payload, key, msn, messageOffset);
            assertThat(read(memory, 1))
                    .extracting(DdpSegment::queue, DdpSegment::msn, DdpSegment::messageOffset)
                    .containsExactly(Rdmap.queueOf(opcode), msn, messageOffset);
        }
        DdpSegment segment = read(memory, 1);
        assertThat(segment)
                .extracting(
                        DdpSegment::opcode,
                        DdpSegment::isTagged,
                        DdpSegment::isLast,
                        DdpSegment::payload,
                        DdpSegment::key)
                .containsExactly(opcode, Rdmap.isTagged(opcode), last, payload, key);
        assertThat(segment.fpduBytes()).isEqualTo(segment.headerBytes() + payload + Fpdu.trailerAfter(payload));
        assertThat(segment.toBytes()).isEqualTo(Arrays.copyOfRange(bytes, 1, 1 + segment.headerBytes()));
    }

    @Property(seed = "4", tries = 300)
    void aTerminateSurvivesARoundTrip(
            @ForAll TerminateCode fault, @ForAll("quotedLengths") int length, @ForAll @Size(48) byte[] offender) {
        byte[] quoted = Arrays.copyOf(offender, length);
        byte[] fpdu = new Terminate(fault.number, quoted).toFpdu(false);
        DdpSegment segment = read(MemorySegment.ofArray(fpdu), 0);
        assertThat(fpdu).hasSize(segment.fpduBytes());
        Terminate decoded = Terminate.decode(
                Arrays.copyOfRange(fpdu, segment.headerBytes(), segment.headerBytes() + segment.payload()));
        assertThat(decoded.number()).isEqualTo(fault.number);
        assertThat(decoded.quoted()).isEqualTo(quoted);
    }

    @Provide
    Arbitrary<Integer> quotedLengths() {
        return Arbitraries.of(
                0, Fpdu.TAGGED_HEADER, Fpdu.UNTAGGED_HEADER, Fpdu.UNTAGGED_HEADER + Rdmap.ReadRequest.BYTES);
    }

    @Provide
    Arbitrary<MpaFrame> frames() {
        Arbitrary<Boolean> flags = Arbitraries.of(false, true);
        Arbitrary<Integer> depths = Arbitraries.integers().between(0, MpaFrame.Enhanced.UNSPECIFIED);
        Arbitrary<MpaFrame.Enhanced> enhanced = Combinators.combine(
                        depths,
                        depths,
                        flags,
                        Arbitraries.of(ReadyToReceive.class).set())
                .as((ird, ord, peerToPeer, types) ->
                        new MpaFrame.Enhanced(ird, ord, peerToPeer, peerToPeer ? types : Set.of()))
                .injectNull(0.3);
        Arbitrary<byte[]> data =
                Arbitraries.bytes().array(byte[].class).ofMaxSize(MpaFrame.MAX_PRIVATE_DATA - Integer.BYTES);
        return Combinators.combine(flags, flags, flags, flags, Arbitraries.of(1, 2), enhanced, data)
                .as((reply, markers, crc, rejected, revision, words, bytes) -> new MpaFrame(
                        reply,
                        markers,
                        crc,
                        reply && rejected,
                        reply && markers,
                        revision,
                        revision == 2 ? words : null,
                        bytes));
    }

    private static DdpSegment read(MemorySegment memory, int at) {
        DdpSegment segment = new DdpSegment();
        segment.readStart(memory, at);
        segment.readRest(memory, at);
        return segment;
    }
}
