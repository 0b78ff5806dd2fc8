package dev.verbena.system.faults;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.verbena.Access;
import dev.verbena.Connection;
import dev.verbena.ConnectionOptions;
import dev.verbena.Device;
import dev.verbena.Event;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Region;
import dev.verbena.SendQueue;
import dev.verbena.Status;
import dev.verbena.testkit.Pair;
import dev.verbena.testkit.QueuePairEnd;
import dev.verbena.testkit.Testbed;
import dev.verbena.testkit.WithVerbena;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;

/** The faults of calls, of requests and of the port. */
class VerbFaultsTest {
    abstract static class OnAnyProvider {
        @Test
        void onlyTheNthCallFails(Testbed testbed) throws RdmaException {
            Device device = testbed.client();
            testbed.setFaults("ibv_reg_mr=ENOMEM@2, ibv_create_cq=ENODEV");
            device.defaultDomain().allocate(8).close();
            assertThatExceptionOfType(RdmaException.class)
                    .isThrownBy(() -> device.defaultDomain().allocate(8))
                    .withMessageContaining("ibv_reg_mr=ENOMEM@2")
                    .returns(Reason.OUT_OF_RESOURCES, RdmaException::reason);
            device.defaultDomain().allocate(8).close();
            assertThatExceptionOfType(RdmaException.class)
                    .isThrownBy(() -> device.createCompletionQueue(1))
                    .returns(Reason.DEVICE_UNAVAILABLE, RdmaException::reason);
        }

        /** The extension fails the test if a failed step leaves something open. */
        @Test
        void eachStepOfConnectingCanFailAndLeavesNothing(Testbed testbed) throws IOException {
            for (String call : List.of("ibv_reg_mr", "ibv_create_cq", "ibv_create_qp", "rdma_listen", "rdma_connect")) {
                testbed.setFaults(call + "=EIO");
                assertThatExceptionOfType(IOException.class)
                        .as(call)
                        .isThrownBy(() -> testbed.connect(ConnectionOptions.defaults()))
                        .withMessageContaining(call);
            }
        }

        @Test
        void theNthRequestCompletesWithItsStatusAndSendsNothing(Testbed testbed, Pair<QueuePairEnd> pair)
                throws RdmaException {
            Region source = pair.client().allocate(3);
            Region target = pair.server().allocate(3);
            source.segment().fill((byte) 1);
            var remote = target.share(Access.REMOTE_WRITE).remote();
            testbed.setFaults("send=RETRY_EXC_ERR@2");
            SendQueue sends = pair.client().queuePair().sendQueue();
            for (int index = 0; index < 3; index++) {
                sends.write(index, source, index, 1, remote, index);
            }
            sends.flush();
            assertThat(statuses(pair.client(), 3))
                    .containsExactly(Status.SUCCESS, Status.RETRY_EXCEEDED, Status.FLUSHED);
            testbed.until(() -> pair.server().queuePair().failure().isPresent());
            assertThat(target.segment().asSlice(1).mismatch(MemorySegment.ofArray(new byte[2])))
                    .isEqualTo(-1);
        }

        @Test
        void theNthReceiveCompletesWithItsStatus(Testbed testbed, Pair<QueuePairEnd> pair) throws RdmaException {
            testbed.setFaults("receive=LOCAL_LENGTH_ERROR@2");
            for (int index = 0; index < 2; index++) {
                pair.server().queuePair().receiveQueue().receive(index);
                pair.client().queuePair().sendQueue().send(index, pair.client().allocate(1), 0, 0);
            }
            pair.server().queuePair().receiveQueue().flush();
            pair.client().queuePair().sendQueue().flush();
            assertThat(statuses(pair.server(), 2)).containsExactly(Status.SUCCESS, Status.LOCAL_LENGTH_ERROR);
        }

        private static List<Status> statuses(QueuePairEnd end, int count) throws RdmaException {
            List<Status> statuses = new ArrayList<>();
            while (statuses.size() < count) {
                assertThat(end.completions().await(Duration.ofMinutes(1))).isTrue();
                end.completions().poll((_, _, _, status, _, _) -> statuses.add(status), count);
            }
            return statuses;
        }

        @Test
        void thePortGoesDownAndComesBack(Testbed testbed, Pair<Connection> pair) throws RdmaException {
            Device device = testbed.client();
            long start = device.nanoTime();
            testbed.setFaults("down=1s+2s");
            assertThat(device.events().next(Duration.ofMinutes(1))).contains(new Event.PortChanged(false));
            assertThat(Duration.ofNanos(device.nanoTime() - start)).isEqualTo(Duration.ofSeconds(1));
            pair.client().send(MemorySegment.ofArray(new byte[1]));
            assertThat(pair.server().receive(MemorySegment.ofArray(new byte[1])))
                    .isOne();
            assertThat(Duration.ofNanos(device.nanoTime() - start)).isGreaterThanOrEqualTo(Duration.ofSeconds(3));
            assertThat(device.events().next(Duration.ofMinutes(1))).contains(new Event.PortChanged(true));
        }

        @Test
        void newFaultsBringThePortBack(Testbed testbed) throws RdmaException {
            testbed.setFaults("down=0s+1h");
            assertThat(testbed.client().events().next(Duration.ofMinutes(1))).contains(new Event.PortChanged(false));
            testbed.setFaults("");
            assertThat(testbed.client().events().next(Duration.ofMinutes(1))).contains(new Event.PortChanged(true));
        }

        @Test
        void aCallThatJavaCannotFailIsRefusedWithThoseThatItCan(Testbed testbed) {
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> testbed.setFaults("ibv_poll_cq=EIO"))
                    .withMessageContaining("the calls that can fail are ibv_alloc_pd, ibv_reg_mr");
        }
    }

    @Nested
    @WithVerbena(provider = "iwarp")
    class Iwarp extends OnAnyProvider {}

    @Nested
    @WithVerbena(provider = "roce")
    class Roce extends OnAnyProvider {}
}
