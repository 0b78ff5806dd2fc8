package dev.verbena.rdmacore.ffi;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.verbena.DeviceOptions;
import dev.verbena.RdmaException;
import dev.verbena.Reason;
import dev.verbena.Verbena;
import java.util.Optional;
import org.junit.jupiter.api.DisplayName;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What needs no adapter. The rest runs in the lab's guest. */
@EnabledOnOs(
        value = OS.LINUX,
        architectures = {"amd64", "aarch64"})
class UnavailableTest {
    private static final DeviceOptions NATIVE = DeviceOptions.of("native");

    @Test
    @DisplayName("U1: a missing library is named, with the packages that have it")
    void missingLibrary() {
        assertUnavailable(
                NATIVE.withSetting("native.verbsLibrary", "libnothing.so.9"),
                "cannot load libnothing.so.9",
                "install rdma-core");
    }

    @Test
    @DisplayName("F2: a library with another interface is refused by the symbol that it lacks")
    void libraryWithAnotherInterface() {
        assertUnavailable(
                NATIVE.withSetting("native.verbsLibrary", "libc.so.6").withSetting("native.cmLibrary", "libc.so.6"),
                "libc.so.6 lacks ibv_get_device_list@IBVERBS_1.1",
                "install rdma-core");
    }

    @Test
    void cLibraryWithoutSymbolVersionsIsNamed() {
        assertThatThrownBy(() -> Libraries.requireVersionedSymbols(_ -> Optional.empty()))
                .isInstanceOfSatisfying(
                        RdmaException.class, e -> assertThat(e.reason()).isEqualTo(Reason.DEVICE_UNAVAILABLE))
                .hasMessageContainingAll("musl", "glibc", "--provider iwarp");
    }

    private static void assertUnavailable(DeviceOptions options, String... words) {
        assertThatThrownBy(() -> Verbena.open(options))
                .isInstanceOfSatisfying(
                        RdmaException.class, e -> assertThat(e.reason()).isEqualTo(Reason.DEVICE_UNAVAILABLE))
                .hasMessageContainingAll(words);
    }

    @ParameterizedTest
    @CsvSource({
        "native.window, true, native.windows",
        "native.windows, maybe, true or false",
        "pcap, a.pcap, software device",
        "faults, loss=1%, software device"
    })
    void settingThatCannotWorkIsRefused(String key, String value, String hint) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Verbena.open(NATIVE.withSetting(key, value)))
                .withMessageContainingAll(key, hint);
    }
}
