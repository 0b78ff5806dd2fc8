package dev.verbena.iwarp.wire;

import static dev.verbena.iwarp.wire.Application.Completion.failure;
import static dev.verbena.iwarp.wire.Application.Completion.success;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.Access;
import dev.verbena.Grant;
import dev.verbena.Opcode;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.Status;
import dev.verbena.iwarp.IwarpProvider;
import dev.verbena.iwarp.wire.Application.Completion;
import dev.verbena.soft.SoftProvider;
import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.Network;
import dev.verbena.soft.net.StreamListener;
import dev.verbena.testkit.sim.SimulationOptions;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** No-ops, failing requests and revocations, on a socket that takes only a part of each batch. */
class LocalErrorsTest {
    private static final int SIZE = 4 << 20;

    @AutoClose
    private Bench bench;

    /** On the device whose writes can be watched. */
    private Application server;

    private Application client;

    /** Runs once, after the server has laid out a batch and before it learns how much the socket took. */
    private Runnable duringWrite = () -> {};

    @BeforeEach
    void connect() throws IOException {
        bench = new Bench(
                SimulationOptions.seeded(1).withBufferSize(100_000), watch(SoftProvider.class, new IwarpProvider()));
        server = bench.newApplication(bench.device, SIZE);
        client = bench.newApplication(Bench.open(bench.peers), SIZE);
        client.queuePair
                .device()
                .connectionManager()
                .startConnect(client.queuePair, bench.acceptor.localAddress(), Bench.DEFAULTS);
        bench.acceptor.next(Duration.ofSeconds(1)).startAccept(server.queuePair, Bench.DEFAULTS);
        settle();
        server.assertConnected();
    }

    private void settle() {
        bench.world.runFor(Duration.ofSeconds(5));
    }

    private <T> T watch(Class<T> type, T inner) {
        return type.cast(Proxy.newProxyInstance(
                type.getClassLoader(), new Class<?>[] {type}, (_, method, arguments) -> {
                    if (type == SoftProvider.class && method.getParameterCount() == 3) {
                        arguments[2] = watch(Network.class, (Network) arguments[2]);
                    } else if (type == ByteStream.class && method.getName().equals("write")) {
                        Runnable once = duringWrite;
                        duringWrite = () -> {};
                        once.run();
                    }
                    try {
                        return switch (method.invoke(inner, arguments)) {
                            case StreamListener listener -> watch(StreamListener.class, listener);
                            case ByteStream stream -> watch(ByteStream.class, stream);
                            case Object other -> other;
                            case null -> null;
                        };
                    } catch (InvocationTargetException e) {
                        throw e.getTargetException();
                    }
                }));
    }

    @Test
    void nopsKeepTheirPlacesAmongPartialWrites() {
        List<Completion> sent = new ArrayList<>();
        List<Completion> received = new ArrayList<>();
        for (int id = 0; id < 30; id++) {
            int length = 3000 * id;
            client.receive(id, id * 100_000, length);
            client.expectAt(id * 100_000, server.bytes(id, length));
            server.sends.send(id, server.memory, id, length);
            server.sends.nop(100 + id);
            sent.addAll(List.of(success(id, Opcode.SEND, length), success(100 + id, Opcode.NOP, 0)));
            received.add(success(id, Opcode.RECEIVE, length));
        }
        server.sends.nop(200).failing(Status.LOCAL_OPERATION_ERROR);
        sent.add(failure(200, Opcode.NOP, Status.LOCAL_OPERATION_ERROR));
        server.sends.flush();

        settle();

        assertThat(server.completions()).isEqualTo(sent);
        assertThat(client.completions()).isEqualTo(received);
        client.assertMemory();
        assertThat(client.assertEnded(Reason.CONNECTION_LOST).message()).contains("failed locally");
    }

    @Test
    void aSendThatIsStillUnderWayLearnsThatItsReceiveFailed() {
        server.queuePair.receiveQueue().receive(1, server.memory, 0, SIZE).failing(Status.LOCAL_PROTECTION_ERROR);
        server.queuePair.receiveQueue().flush();
        client.send(2, 0, SIZE);

        settle();

        assertThat(server.completions()).containsExactly(failure(1, Opcode.RECEIVE, Status.LOCAL_PROTECTION_ERROR));
        assertThat(client.completions()).containsExactly(failure(2, Opcode.SEND, Status.REMOTE_OPERATION_ERROR));
        server.assertMemory();
    }

    @Test
    void anAtomicLeavesItsRevokedResultAlone() throws IOException {
        Grant word = server.share(0, 8, Access.REMOTE_ATOMIC);
        client.sends.fetchAndAdd(1, client.memory, 0, word.remote(), 0, 1);
        client.sends.flush();
        duringWrite = client.memory::revoke;

        settle();

        assertThat(client.completions())
                .containsExactly(failure(1, Opcode.FETCH_AND_ADD, Status.LOCAL_PROTECTION_ERROR));
        client.assertMemory();
    }

    @Test
    void aRegionThatIsRevokedDuringAWriteFailsTheFirstSendThatIsLeft() throws IOException {
        Region source = bench.device.defaultDomain().allocate(30_000);
        for (int id = 0; id < 10; id++) {
            client.receive(id, 0, 30_000);
            server.sends.send(id, source, 0, 30_000);
        }
        duringWrite = source::revoke;
        server.sends.flush();

        settle();

        List<Status> statuses =
                server.completions().stream().map(Completion::status).toList();
        int whole = statuses.indexOf(Status.LOCAL_PROTECTION_ERROR);
        assertThat(whole).isPositive();
        assertThat(statuses.subList(0, whole)).containsOnly(Status.SUCCESS);
        assertThat(client.completions())
                .filteredOn(each -> each.status() == Status.SUCCESS)
                .hasSize(whole);
    }

    @Test
    void aGrantThatIsRevokedDuringAWriteEndsItsRead() throws IOException {
        Grant grant = server.share(0, SIZE, Access.REMOTE_READ);
        duringWrite = grant::revoke;
        client.sends.read(1, client.memory, 0, SIZE, grant.remote(), 0);
        client.sends.flush();

        settle();

        assertThat(client.completions()).containsExactly(failure(1, Opcode.READ, Status.REMOTE_ACCESS_ERROR));
        assertThat(server.queuePair.refusal()).contains(Status.REMOTE_ACCESS_ERROR);
    }
}
