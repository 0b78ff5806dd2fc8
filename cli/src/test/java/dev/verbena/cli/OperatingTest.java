package dev.verbena.cli;

import static dev.verbena.cli.Run.verbena;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What the operator of a server sees of it. */
class OperatingTest {
    private static final String IQN = "iqn.2026-01.test:disk";

    @TempDir
    Path folder;

    private String iserServe() throws IOException {
        return "iser serve " + Files.write(folder.resolve("disk"), new byte[4096]) + " --iqn " + IQN + " --listen :0";
    }

    private static void hangUp(Run server) throws Exception {
        String status = Files.readString(Path.of("/proc/" + server.process().pid() + "/status"));
        assumeTrue(status.matches("(?s).*SigIgn:\\s*\\w*[02468ace]\n.*"), "SIGHUP is ignored, as under nohup");
        assertThat(new ProcessBuilder(
                                "sh", "-c", "kill -HUP " + server.process().pid())
                        .start()
                        .waitFor())
                .isZero();
    }

    @Test
    void aStorageServerOutlivesSighupAndSaysSo() throws Exception {
        try (Run server = Run.startJvm(iserServe())) {
            String address = server.address();
            hangUp(server);
            server.err.awaitContaining("got SIGHUP");
            assertThat(verbena("iser list iser://" + address).results()).hasSize(1);
            assertThat(server.stop().status()).isZero();
        }
    }

    @Test
    void aTestServerSaysThatSighupEndsIt() throws Exception {
        try (Run server = Run.startJvm("ping --listen :0")) {
            server.address();
            hangUp(server);
            assertThat(server.finish().err()).endsWith("stopping on SIGHUP");
        }
    }

    @Test
    void aChapFileThatOthersCanReadGetsAWarning() throws Exception {
        Path chap = Files.writeString(folder.resolve("chap"), "NAME=me\nSECRET=a-long-enough-secret\n");
        Files.setPosixFilePermissions(chap, PosixFilePermissions.fromString("rw-r-----"));
        try (Run server = Run.startJvm(iserServe() + " --chap " + chap)) {
            assertThat(server.err.awaitContaining("other users can read"))
                    .contains(chap.toString(), "chmod 600")
                    .doesNotContain("long-enough");
            Files.setPosixFilePermissions(chap, PosixFilePermissions.fromString("rw-------"));
            try (Run client = Run.startJvm("iser list --chap " + chap + " iser://" + server.address())) {
                assertThat(client.finish().results()).hasSize(1);
            }
        }
    }
}
