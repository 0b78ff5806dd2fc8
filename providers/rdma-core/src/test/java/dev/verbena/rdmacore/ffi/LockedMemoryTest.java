package dev.verbena.rdmacore.ffi;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class LockedMemoryTest {
    private static String status(String capabilities) {
        return "VmLck:\t       0 kB\nVmPin:\t      12 kB\nThreads:\t9\nCapEff:\t" + capabilities + "\nSeccomp:\t0\n";
    }

    @Test
    void adviceGivesTheLimitTheUseAndTheRemedy() {
        assertThat(LockedMemory.advice(65536, status("0000000000000000")))
                .startsWith(": this process may lock 65536 bytes in all, and has locked 12288; ")
                .contains("ulimit -l");
        assertThat(LockedMemory.advice(65536, "")).contains("65536 bytes in all; ", "ulimit -l");
    }

    @Test
    void limitThatMayNotApplyIsNotBlamed() {
        assertThat(LockedMemory.advice(-1, status("0000000000000000"))).isEmpty();
        assertThat(LockedMemory.advice(65536, status("000001ffffffffff"))).contains("unless its CAP_IPC_LOCK");
    }
}
