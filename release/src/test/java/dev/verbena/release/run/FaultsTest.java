package dev.verbena.release.run;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** {@code --faults} and {@code --limits}, as a C program sees them. The guard is on, and must not blame the program for them. */
class FaultsTest {
    @TempDir
    static Path folder;

    private static String faults;

    @BeforeAll
    static void compile() throws Exception {
        faults = new Programs(folder).compile("faults");
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "the_chosen_calls_fail_and_do_nothing | --faults=ibv_open_device=EMFILE, ibv_reg_mr=ENOMEM@3,"
                        + " ibv_post_send=EAGAIN@2, ibv_poll_cq=EIO, ibv_get_cq_event=EINTR"
                        + " | ibv_reg_mr: it fails by the fault ibv_reg_mr=ENOMEM@3",
                "the_chosen_requests_fail | --faults=send=REM_ACCESS_ERR@2,receive=LOC_LEN_ERR@2 | was made to fail",
                "the_port_goes_down_and_comes_back | --faults=down=1s+1s | ''",
                "lower_limits_are_shown_and_kept | --limits=cxgb4,memlock=64k,mtu=1024 | max_send_sge is 5, and the limit is 4"
            })
    void aCasePasses(String name, String option, String explanation) throws Exception {
        Programs.Outcome outcome = new Programs(folder)
                .run("--guard-exit=70", option, "--", faults, name)
                .assertSucceeded();
        assertThat(outcome.out()).isEqualTo("ok " + name + '\n');
        assertThat(outcome.err()).contains(explanation);
    }
}
