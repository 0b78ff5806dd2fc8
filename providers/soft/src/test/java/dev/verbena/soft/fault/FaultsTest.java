package dev.verbena.soft.fault;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.verbena.DeviceOptions;
import dev.verbena.RdmaException;
import dev.verbena.Status;
import dev.verbena.soft.SoftProvider;
import dev.verbena.soft.fault.Faults.Partition;
import dev.verbena.soft.net.Network;
import java.util.List;
import java.util.OptionalLong;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class FaultsTest {
    private static final long SECOND = 1_000_000_000;

    @Test
    void readsEveryPart() {
        assertThat(Faults.parse("delay=500us..1.5ms,loss=1%,duplicate=50%,reorder=100%,corrupt=.5%,reset=25%,"
                        + "partition=2s+1min,fail=12,seed=-7,down=1s+2s,ibv_reg_mr=enomem@3,send=IBV_WC_RETRY_EXC_ERR,"
                        + "receive = LOCAL_LENGTH_ERROR @ 2"))
                .isEqualTo(new Faults(
                        500_000,
                        1_500_000,
                        0.01,
                        0.5,
                        1,
                        0.005,
                        0.25,
                        List.of(new Partition(SECOND, 62 * SECOND)),
                        List.of(new Partition(SECOND, 3 * SECOND)),
                        12,
                        List.of(
                                new VerbFault.Call("ibv_reg_mr", 3, Errno.ENOMEM),
                                new VerbFault.Request("send", 1, Status.RETRY_EXCEEDED),
                                new VerbFault.Request("receive", 2, Status.LOCAL_LENGTH_ERROR)),
                        OptionalLong.of(-7)));
    }

    @Test
    void spacesAndCaseDoNotMatter() {
        assertThat(Faults.parse(" Delay = 1 MS .. 5 ms ,\tLOSS=1 % , partition = 0 + 1 H,"))
                .isEqualTo(Faults.parse("delay=1ms..5ms,loss=1%,partition=0s+60min"));
    }

    @Test
    void partitionsAreSortedAndJoined() {
        assertThat(Faults.parse("partition=9s+1s,partition=1s+3s,partition=2s+1s,partition=4s+1s")
                        .partitions())
                .containsExactly(new Partition(SECOND, 5 * SECOND), new Partition(9 * SECOND, 10 * SECOND));
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "los=1%|delay, loss, duplicate",
                "loss|loss=0.5%",
                "loss=0.01|loss=0.5%",
                "loss=1 2%|loss=0.5%",
                "loss=1% fail=7|put a comma",
                "reset=101%|reset=0.5%",
                "corrupt=-1%|corrupt=0.5%",
                "duplicate=NaN%|duplicate=0.5%",
                "reorder=2%|given twice",
                "delay=5|delay=5ms",
                "delay=5ms..1ms|rising range",
                "delay=25h|at most 24h",
                "delay=999999999999h|at most 24h",
                "partition=30s|partition=2s+30s",
                "partition=2s+0s|partition=2s+30s",
                "fail=0|fail=12",
                "seed=99999999999999999999|seed=7",
                "=|name=value"
            })
    void aBadPartIsNamedWithItsRightForm(String part, String remedy) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Faults.parse("reorder=1%," + part + ",partition=1s+1s"))
                .withMessageStartingWith("bad fault '" + part + "': ")
                .withMessageContaining(remedy);
    }

    @Test
    void theMessageIsOneShortLineWhateverTheInput() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Faults.parse("a\n\u001bb".repeat(1000)))
                .withMessageMatching("[ -~]{1,200}");
    }

    @ParameterizedTest
    @ValueSource(strings = {"", " ", "seed=7", "loss=0%,delay=0"})
    void withoutFaultsTheNetworkIsNotWrapped(String specification) throws RdmaException {
        Network network = SoftProvider.openSockets(DeviceOptions.defaults());
        try {
            assertThat(FaultyNetwork.around(network, Faults.parse(specification)))
                    .isSameAs(network);
        } finally {
            network.close();
        }
    }
}
