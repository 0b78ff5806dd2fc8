package dev.verbena.cli.iser;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.verbena.cli.Main;
import dev.verbena.cli.Outcome;
import dev.verbena.cli.Run;
import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class IserTest {
    private static final String NAME = "iqn.2026-01.test:disk";

    @TempDir
    Path folder;

    private Path disk;
    private Run server;

    @BeforeEach
    void makeADisk() throws IOException {
        byte[] sevens = new byte[2 << 20];
        Arrays.fill(sevens, (byte) 7);
        disk = Files.write(folder.resolve("disk"), sevens);
    }

    @AfterEach
    void theServerEndsCleanly() {
        if (server != null) {
            assertThat(server.stop().status()).isZero();
        }
    }

    private String serve(String options) throws InterruptedException {
        server = Run.start("iser serve " + disk + " --listen 127.0.0.1:0 --iqn " + NAME + options);
        return "iser://" + server.address();
    }

    @ParameterizedTest
    @CsvSource({"iwarp, ''", "roce, ''", "iwarp, ' --tcp'", "roce, ' --tcp'"})
    void putsListsAndGets(String provider, String transport) throws Exception {
        String host = serve(" --guard --block-size 4k --provider " + provider);
        String options = transport + " --guard --provider " + provider + ' ';
        Path source = Files.writeString(folder.resolve("data"), "x".repeat(1_100_001));
        Run.verbena("iser put" + options + host + '/' + NAME + "/0 " + source).results();
        assertThat(Run.verbena("iser list" + options + host).results())
                .singleElement()
                .asString()
                .matches(NAME + " +0 +2097152 4096 3\\p{XDigit}{15} rw");
        Run.verbena("iser get" + options + host + '/' + NAME + "/0 " + folder).results();
        assertThat(folder.resolve("lun0.img"))
                .hasSameBinaryContentAs(disk)
                .hasContent("x".repeat(1_100_001) + "\7".repeat((2 << 20) - 1_100_001));
    }

    @Test
    void serialNumbersFollowTheirFiles() throws Exception {
        Path other = Files.copy(disk, folder.resolve("other"));
        assertThat(serialsOf(disk + " " + other)).containsExactly("3007ff2201fc47e8", "3e92120819f4afae");
        assertThat(serialsOf(other + " " + disk)).containsExactly("3e92120819f4afae", "3007ff2201fc47e8");
    }

    private List<String> serialsOf(String files) throws InterruptedException {
        try (Run target = Run.start("iser serve " + files + " --listen 127.0.0.1:0 --iqn " + NAME + " --state "
                + folder.resolve("state"))) {
            return Run.verbena("iser list iser://" + target.address()).results().stream()
                    .map(line -> line.split(" +", -1)[4])
                    .toList();
        }
    }

    @Test
    void aFileThatIsTooLongWritesNothing() throws Exception {
        Path source = Files.write(folder.resolve("data"), new byte[(2 << 20) + 1]);
        assertThat(Run.verbena("iser put " + serve("") + '/' + NAME + "/0 " + source)
                        .status())
                .isOne();
        assertThat(Files.readAllBytes(disk)).containsOnly(7);
    }

    @Test
    void anotherProcessCannotServeTheSameFile() throws Exception {
        serve("");
        Process second = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "-cp",
                        System.getProperty("java.class.path"),
                        Main.class.getName(),
                        "iser",
                        "serve",
                        disk.toString(),
                        "--iqn",
                        NAME,
                        "--listen",
                        "127.0.0.1:0")
                .redirectErrorStream(true)
                .start();
        try {
            assertThat(second.inputReader(UTF_8).readLine())
                    .endsWith("another target or program has locked it; stop that one first");
        } finally {
            second.destroy();
        }
    }

    @Test
    void secretsAreReadAsPeopleWriteThem() throws Exception {
        Path plain = Files.writeString(folder.resolve("plain"), "NAME=me\nSECRET='a secret = #1'\n");
        Path typed = Files.writeString(
                folder.resolve("typed"),
                "\uFEFF# mine\r\n\r\n export VERBENA_CHAP_NAME = me \r\nsecret=\"a secret = #1\" # mine");
        String host = serve(" --chap " + plain);
        assertThat(Run.verbena("iser list --chap " + typed + ' ' + host).results())
                .hasSize(1);
        assertThat(Run.verbena("iser list " + host).status()).isOne();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "a-long-enough-secret  # checked",
                "a-long-enough-secret\u00a0# checked",
                "\"a-long-enough-secret",
                "a-long-enough-secret'",
                "a-long-enough-secret\u2033",
                "a-long-enough-secret\uff02",
                "a-long-enough-secret\u00b4",
                "a-long-enough-secret ; checked",
                "a-long-enough-secret // checked",
                "a-long-enough\u00a0secret",
                "a-long-enough-se\u0301cret",
                "\"a-long-enough-secret\"#note",
                "\"a-long-enough-secret\";",
                "\u201ca-long-enough-secret\u201d",
                "\u201ea-long-enough-secret\u201c",
                "a-long-enough-secret\u00a0",
                "\u200ba-long-enough-secret"
            })
    void whatMayBeASlipIsNotTakenIntoASecret(String value) throws IOException {
        Path file = Files.writeString(folder.resolve("chap"), "NAME=me#1\nSECRET=" + value + "\n");
        Outcome run = Run.verbena("iser list --chap " + file + " iser://127.0.0.1:1");
        assertThat(run.status()).isOne();
        assertThat(run.err())
                .singleElement()
                .asString()
                .contains("line 2", "put the value in quotes")
                .doesNotContain("long-enough");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "\"a-long-enough-secret\"\"",
                "\"\"a-long-enough-secret\"",
                "'a-long-enough-secret''",
                "\"\u201ca-long-enough-secret\u201d\"",
                "\"a-long-enough-secret\u201d\"",
                "'a-long-enough-secret\u2019'",
                "\"a-long-enough-secret\u00a0\""
            })
    void norIsASlipInsideTheQuotes(String value) throws IOException {
        Path file = Files.writeString(folder.resolve("chap"), "NAME=me\nSECRET=" + value + "\n");
        assertThat(Run.verbena("iser list --chap " + file + " iser://127.0.0.1:1")
                        .err())
                .singleElement()
                .asString()
                .contains("line 2", "inside its quotes")
                .doesNotContain("long-enough");
    }

    @Test
    void theOtherKindOfQuoteKeepsAQuoteInASecret() throws Exception {
        Path quoted = Files.writeString(folder.resolve("quoted"), "NAME=me\nSECRET='a-long-enough-secret\"'\n");
        Path plain = Files.writeString(folder.resolve("plain"), "NAME=me\nSECRET=a-long-enough-secret\n");
        String host = serve(" --chap " + quoted);
        assertThat(Run.verbena("iser list --chap " + quoted + ' ' + host).results())
                .hasSize(1);
        assertThat(Run.verbena("iser list --chap " + plain + ' ' + host).status())
                .isOne();
    }

    @ParameterizedTest
    @CsvSource({
        "UTF-16, me, a-long-enough-secret, line 1 is not UTF-8",
        "ISO-8859-1, me, a-long-enough-s\u00e9cret, line 3 is not UTF-8",
        "ISO-8859-1, '', a-long-enough-secret, 'in line 2, a CHAP name has'",
        "UTF-8, me, long-enough, 'in line 3, a CHAP secret has 12'"
    })
    void aFaultOfAChapFileHasItsLine(String encoding, String name, String secret, String message) throws IOException {
        String text = "# caf\u00e9\nNAME=" + name + "\nSECRET=" + secret + "\n";
        Path file = Files.writeString(folder.resolve("chap"), text, Charset.forName(encoding));
        assertThat(Run.verbena("iser list --chap " + file + " iser://127.0.0.1:1")
                        .err())
                .singleElement()
                .asString()
                .contains(message)
                .doesNotContain("long-enough");
    }

    @ParameterizedTest
    @CsvSource({
        "list iser://127.0.0.1/iqn.x/16384, 2",
        "list --tcp iser://127.0.0.1:1/iqn.x/16383, 1",
        "serve DISK --iqn disk, 2",
        "serve DISK --iqn iqn.2026-01.a --block-size 1000, 2",
        "serve DISK DISK --iqn iqn.2026-01.a, 1",
        "serve DISK --iqn iqn.2026-01.a --chap DISK, 1",
        "get iser://127.0.0.1/iqn.x, 2",
        "list iser://127.0.0.1/iqn.x/one, 2",
        "list iser://me%secret@127.0.0.1/, 2"
    })
    void mistakesHaveTheirStatus(String command, int status) {
        assertThat(Run.verbena("iser " + command.replace("DISK", disk.toString()))
                        .status())
                .isEqualTo(status);
    }

    @Test
    void aFileThatIsServedIsNotReplaced() throws Exception {
        server = Run.startJvm("iser serve " + disk + " --listen 127.0.0.1:0 --iqn " + NAME);
        assertThat(Run.verbena("iser get iser://" + server.address() + '/' + NAME + "/0 " + disk)
                        .error(1))
                .contains("has locked it");
    }
}
