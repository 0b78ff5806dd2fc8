package dev.verbena.cli.nfs;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.cli.Run;
import dev.verbena.cli.file.CopyProgress;
import java.io.InputStream;
import java.io.RandomAccessFile;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardWatchEventKinds;
import java.nio.file.WatchService;
import java.util.SplittableRandom;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

@EnabledOnOs(OS.LINUX)
class NfsTest {
    @TempDir
    Path export;

    @TempDir
    Path local;

    private Run server;
    private Matcher ports;

    private void serve(String options) throws InterruptedException {
        server = Run.start("nfs serve " + export + " --no-root-squash --listen 127.0.0.1:0" + options);
        ports = Pattern.compile("127.0.0.1:(\\d+) \\(TCP (\\d+), MOUNT (\\d+)\\)")
                .matcher(server.address());
        assertThat(ports.matches()).isTrue();
    }

    @AfterEach
    void theServerEndsCleanly() {
        if (server != null) {
            assertThat(server.stop().status()).isZero();
        }
    }

    private String client(String command, String path) {
        return "nfs " + command + " --mount-port " + ports.group(3) + " nfs://127.0.0.1:"
                + ports.group(command.contains("--tcp") ? 2 : 1) + path;
    }

    @ParameterizedTest
    @CsvSource({"iwarp, ''", "roce, ''", "iwarp, ' --tcp'"})
    void putsListsAndGets(String provider, String transport) throws Exception {
        serve(" --guard --provider " + provider);
        String options = transport + " --guard --provider " + provider;
        byte[] data = new byte[3_000_001];
        new SplittableRandom(1).nextBytes(data);
        Path source = Files.setAttribute(Files.write(local.resolve("data"), data), "unix:mode", 0640);

        assertThat(Run.verbena(client("put --json" + options, "/ " + source))
                        .json()
                        .getFirst())
                .containsEntry("bytes", "3000001");
        assertThat(Run.verbena(client("ls" + options, "/")).results())
                .singleElement()
                .asString()
                .matches("-rw-r----- .* 3000001 \\S+Z data");
        Run.verbena(client("get" + options, "/data " + local.resolve("copy"))).results();
        assertThat(Files.mismatch(source, local.resolve("copy"))).isEqualTo(-1);
    }

    @Test
    void printsTheMountCommandAndServesMetrics() throws Exception {
        serve(" --metrics 127.0.0.1:0");
        assertThat(server.err.all())
                .contains("mount -t nfs -o vers=3,proto=rdma,port=" + ports.group(1) + ",mountproto=tcp,mountport="
                        + ports.group(3) + ",nolock 127.0.0.1:/ /mnt");
        Run.verbena(client("ls", "/")).results();
        try (InputStream page = URI.create(server.err.await("metrics at ").substring("metrics at ".length()))
                .toURL()
                .openStream()) {
            assertThat(page)
                    .asString(UTF_8)
                    .contains(
                            "verbena_nfs_calls_total{kind=\"v3_readdirplus\"} 1.0",
                            "# TYPE verbena_nfs_connections_open gauge",
                            "verbena_device_send_bytes_total ",
                            "verbena_device_ended_total{kind=\"refused\"} 0.0");
        }
    }

    @Test
    void aPutKeepsTheModeOfWhatItReplacesAndReplacesNoLink() throws Exception {
        serve("");
        Path source = Files.writeString(local.resolve("new"), "new");
        Path key = Files.setAttribute(Files.writeString(export.resolve("key"), "old"), "unix:mode", 0600);
        Path link = Files.createSymbolicLink(export.resolve("link"), Path.of("key"));

        Run.verbena(client("put", "/key " + source)).results();
        assertThat(key).hasContent("new");
        assertThat((int) Files.getAttribute(key, "unix:mode") & 0777).isEqualTo(0600);
        assertThat(Run.verbena(client("put", "/link " + source)).status()).isOne();
        assertThat(link).isSymbolicLink();
    }

    @Test
    void namesAreBytesAndStayText() throws Exception {
        serve("");
        Path source = Files.writeString(local.resolve("f"), "odd");
        Run.verbena(client("put", "/a%0A%1B%FF " + source)).results();
        assertThat(Run.verbena(client("ls", "/")).results())
                .singleElement()
                .asString()
                .endsWith(" a\\x0a\\x1b\\xff");
        Run.verbena(client("get", "/a%0A%1B%FF " + local)).results();
        assertThat(Path.of(URI.create(local.toUri() + "a%0A%1B%FF"))).hasContent("odd");
        Run.verbena(client("get", "/a%0a%1b%ff " + local.resolve("back"))).results();
        assertThat(local.resolve("back")).hasContent("odd");
    }

    @Test
    void failuresNameTheirCauseAndKeepWhatWasThere() throws Exception {
        serve(" --read-only");
        Path kept = Files.writeString(local.resolve("kept"), "old");
        Files.writeString(export.resolve("f"), "new");
        assertThat(Run.verbena(client("get", "/absent " + kept)).error(1)).contains("absent: no such file");
        assertThat(Run.verbena(client("get", "/ " + kept)).error(1)).contains("is a directory");
        assertThat(Run.verbena(client("get", "/f " + local + "/no/f")).error(1))
                .contains("cannot write", "no such file");
        assertThat(Run.verbena(client("put", "/f " + kept)).error(1)).contains("read-only");
        assertThat(Run.verbena(client("put", "/f " + local + "/none")).error(1)).contains("cannot read");
        assertThat(Run.verbena("nfs serve " + export + " --listen 127.0.0.1:0 --tcp-port " + ports.group(2))
                        .error(1))
                .contains("cannot listen on TCP");
        assertThat(kept).hasContent("old");
        assertThat(local.toFile().list()).containsExactly("kept");
    }

    @ParameterizedTest
    @CsvSource({
        "nfs, 2, name a command",
        "nfs ls host/path, 2, nfs://HOST/PATH",
        "nfs ls nfs://127.0.0.1/a/../b, 2, not a file name",
        "nfs ls nfs://127.0.0.1/100%, 2, %25",
        "nfs serve . --allow 10.1, 2, is not a network",
        "nfs serve /no/such/folder, 1, no such file",
        "nfs serve pom.xml, 1, not a directory"
    })
    void mistakesAreOneLine(String command, int status, String text) {
        assertThat(Run.verbena(command).error(status)).contains(text);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void anInterruptedGetLeavesNothingUnderTheName(boolean killed) throws Exception {
        serve("");
        try (RandomAccessFile sparse =
                new RandomAccessFile(export.resolve("huge").toFile(), "rw")) {
            sparse.setLength(1L << 40);
        }
        try (WatchService changes = local.getFileSystem().newWatchService()) {
            local.register(changes, StandardWatchEventKinds.ENTRY_MODIFY);
            try (Run get = Run.startJvm(client("get", "/huge " + local))) {
                assertThat(changes.poll(1, TimeUnit.MINUTES)).isNotNull();
                if (killed) {
                    get.process().destroyForcibly();
                    get.finish();
                } else {
                    assertThat(get.stop().error(1)).contains("interrupted");
                }
            }
        }
        assertThat(local.toFile().list()).hasSize(killed ? 1 : 0).doesNotContain("huge");
    }

    @Test
    void theProgressBarShowsTheShareAndTheRate() {
        assertThat(CopyProgress.describe(1 << 20, 4 << 20, 500_000_000))
                .isEqualTo("[#######                       ]  25% 1.0 MiB, 2.0 MiB/s");
    }

    @Test
    void aClientOfTheWrongKindIsToldWhatToCheck() throws Exception {
        serve("");
        assertThat(Run.verbena(client("ls", "/") + " --tcp").error(1)).contains("for RDMA");
        assertThat(Run.verbena(client("ls --tcp --pcap " + local.resolve("capture"), "/"))
                        .error(2))
                .contains("--tcp makes none");
    }

    @Test
    void helpTakesEveryWordOfACommand() {
        assertThat(Run.verbena("help nfs serve").results()).anyMatch(line -> line.contains("--lease"));
        assertThat(Run.verbena("help nfs srve").error(2)).contains("'srve'");
    }
}
