package dev.verbena.soft;

import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.RdmaException;
import dev.verbena.soft.net.Network;
import dev.verbena.soft.net.SocketNetwork;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;

class LockedTaskTest {
    @AutoClose
    private final Network network;

    private final SoftWorker worker;
    private final List<Integer> ran = new ArrayList<>();

    LockedTaskTest() throws RdmaException {
        network = SocketNetwork.open(SocketNetwork.Kind.AUTO);
        worker = new SoftWorker(
                0, network, new QueuePairTable(0, 100), new Counters(true, Counter.Link.STREAMS), _ -> {});
    }

    private void submit(int number) {
        worker.submit(new LockedTask(() -> ran.add(number)));
    }

    @Test
    void tasksThatWaitForTheLockRunInOrder() {
        worker.locked(() -> List.of(1, 2, 3).forEach(this::submit));
        assertThat(ran).containsExactly(1, 2, 3);
    }

    @Test
    void aStoppedWorkerRunsNone() {
        submit(1);
        worker.stop();
        submit(2);
        assertThat(ran).containsExactly(1);
    }
}
