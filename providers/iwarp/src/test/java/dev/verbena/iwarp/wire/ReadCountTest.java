package dev.verbena.iwarp.wire;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.iwarp.IwarpProvider;
import dev.verbena.soft.SoftProvider;
import dev.verbena.soft.net.ByteStream;
import dev.verbena.soft.net.Network;
import dev.verbena.soft.net.WrappedNetwork;
import dev.verbena.testkit.sim.SimulationOptions;
import java.io.IOException;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.util.Arrays;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** How many reads of the socket a run of large messages takes. Each is a system call. */
class ReadCountTest {
    private static final int MESSAGES = 10;
    private static final int FIRST_FPDU = 64_704;

    private int reads;

    /** The second FPDU of each is too short to be read straight to its target. */
    @ParameterizedTest
    @CsvSource({"65536, 1", "65552, 1", "66700, 2"})
    void aShortLastSegmentTakesAtMostOneReadOfItsOwn(int length, int readsEach) throws IOException {
        try (Bench bench = new Bench(SimulationOptions.seeded(1).withBufferSize(1 << 20), countingProvider())) {
            Application app = bench.newApplication(bench.device, MESSAGES * length);
            ScriptedPeer peer = bench.connect(app);
            byte[] data = Bytes.noise(length, 1);
            for (int index = 0; index < MESSAGES; index++) {
                app.receive(index, index * length, length);
                app.expectAt(index * length, data);
            }
            reads = 0;

            peer.send(peer.framed(IntStream.rangeClosed(1, MESSAGES)
                    .boxed()
                    .flatMap(msn -> Stream.of(
                            Segment.send(msn, Arrays.copyOf(data, FIRST_FPDU)).notLast(),
                            Segment.send(msn, Arrays.copyOfRange(data, FIRST_FPDU, length))
                                    .atMessageOffset(FIRST_FPDU)))
                    .toArray(Segment[]::new)));

            assertThat(app.completions()).hasSize(MESSAGES);
            app.assertMemory();
            // The first message is read before its size is known.
            assertThat(reads).isBetween(MESSAGES, MESSAGES * readsEach + 2);
        }
    }

    private SoftProvider countingProvider() {
        IwarpProvider real = new IwarpProvider();
        return proxy(SoftProvider.class, (_, method, arguments) -> {
            if (arguments != null && arguments[arguments.length - 1] instanceof Network network) {
                arguments[arguments.length - 1] = new CountingNetwork(network);
            }
            return method.invoke(real, arguments);
        });
    }

    private static <T> T proxy(Class<T> type, InvocationHandler handler) {
        return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, handler));
    }

    private final class CountingNetwork extends WrappedNetwork {
        CountingNetwork(Network inner) {
            super(inner);
        }

        @Override
        protected Network wrapSibling(Network sibling) {
            return new CountingNetwork(sibling);
        }

        @Override
        protected ByteStream wrap(ByteStream stream, boolean accepted) {
            return proxy(ByteStream.class, (_, method, arguments) -> {
                reads += method.getName().equals("read") ? 1 : 0;
                return method.invoke(stream, arguments);
            });
        }
    }
}
