package dev.verbena.cli.report;

import static dev.verbena.cli.report.MemoryBudget.UNLIMITED;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What a report says of its host, and what it keeps to itself. */
class ReportFactsTest {
    private static final long MIB = 1 << 20;

    private final Redactor redactor = new Redactor("node7.example.org", "alice");

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            cannot connect to 192.0.2.7:4711: refused     | cannot connect to <address>:4711: refused
            expected: /198.51.100.1 but was null          | expected: /<address> but was null
            to [2001:db8::7]:4711, from fe80::1%enp3s0    | to [<address>]:4711, from <address>
            no GID for 2001:db8:0:0:0:0:0:7: none         | no GID for <address>: none
            gid:fe80:0000:0000:0000:0c42:a103:0012:abcd   | gid:<address>
            prefix 2001:db8:: and ::ffff:192.0.2.7        | prefix <address> and <address>:<address>
            from 0c:42:a1:12:ab:cd                        | from <address>
            device rocex0c42a1030012abcd                  | device rocex<address>
            mlx5: NODE7: got completion on node7.example.org | mlx5: <host>: got completion on <host>
            alice cannot load /home/a.smith/lib/libx.so   | <user> cannot load <folder>/libx.so
            no permission on /dev/infiniband/uverbs0      | no permission on /dev/infiniband/uverbs0
            at Side.java:52 in Side::take on mlx5_0:2     | at Side.java:52 in Side::take on mlx5_0:2
            """)
    void namesAndAddressesAreRedacted(String text, String expected) {
        assertThat(redactor.redact(text)).isEqualTo(expected);
    }

    @Test
    void aVersionIsNotTakenForAnAddress() {
        assertThat(redactor.redactNames("218.0.219.13 built on node7")).isEqualTo("218.0.219.13 built on <host>");
    }

    @Test
    void anAdaptersModelIsReadAndItsIdentityIsNot(@TempDir Path devices) throws IOException {
        for (Map.Entry<String, String> file : Map.of(
                        "device/uevent", "DRIVER=mlx5_core\nPCI_SLOT_NAME=0000:03:00.0",
                        "device/vendor", "0x15b3",
                        "device/device", "0x1017",
                        "fw_ver", "16.35.2000",
                        "node_desc", "node7 mlx5_0",
                        "node_guid", "0c42:a103:0012:abcd",
                        "ports/2/rate", "100 Gb/sec (4X EDR)")
                .entrySet()) {
            Path path = devices.resolve("mlx5_0").resolve(file.getKey());
            Files.createDirectories(path.getParent());
            Files.writeString(path, file.getValue() + '\n');
        }

        assertThat(AdapterFacts.of(devices, "mlx5_0:2").values())
                .containsExactly("mlx5_core", "unknown", "16.35.2000", "0x15b3", "0x1017", "100 Gb/sec (4X EDR)");
    }

    @Test
    void aSmallLockedMemoryLimitIsNamedOnlyWhereItMatters() {
        assertThat(new MemoryBudget(1024 * MIB, 8 * MIB, UNLIMITED, true)
                        .problem()
                        .orElseThrow())
                .contains("256 MiB", "8 MiB", "ulimit -l 262144");
        assertThat(new MemoryBudget(1024 * MIB, 8 * MIB, UNLIMITED, false).problem())
                .isEmpty();
    }

    @Test
    void theSmallestLimitDecides() {
        assertThat(new MemoryBudget(1024 * MIB, UNLIMITED, UNLIMITED, true).bytes())
                .isEqualTo(1024 * MIB);
        assertThat(new MemoryBudget(1024 * MIB, 300 * MIB, UNLIMITED, true).bytes())
                .isEqualTo(300 * MIB);
        assertThat(new MemoryBudget(1024 * MIB, UNLIMITED, 800 * MIB, true).bytes())
                .isEqualTo(400 * MIB);
        assertThat(new MemoryBudget(1024 * MIB, UNLIMITED, 400 * MIB, true).problem())
                .isPresent();
    }
}
