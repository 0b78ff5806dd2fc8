package dev.verbena.iwarp.wire;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Access;
import dev.verbena.Grant;
import dev.verbena.Opcode;
import dev.verbena.RemoteRegion;
import dev.verbena.iwarp.wire.Application.Completion;
import dev.verbena.iwarp.wire.Segment.Operands;
import dev.verbena.testkit.sim.SimulationOptions;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;

/**
 * A connection with one receive posted and a grant of each kind, and a second connection that must not suffer for what
 * happens on the first. The same options give the same keys.
 */
final class Scene implements AutoCloseable {
    /** The length of each grant and buffer. Canaries lie between them. */
    static final int SPAN = 128;

    static final RemoteRegion PEERS_REGION = new RemoteRegion(0x7000, SPAN, 0x7171);

    private static final int WRITABLE = 256;
    private static final int READABLE = 512;
    private static final int ATOMIC = 768;
    private static final int SHARED = 1024;
    private static final int FORBIDDEN = 1280;
    private static final int RECEIVE = 1536;
    private static final int READ_SINK = 1792;
    private static final int ATOMIC_RESULT = 2048;

    final Bench bench;
    final Application application;
    final ScriptedPeer peer;
    final RemoteRegion writable;
    final RemoteRegion readable;
    final RemoteRegion atomic;

    /** Writable by every peer of the domain. */
    final RemoteRegion shared;

    // These three have every right, but not for this peer.
    final RemoteRegion bystanders;
    final RemoteRegion otherDomains;
    final RemoteRegion revoked;

    private final Application bystander;
    private final ScriptedPeer bystandersPeer;

    Scene(SimulationOptions options, boolean crc) throws IOException {
        bench = new Bench(options);
        application = bench.newApplication();
        bystander = bench.newApplication();
        peer = bench.connect(application, crc, 16);
        bystandersPeer = bench.connect(bystander);
        Access[] all = Access.values();
        writable = application.share(WRITABLE, SPAN, Access.REMOTE_WRITE).remote();
        readable = application.share(READABLE, SPAN, Access.REMOTE_READ).remote();
        atomic = application.share(ATOMIC, SPAN, Access.REMOTE_ATOMIC).remote();
        shared = application.memory.share(SHARED, SPAN, Access.REMOTE_WRITE).remote();
        bystanders = bystander.share(FORBIDDEN, SPAN, all).remote();
        otherDomains = bench.device
                .createProtectionDomain()
                .registerUnchecked(application.memory.segment())
                .share(FORBIDDEN, SPAN, all)
                .remote();
        try (Grant grant = application.share(FORBIDDEN, SPAN, all)) {
            revoked = grant.remote();
        }
        application.receive(1, RECEIVE, SPAN);
    }

    /** Has the application Read, and returns the request. */
    Segment pendingRead() throws IOException {
        application.sends.read(2, application.memory, READ_SINK, SPAN, PEERS_REGION, 0);
        application.sends.flush();
        return peer.next();
    }

    /** Has the application start an atomic, and returns its request identifier. */
    int pendingAtomic() throws IOException {
        application.sends.fetchAndAdd(3, application.memory, ATOMIC_RESULT, PEERS_REGION, 0, 1);
        application.sends.flush();
        return peer.next().fields().getInt(4);
    }

    /** Readies the application for one valid message of each kind, and returns those. */
    Segment[] validTraffic() throws IOException {
        application.receive(4, RECEIVE, SPAN);
        application.receive(5, RECEIVE, SPAN);
        Segment read = pendingRead();
        int identifier = pendingAtomic();
        byte[] half = Bytes.noise(SPAN / 2, 1);
        return new Segment[] {
            Segment.write(writable.key(), writable.address(), half).notLast(),
            Segment.send(1, half).notLast(),
            Segment.write(writable.key(), writable.address() + half.length, half),
            Segment.send(1, Bytes.noise(61, 2)).atMessageOffset(half.length),
            Segment.untagged(Segment.IMMEDIATE, 0, 2, Bytes.noise(8, 3)),
            Segment.readRequest(1, readable.key(), readable.address(), SPAN),
            Segment.atomicRequest(
                    2, Segment.FETCH_ADD, atomic.key(), atomic.address() + SPAN - 8, Operands.adding(1, 0)),
            read.response(0, half).notLast(),
            read.response(half.length, half),
            Segment.atomicResponse(1, identifier, 7),
            Segment.sendInvalidating(3, writable.key(), Bytes.NONE)
        };
    }

    /** Sends any bytes at all and then a FIN, and checks that they cost this connection and no more. */
    void survive(byte[] bytes) throws IOException {
        peer.offer(bytes);
        peer.hangUp();
        assertNothingLeaked(peer.drain());
        assertThat(bench.world.runUntil(application::hasEnded, Duration.ofMinutes(1)))
                .as("the connection ended")
                .isTrue();
        excuseWhatThePeerMayWrite();
        assertContained();
    }

    /** Checks that each Read Response holds only bytes of the readable grant. */
    private void assertNothingLeaked(byte[] output) {
        String granted = Bytes.hex(application.bytes(READABLE, SPAN));
        for (int at = 0, length; at + 2 <= output.length; at += Segment.framedLength(length)) {
            length = ByteBuffer.wrap(output).getChar(at);
            Segment segment = new Segment(Arrays.copyOfRange(output, at + 2, Math.min(at + 2 + length, output.length)));
            if (segment.length() > 14 && segment.opcode() == Segment.READ_RESPONSE) {
                assertThat(granted).contains(Bytes.hex(segment.payload()));
            }
        }
    }

    void excuseWhatThePeerMayWrite() {
        for (int offset : new int[] {WRITABLE, ATOMIC, SHARED, RECEIVE, READ_SINK}) {
            application.excuse(offset, SPAN);
        }
        application.excuse(ATOMIC_RESULT, Long.BYTES);
    }

    /** Checks every canary, and that the second connection and its grant still work. */
    void assertContained() throws IOException {
        application.assertMemory();
        bystander.assertMemory();
        bystander.receive(1, 0, 0);
        bystandersPeer.send(
                Segment.send(1, Bytes.NONE), Segment.readRequest(1, bystanders.key(), bystanders.address(), 8));
        assertThat(bystandersPeer.next().payload()).isEqualTo(bystander.bytes(FORBIDDEN, 8));
        assertThat(bystander.completions()).containsExactly(Completion.success(1, Opcode.RECEIVE, 0));
    }

    @Override
    public void close() {
        bench.close();
    }
}
