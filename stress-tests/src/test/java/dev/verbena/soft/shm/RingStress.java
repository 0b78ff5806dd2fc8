package dev.verbena.soft.shm;

import dev.verbena.soft.SoftWorker;
import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.IoVector;
import dev.verbena.soft.net.SharedMemory;
import dev.verbena.soft.net.UnixSocket;
import dev.verbena.stress.Outcomes;
import dev.verbena.stress.Race;
import dev.verbena.stress.SocketlessDevice;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.reflect.Proxy;
import java.util.Objects;
import java.util.Queue;
import java.util.UUID;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.openjdk.jcstress.annotations.Actor;
import org.openjdk.jcstress.annotations.Arbiter;
import org.openjdk.jcstress.annotations.JCStressMeta;
import org.openjdk.jcstress.annotations.JCStressTest;
import org.openjdk.jcstress.annotations.State;
import org.openjdk.jcstress.infra.results.L_Result;

/** The doorbell of a {@link ShmStream}, on real shared memory. It needs Linux. */
public final class RingStress {
    /** Mapping memory takes far longer than a race, so the samples pass their streams on. */
    private static final Queue<Ends> SPARE = new ConcurrentLinkedQueue<>();

    private RingStress() {}

    /** Either the end that stops polling sees the record, or its writer sees the request. */
    @JCStressTest
    @JCStressMeta(Outcomes.class)
    @State
    public static class ArmAgainstWrite {
        private final Race race = new Race();
        private final Ends ends = Objects.requireNonNullElseGet(SPARE.poll(), Ends::new);
        private boolean sleeps;

        @Actor
        public void reader() {
            race.act(() -> sleeps = ends.reader.arm());
        }

        @Actor
        public void writer() {
            race.act(() -> ends.writer.write(ends.message));
        }

        @Arbiter
        public void judge(L_Result result) {
            result.r1 = race.outcome(!sleeps || ends.rang, "lost wake-up") + (sleeps ? ", slept" : "");
            ends.reset();
            SPARE.add(ends);
        }
    }

    /** The two ends of one stream. Their socket only notes a doorbell. */
    private static final class Ends {
        /** Neither arming nor a short write touches it. */
        private static final SoftWorker WORKER = SocketlessDevice.newWorker(new Race());

        final IoVector message = new IoVector(Arena.ofAuto(), 8);
        final ShmStream writer;
        final ShmStream reader;
        boolean rang;

        Ends() {
            String name = "stress-" + UUID.randomUUID();
            try {
                UnixSocket sender = UnixSocket.sendOnly(name);
                UnixSocket inbox = UnixSocket.receivingFrom(name, name + "-inbox");
                writer = newStream(SharedMemory.createAndSend(ShmStream.MEMORY_BYTES, sender, name + "-inbox"), true);
                reader = newStream(SharedMemory.receive(ShmStream.MEMORY_BYTES, inbox), false);
                sender.close();
                inbox.close();
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
            message.stage(8);
        }

        private ShmStream newStream(SharedMemory memory, boolean initiator) {
            ByteStream socket = (ByteStream) Proxy.newProxyInstance(
                    ByteStream.class.getClassLoader(), new Class<?>[] {ByteStream.class}, (_, method, _) -> {
                        rang |= method.getName().equals("write");
                        return 1;
                    });
            return new ShmStream(WORKER, (_, _) -> {}, socket, memory, initiator, new IoVector(Arena.ofAuto(), 1));
        }

        void reset() {
            try {
                reader.disarm();
                reader.read(message);
                rang = false;
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }
}
