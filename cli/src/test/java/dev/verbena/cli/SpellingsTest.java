package dev.verbena.cli;

import static dev.verbena.cli.Run.verbena;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The commands take values as people type them. */
class SpellingsTest {
    @TempDir
    Path folder;

    @Test
    void perfTakesUnitsAndCapitals() throws Exception {
        try (Run server = Run.start("perf --provider iWARP --listen 127.0.0.1:0")) {
            assertThat(verbena("perf Write --size 4KB --seconds 10ms --json --connect " + server.address())
                            .json()
                            .getFirst())
                    .containsEntry("test", "write")
                    .containsEntry("size", "4096");
        }
        for (String roce : new String[] {"RoCE", "RoCEv2"}) {
            assertThat(verbena("devices --json --provider " + roce).json().getFirst())
                    .containsEntry("provider", "roce");
        }
    }

    @Test
    void anIscsiUrlMeansTcp() throws Exception {
        Path disk = Files.write(folder.resolve("disk"), new byte[4096]);
        try (Run server = Run.start(
                "iser serve " + disk + " --iqn iqn.2026-01.test:d --listen :0 --block-size 4KB --allow localhost")) {
            String list = "iser list iscsi://" + server.address() + "/iqn.2026-01.test:d/0 --json";
            assertThat(verbena(list).json().getFirst()).containsEntry("block_size", "4096");
            assertThat(verbena(list + " --faults delay=1ms").error(2)).contains("work on RDMA traffic");
        }
    }

    @Test
    void nfsTakesTheFormOfMountAndALeaseWithUnits() throws Exception {
        Files.createFile(folder.resolve("50%"));
        assertThat(verbena("nfs serve " + folder + " --listen :0 --lease 1500ms")
                        .error(2))
                .contains("without a fraction");
        assertThat(verbena("nfs serve " + folder + " --listen :0 --lease 2h").error(2))
                .contains("1 to 3600");
        assertThat(verbena("nfs ls 127.0.0.1:/50% --tcp --faults delay=1ms").error(2))
                .contains("work on RDMA traffic");
    }

    @Test
    void allowTakesNamesButNotAnotherNameOfLoopback() throws Exception {
        String hosts = "-Djdk.net.hosts.file="
                + Files.writeString(folder.resolve("hosts"), "192.0.2.7 client\n127.0.1.1 self\n");
        String serve = "sdp --listen 127.0.0.1:0 --allow ";
        try (Run named = Run.startJvm(serve + "client", hosts);
                Run self = Run.startJvm(serve + "self", hosts);
                Run unknown = Run.startJvm(serve + "cleint", hosts)) {
            assertThat(named.address()).startsWith("127.0.0.1:");
            assertThat(self.finish().error(2)).contains("write localhost to trust every local user");
            assertThat(unknown.finish().error(1)).contains("cannot resolve 'cleint'");
        }
    }
}
