package dev.verbena.iwarp.wire;

import static dev.verbena.Reason.ACCESS_VIOLATION;
import static dev.verbena.Reason.MESSAGE_TOO_LONG;
import static dev.verbena.Reason.PROTOCOL_ERROR;
import static dev.verbena.Reason.RECEIVER_NOT_READY;
import static dev.verbena.iwarp.wire.Scene.SPAN;
import static dev.verbena.iwarp.wire.Segment.atomicResponse;
import static dev.verbena.iwarp.wire.Segment.readRequest;
import static dev.verbena.iwarp.wire.Segment.send;
import static dev.verbena.iwarp.wire.Segment.sendInvalidating;
import static dev.verbena.iwarp.wire.Segment.tagged;
import static dev.verbena.iwarp.wire.Segment.untagged;

import dev.verbena.Reason;
import dev.verbena.RemoteRegion;
import dev.verbena.iwarp.wire.Segment.Operands;
import java.io.IOException;
import java.util.List;
import java.util.stream.Stream;

/**
 * A peer's mistake, and the answer to it.
 *
 * @param causes the layer/type/code of the Terminate; several where the RFCs leave a choice
 * @param reasons what the application may be told
 */
record Fault(String name, String causes, List<Reason> reasons, Script script) {
    private static final byte[] EIGHT = Bytes.noise(8, 8);
    private static final int UNKNOWN_KEY = 0x0badbad0;

    /** No RFC names a code for a message of the wrong size or out of place. */
    private static final String MALFORMED = "0/2/7 0/2/255";

    static Stream<Fault> all() {
        return Stream.of(writes(), reads(), sends(), headers(), readResponses(), invalidations(), atomics())
                .flatMap(List::stream);
    }

    private static List<Fault> writes() {
        return List.of(
                access(
                        "a Write with an unknown key",
                        "1/1/0",
                        s -> Segment.write(UNKNOWN_KEY, s.writable.address(), EIGHT)),
                access("a Write with key 0", "1/1/0", s -> Segment.write(0, s.writable.address(), EIGHT)),
                access(
                        "a Write whose key is wrong in its low byte",
                        "1/1/0",
                        s -> Segment.write(s.writable.key() ^ 1, s.writable.address(), EIGHT)),
                access("a Write to a revoked grant", "1/1/0", s -> write(s.revoked, 0)),
                access("a Write that starts a byte early", "1/1/1", s -> write(s.writable, -1)),
                access("a Write that ends a byte late", "1/1/1", s -> write(s.writable, SPAN - 7)),
                access("a Write 4 GiB too far", "1/1/1", s -> write(s.writable, 1L << 32)),
                access("a Write 2^63 bytes too far", "1/1/1", s -> write(s.writable, Long.MIN_VALUE)),
                access("a Write that wraps", "1/1/3", s -> Segment.write(s.writable.key(), -4, EIGHT)),
                access("a Write to another connection's grant", "1/1/2", s -> write(s.bystanders, 0)),
                access("a Write to another domain's grant", "1/1/2", s -> write(s.otherDomains, 0)),
                access("a Write without the right", "1/1/0 0/1/2", s -> write(s.readable, 0)),
                access("a Write to a grant for atomics", "1/1/0 0/1/2", s -> write(s.atomic, 0)),
                access(
                        "a Write whose second segment leaves the grant",
                        "1/1/1",
                        s -> after(s, write(s.writable, SPAN - 8).notLast(), write(s.writable, SPAN))),
                protocol(
                        "a Write with a gap",
                        MALFORMED,
                        s -> after(s, write(s.writable, 0).notLast(), write(s.writable, 16))),
                protocol(
                        "a Write that repeats a segment",
                        MALFORMED,
                        s -> after(s, write(s.writable, 0).notLast(), write(s.writable, 0))),
                protocol("a Write with a gap behind an empty segment", MALFORMED, s -> {
                    s.peer.send(write(s.writable, 0).notLast());
                    return after(s, Segment.write(0, 0, Bytes.NONE).notLast(), write(s.writable, 9));
                }),
                protocol(
                        "a Write that changes its key",
                        MALFORMED,
                        s -> after(
                                s,
                                write(s.writable, 0).notLast(),
                                Segment.write(s.shared.key(), s.writable.address() + 8, EIGHT))),
                access(
                        "a Write to the sink of a Read",
                        "1/1/0 0/1/2",
                        s -> s.pendingRead().response(0, EIGHT).withByte(1, 0x40)));
    }

    private static List<Fault> reads() {
        return List.of(
                access(
                        "a Read with an unknown key",
                        "0/1/0",
                        s -> readRequest(1, UNKNOWN_KEY, s.readable.address(), 8)),
                access("a Read of a revoked grant", "0/1/0", s -> read(s.revoked, 0, 8)),
                access("a Read that starts a byte early", "0/1/1", s -> read(s.readable, -1, 8)),
                access("a Read that ends a byte late", "0/1/1", s -> read(s.readable, 1, SPAN)),
                access("a Read of 2^32-1 bytes", "0/1/1", s -> read(s.readable, 1, -1)),
                access("a Read without the right", "0/1/2", s -> read(s.writable, 0, 8)),
                access("a Read of another connection's grant", "0/1/3", s -> read(s.bystanders, 0, 8)),
                access("a Read of another domain's grant", "0/1/3", s -> read(s.otherDomains, 0, 8)),
                access("a Read that wraps", "0/1/4", s -> readRequest(1, s.readable.key(), -4, 8)),
                protocol(
                        "a Read that skips an MSN",
                        "1/2/3",
                        s -> readRequest(2, s.readable.key(), s.readable.address(), 8)),
                protocol(
                        "a Read at a message offset",
                        "1/2/4",
                        s -> read(s.readable, 0, 8).atMessageOffset(4)),
                protocol(
                        "a short Read Request",
                        MALFORMED,
                        s -> read(s.readable, 0, 8).resizedBy(-4)),
                protocol(
                        "a long Read Request",
                        "1/2/5 " + MALFORMED,
                        s -> read(s.readable, 0, 8).resizedBy(4)));
    }

    private static List<Fault> sends() {
        return List.of(
                of(
                        "a Send with no receive",
                        "1/2/2",
                        RECEIVER_NOT_READY,
                        s -> after(s, send(1, EIGHT), send(2, EIGHT))),
                of(
                        "an empty Send with no receive",
                        "1/2/2",
                        RECEIVER_NOT_READY,
                        s -> after(s, send(1, EIGHT), send(2, Bytes.NONE))),
                of(
                        "immediate data with no receive",
                        "1/2/2",
                        RECEIVER_NOT_READY,
                        s -> after(s, send(1, EIGHT), untagged(Segment.IMMEDIATE, 0, 2, EIGHT))),
                of("a Send that is a byte too long", "1/2/5", MESSAGE_TOO_LONG, _ -> send(1, Bytes.noise(SPAN + 1, 1))),
                of(
                        "a Send whose second segment is too long",
                        "1/2/5",
                        MESSAGE_TOO_LONG,
                        s -> after(
                                s,
                                send(1, Bytes.noise(SPAN, 1)).notLast(),
                                send(1, EIGHT).atMessageOffset(SPAN))),
                protocol("a Send with MSN 0", "1/2/3", _ -> send(0, EIGHT)),
                protocol("a Send that skips an MSN", "1/2/3", _ -> send(2, EIGHT)),
                protocol("a Send that repeats an MSN", "1/2/3", s -> after(s, send(1, EIGHT), send(1, EIGHT))),
                protocol(
                        "a Send before the last has ended",
                        "1/2/3",
                        s -> after(s, send(1, EIGHT).notLast(), send(2, EIGHT))),
                protocol(
                        "a Send that starts at an offset",
                        "1/2/4",
                        _ -> send(1, EIGHT).atMessageOffset(1)),
                protocol("a Send at offset 2^32-4", "1/2/4", _ -> send(1, EIGHT).atMessageOffset(-4)),
                protocol(
                        "a Send with a gap",
                        "1/2/4",
                        s -> after(s, send(1, EIGHT).notLast(), send(1, EIGHT).atMessageOffset(9))),
                protocol(
                        "immediate data before the end of its Write",
                        MALFORMED,
                        s -> after(s, write(s.writable, 0).notLast(), untagged(Segment.IMMEDIATE, 0, 1, EIGHT))),
                protocol(
                        "short immediate data",
                        MALFORMED,
                        _ -> untagged(Segment.IMMEDIATE, 0, 1, EIGHT).resizedBy(-4)),
                protocol(
                        "long immediate data",
                        "1/2/5 " + MALFORMED,
                        _ -> untagged(Segment.IMMEDIATE, 0, 1, EIGHT).resizedBy(4)));
    }

    private static List<Fault> headers() {
        return List.of(
                protocol("queue 4", "1/2/1", _ -> untagged(Segment.SEND, 4, 1, EIGHT)),
                protocol("queue 2^32-1", "1/2/1", _ -> untagged(Segment.SEND, -1, 1, EIGHT)),
                protocol("a Send on the queue for Reads", "1/2/1 0/2/6", _ -> untagged(Segment.SEND, 1, 1, EIGHT)),
                protocol(
                        "a Read on the queue for Sends",
                        "1/2/1 0/2/6",
                        s -> read(s.readable, 0, 8).withByte(9, 0)),
                protocol(
                        "DDP version 0, tagged",
                        "1/1/4",
                        s -> write(s.writable, 0).withByte(0, 0xc0)),
                protocol("DDP version 2, untagged", "1/2/6", _ -> send(1, EIGHT).withByte(0, 0x42)),
                protocol(
                        "RDMAP version 2, tagged",
                        "0/2/5",
                        s -> write(s.writable, 0).withByte(1, 0x80)),
                protocol(
                        "RDMAP version 0, untagged",
                        "0/2/5",
                        _ -> send(1, EIGHT).withByte(1, 0x03)),
                protocol("opcode 12", "0/2/6", _ -> untagged(12, 0, 1, EIGHT)),
                protocol("opcode 15, tagged", "0/2/6", s -> write(s.writable, 0).withByte(1, 0x4f)),
                protocol("a tagged Send", "0/2/6", s -> write(s.writable, 0).withByte(1, 0x43)),
                protocol("an untagged Write", "0/2/6", _ -> untagged(Segment.WRITE, 0, 1, EIGHT)));
    }

    private static List<Fault> readResponses() {
        return List.of(
                either(
                        "a Read Response to no Read",
                        "1/1/0 0/2/6",
                        s -> write(s.writable, 0).withByte(1, 0x42)),
                either("a Read Response to an atomic", "1/1/0 0/2/6", s -> {
                    s.pendingAtomic();
                    return write(s.writable, 0).withByte(1, 0x42);
                }),
                either("a Read Response with a grant's key", "1/1/0", s -> {
                    s.pendingRead();
                    return tagged(Segment.READ_RESPONSE, s.writable.key(), s.writable.address(), Bytes.noise(SPAN, 1));
                }),
                either(
                        "a Read Response that starts early",
                        "1/1/1 1/1/3",
                        s -> s.pendingRead().response(-1, Bytes.noise(SPAN, 1))),
                either(
                        "a Read Response that starts late",
                        "1/1/1",
                        s -> s.pendingRead().response(1, Bytes.noise(SPAN, 1))),
                either("a long Read Response", "1/1/1", s -> s.pendingRead().response(0, Bytes.noise(SPAN + 1, 1))),
                either(
                        "a short Read Response",
                        "1/1/1 " + MALFORMED,
                        s -> s.pendingRead().response(0, Bytes.NONE)),
                either("a second Read Response", "1/1/0 0/2/6", s -> {
                    Segment request = s.pendingRead();
                    return after(
                            s, request.response(0, Bytes.noise(SPAN, 1)), request.response(0, Bytes.noise(SPAN, 2)));
                }));
    }

    private static List<Fault> invalidations() {
        String cannot = "0/1/9 0/2/9";
        return List.of(
                access(
                        "invalidating an unknown key",
                        "0/1/0 " + cannot,
                        _ -> sendInvalidating(1, UNKNOWN_KEY, Bytes.NONE)),
                access("invalidating a revoked grant", "0/1/0 " + cannot, s -> invalidate(s.revoked)),
                access("invalidating a grant for all peers", cannot, s -> invalidate(s.shared)),
                access("invalidating another connection's grant", "0/1/3 " + cannot, s -> invalidate(s.bystanders)),
                access("invalidating another domain's grant", "0/1/3 " + cannot, s -> invalidate(s.otherDomains)),
                access(
                        "a Write after invalidating",
                        "1/1/0",
                        s -> after(s, invalidate(s.writable), write(s.writable, 0))),
                access(
                        "a Read after invalidating",
                        "0/1/0",
                        s -> after(s, invalidate(s.readable), read(s.readable, 0, 8))));
    }

    private static List<Fault> atomics() {
        return List.of(
                access("an atomic on a revoked grant", "0/1/0", s -> add(s.revoked, 0)),
                access("an atomic before its grant", "0/1/1", s -> add(s.atomic, -8)),
                access("an atomic after its grant", "0/1/1", s -> add(s.atomic, SPAN)),
                access("an atomic without the right", "0/1/2", s -> add(s.writable, 0)),
                access("an atomic on another connection's grant", "0/1/3", s -> add(s.bystanders, 0)),
                either("a misaligned atomic", "0/2/7", s -> add(s.atomic, 4)),
                protocol(
                        "atomic operation 1",
                        "0/2/6 " + MALFORMED,
                        s -> add(s.atomic, 0).withByte(21, 1)),
                protocol("a short atomic", MALFORMED, s -> add(s.atomic, 0).resizedBy(-8)),
                protocol("an atomic response to nothing", "1/2/2 0/2/6", _ -> atomicResponse(1, 1, 7)),
                protocol(
                        "an atomic response to a Read",
                        "1/2/2 0/2/6",
                        s -> atomicResponse(1, s.pendingRead().msn(), 7)),
                protocol("an atomic response that skips an MSN", "1/2/3", s -> atomicResponse(2, s.pendingAtomic(), 7)),
                protocol(
                        "an atomic response to another request",
                        "0/2/6 " + MALFORMED,
                        s -> atomicResponse(1, s.pendingAtomic() + 1, 7)),
                protocol(
                        "a long atomic response",
                        "1/2/5 " + MALFORMED,
                        s -> atomicResponse(1, s.pendingAtomic(), 7).resizedBy(8)));
    }

    /** Sends a valid segment, and accepts what it did. */
    private static Segment after(Scene scene, Segment valid, Segment offender) throws IOException {
        scene.peer.send(valid);
        scene.application.assertConnected();
        scene.application.completions();
        scene.excuseWhatThePeerMayWrite();
        return offender;
    }

    private static Segment write(RemoteRegion region, long offset) {
        return Segment.write(region.key(), region.address() + offset, EIGHT);
    }

    private static Segment read(RemoteRegion region, long offset, int size) {
        return readRequest(1, region.key(), region.address() + offset, size);
    }

    private static Segment invalidate(RemoteRegion region) {
        return sendInvalidating(1, region.key(), Bytes.NONE);
    }

    private static Segment add(RemoteRegion region, long offset) {
        return Segment.atomicRequest(
                1, Segment.FETCH_ADD, region.key(), region.address() + offset, Operands.adding(1, 0));
    }

    private static Fault access(String name, String causes, Script script) {
        return of(name, causes, ACCESS_VIOLATION, script);
    }

    private static Fault protocol(String name, String causes, Script script) {
        return of(name, causes, PROTOCOL_ERROR, script);
    }

    private static Fault either(String name, String causes, Script script) {
        return new Fault(name, causes, List.of(ACCESS_VIOLATION, PROTOCOL_ERROR), script);
    }

    private static Fault of(String name, String causes, Reason reason, Script script) {
        return new Fault(name, causes, List.of(reason), script);
    }

    @Override
    public String toString() {
        return name;
    }

    interface Script {
        /** Sets the scene, and returns the segment at fault. */
        Segment prepare(Scene scene) throws IOException;
    }
}
