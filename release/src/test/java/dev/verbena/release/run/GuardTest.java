package dev.verbena.release.run;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.FieldSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The guard, on the faulty programs of {@code run/examples} and on their corrected twins. */
class GuardTest {
    /** An example, how its report starts, and for each stack its role and a call on the line of the example that it must name. */
    static final List<String> EXAMPLES = List.of(
            "reused_buffer | changed: .* at offset 0, from \\[31] to \\[34] | posted=post(&a",
            "changed_receive | changed: the buffer of the receive with wr_id 1 .* at offset 8 | posted=post_receive",
            "freed_while_posted | freed: .* is freed while it is posted | posted=post(&a | freed=free(reply)",
            "freed_while_registered | registered: memory is freed | registered=ibv_reg_mr | freed=realloc",
            "unmapped_while_registered | registered: memory is unmapped | registered=ibv_reg_mr | unmapped=munmap",
            "beyond_region | key: a receive .* outside its region | registered=open_pair | posted=post_receive",
            "stale_lkey | key: .* region which was deregistered | deregistered=ibv_dereg_mr | posted=post(&a",
            "stale_rkey | key: .* the peer refused access | posted=post(&a",
            "deregistered_while_posted | busy: a region is deregistered | posted=post(&a | deregistered=ibv_dereg_mr",
            "send_queue_overflow | queue: the send queue .* overflows | posted=post(&a",
            "never_signals | queue: .* none of its 16 requests is signalled | posted=ibv_post_send",
            "completion_queue_overrun | queue: .* has overrun | created=ibv_create_cq",
            "used_after_destroy | destroyed: the ibv_cq | created=ibv_create_cq | destroyed=ibv_destroy_cq | called=ibv_poll_cq",
            "destroyed_in_use | busy: the completion queue | its user was created=open_pair | called=ibv_destroy_cq",
            "unacknowledged_event | events: the completion queue .* 1 of | the last was taken=ibv_get_cq_event | destroyed=close_pair",
            "leaked_regions | leak: the protection domain still exists at exit | created=ibv_alloc_pd",
            "wrong_thread | thread: | begun=ibv_wr_start | completed=ibv_wr_complete",
            "mismatched_structure | pointer: | called=ibv_post_send",
            "greedy_loop | stall: | the waiting queue was created=open_pair | the busy one is polled=ibv_poll_cq",
            "destroy_in_handler | events: the rdma_cm_id .* 1 of | the last was taken=rdma_get_cm_event | destroyed=rdma_destroy_id");

    @TempDir
    Path folder;

    private Programs programs;

    @BeforeEach
    void setUp() {
        programs = new Programs(folder);
    }

    private String compile(String example, String... flags) throws Exception {
        return programs.compile(Programs.EXAMPLES.resolve(example + ".c"), List.of(flags));
    }

    @ParameterizedTest
    @FieldSource("EXAMPLES")
    void aMistakeIsReportedAtItsLinesAndItsTwinIsNot(String row) throws Exception {
        List<String> parts = List.of(row.split(" \\| "));
        String name = parts.getFirst();
        String program = compile(name);
        Programs.Outcome faulty = programs.run("--guard-exit", "70", "--", program);
        assertThat(faulty.err())
                .containsPattern("(?m)^verbena: guard, " + parts.get(1))
                .contains("\n  fix: ");
        assertThat(faulty.status()).isEqualTo(70);

        List<String> source = Files.readAllLines(Programs.EXAMPLES.resolve(name + ".c"));
        for (String stack : parts.subList(2, parts.size())) {
            String[] roleAndCall = stack.split("=", 2);
            assertThat(Pattern.compile("\n  " + roleAndCall[0] + " by thread \\d+\n(?:    at .*\n)*?    at \\w+ \\("
                                    + name + "\\.c:(\\d+)\\)")
                            .matcher(faulty.err())
                            .results()
                            .map(match -> source.get(Integer.parseInt(match.group(1)) - 1))
                            .findFirst())
                    .as(faulty.err())
                    .hasValueSatisfying(line -> assertThat(line).contains(roleAndCall[1]));
        }
        assertThat(programs.run("--guard-exit", "70", "--", program, "corrected")
                        .assertSucceeded()
                        .err())
                .isEmpty();
    }

    @Test
    void eachExampleIsTestedAndDocumented() throws Exception {
        String page = Files.readString(Programs.ROOT.resolve("docs/run-testing.md"));
        try (Stream<Path> files = Files.list(Programs.EXAMPLES)) {
            assertThat(files.map(file -> file.getFileName().toString().replaceFirst("\\..*", ""))
                            .filter(name -> !name.equals("ends")))
                    .containsExactlyInAnyOrderElementsOf(
                            EXAMPLES.stream().map(row -> row.split(" ", 2)[0]).toList())
                    .allSatisfy(name -> assertThat(page).contains(name));
        }
        assertThat(page).contains(Files.readString(Programs.EXAMPLES.resolve("reused_buffer.c")));
    }

    @Test
    void theDocsBugHidesUntilPacketsAreLate() throws Exception {
        String program = compile("reused_buffer");
        Programs.Outcome guarded = programs.run("--guard", "--", program).assertSucceeded();
        assertThat(guarded.err()).containsOnlyOnce("verbena: guard");
        assertThat(programs.run("--faults", "down=0s+1s", "--", program).out()).isEqualTo("received 4444\n");
        assertThat(programs.run("--faults", "down=0s+1s", "--", program, "corrected")
                        .out())
                .isEqualTo("received 1234\n");
    }

    @Test
    void aCheckCanBeSkipped() throws Exception {
        String program = compile("leaked_regions");
        assertThat(programs.run("--guard", "--", program).assertSucceeded().err())
                .contains("the memory region still exists at exit, as do 2 more from the same place");
        assertThat(programs.run("--guard-skip", "Leak", "--guard-exit", "1", "--", program))
                .isEqualTo(new Programs.Outcome(0, "", ""));
    }

    @Test
    void stacksNameFunctionsWithoutDebugInformationAndLinesThroughInlining() throws Exception {
        assertThat(programs.run("--guard", "--", compile("stale_lkey", "-g0", "-no-pie"))
                        .err())
                .containsPattern("at post \\(stale_lkey\\+0x\\w+\\)\n    at main \\(stale_lkey\\+0x");
        assertThat(programs.run("--guard", "--", compile("stale_lkey", "-O2")).err())
                .containsPattern("at ibv_post_send\n    at post \\(ends.c:\\d+\\)\n    at main \\(stale_lkey.c:");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "a_buffer_is_reused_once_a_write_has_answered",
                "one_thread_registers_what_another_has_moved_away_from",
                "a_synchronous_id_owes_no_acknowledgement"
            })
    void aRightPatternGetsNoReport(String name) throws Exception {
        assertThat(programs.run("--guard-skip", "leak", "--", programs.compile("faults"), name))
                .isEqualTo(new Programs.Outcome(0, "ok " + name + '\n', ""));
    }

    @Test
    void rightProgramsGetNoReport() throws Exception {
        // One case there shows that a window no longer admits a Write.
        assertThat(programs.assertPasses("transfers", programs.compile("transfers"), "--guard")
                        .err())
                .containsOnlyOnce("verbena: guard")
                .contains("at a_window_opens_a_range_until_the_peer_invalidates_it");
        assertThat(programs.assertPasses("connections", programs.compile("connections"), "--guard")
                        .err())
                .doesNotContain("verbena: guard");
    }
}
