package dev.verbena;

import static dev.verbena.GuardReport.Check.LEAK;
import static dev.verbena.GuardReport.Check.MEMORY;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.guard.Finding;
import java.util.List;
import java.util.logging.Level;
import java.util.logging.Logger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class ReportsTest {
    private final Logger logger = Logger.getLogger("dev.verbena");
    private final Reports reports = new Reports(_ -> {});

    @BeforeEach
    void silenceTheLog() {
        logger.setLevel(Level.OFF);
    }

    @AfterEach
    void restoreTheLog() {
        logger.setLevel(null);
    }

    private void find(GuardReport.Check check, int kind) {
        reports.accept(new Finding(check, "kind " + kind, "mistake " + kind, List.of(), "mend it"));
    }

    @Test
    void beyondTheLimitNewMistakesShareOneReportForEachCheckAndOldOnesStillCount() {
        for (int kind = 0; kind < 1000; kind++) {
            find(MEMORY, kind);
        }
        find(LEAK, 1000);
        find(MEMORY, 0);

        List<GuardReport> all = reports.all();
        assertThat(all).hasSize(258);
        assertThat(all.getFirst().count()).isEqualTo(2);
        assertThat(all.get(256).toString())
                .startsWith("guard, memory: more mistakes")
                .contains("256", "(744 times)");
        assertThat(all.get(257).check()).isEqualTo(LEAK);
    }
}
