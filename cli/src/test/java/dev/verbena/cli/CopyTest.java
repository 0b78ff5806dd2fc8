package dev.verbena.cli;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.verbena.cli.file.UploadSource;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What {@code get} and {@code put} keep, and when they refuse. The kernel and its tools are the judge. */
@EnabledOnOs(OS.LINUX)
class CopyTest {
    private static final String DISK = "iqn.2026-01.test:disk";

    @TempDir
    Path top;

    private final List<Run> servers = new ArrayList<>();
    private Path export;
    private Path local;
    private String nfs;

    @BeforeEach
    void serve() throws Exception {
        sh("chmod 755 . && mkdir -m 777 export local");
        export = top.resolve("export");
        local = top.resolve("local");
        nfs = serveNfs(" --no-root-squash");
    }

    /** Returns a client's arguments, up to the URL's path. */
    private String serveNfs(String options) throws InterruptedException {
        servers.add(Run.start("nfs serve " + export + " --listen 127.0.0.1:0" + options));
        Matcher ports = Pattern.compile("(\\S+) \\(TCP \\d+, MOUNT (\\d+)\\)")
                .matcher(servers.getLast().address());
        assertThat(ports.matches()).isTrue();
        return "--mount-port " + ports.group(2) + " nfs://" + ports.group(1);
    }

    private String serveDisk(Path image) throws InterruptedException {
        servers.add(Run.start("iser serve " + image + " --listen 127.0.0.1:0 --iqn " + DISK));
        return "iser://" + servers.getLast().address() + "/" + DISK + "/0";
    }

    @AfterEach
    void stop() {
        servers.forEach(Run::close);
    }

    /** Prepares a script, in which {@code "$@"} is the command {@code verbena}. */
    private ProcessBuilder shell(String script) {
        ProcessBuilder builder = Run.jvm(Main.class, "").directory(top.toFile());
        builder.command().removeLast();
        builder.command().addAll(0, List.of("bash", "-ec", script, "bash"));
        return builder;
    }

    private String sh(String script) throws IOException, InterruptedException {
        Process shell = shell(script).redirectErrorStream(true).start();
        String output = new String(shell.getInputStream().readAllBytes(), ISO_8859_1);
        assertThat(shell.waitFor()).as(script + ": " + output).isZero();
        return output;
    }

    private void assumeRootAndAcls() throws IOException, InterruptedException {
        assumeTrue(
                shell("[ $(id -u) = 0 ]; command -v setpriv; setfacl -m u:1:r .; setfacl -b .")
                                .start()
                                .waitFor()
                        == 0,
                "this needs root, setpriv and setfacl");
    }

    private String accessOf(Path file) throws IOException, InterruptedException {
        return sh("stat -c '%a %u:%g' " + file + "; getfacl -cnp " + file);
    }

    /** Copies the file "source" to "f" in a directory. */
    private Outcome copy(String command, Path directory) throws InterruptedException {
        Path source = (directory.equals(local) ? export : local).resolve("source");
        return Run.verbena(
                switch (command) {
                    case "nfs get" -> "nfs get " + nfs + "/source " + directory.resolve("f");
                    case "nfs put" -> "nfs put " + nfs + "/f " + source;
                    default -> "iser get " + serveDisk(source) + " " + directory.resolve("f");
                });
    }

    private Path prepare(String command) throws IOException, InterruptedException {
        boolean put = command.equals("nfs put");
        sh("f=" + (put ? "local" : "export") + "/source; head -c 4096 /dev/urandom >$f; chmod 664 $f");
        return put ? export : local;
    }

    @ParameterizedTest
    @ValueSource(strings = {"nfs get", "nfs put", "iser get"})
    void aReplacedFileKeepsItsMode(String command) throws Exception {
        Path directory = prepare(command);
        for (int mode : new int[] {0666, 0400, 04755}) {
            sh("rm -f " + directory + "/f");
            Path file = Files.setAttribute(Files.writeString(directory.resolve("f"), "old"), "unix:mode", mode);
            copy(command, directory).results();
            assertThat(file).hasSize(4096);
            assertThat((int) Files.getAttribute(file, "unix:mode") & 07777).isEqualTo(mode);
            if (command.equals("iser get")) {
                servers.removeLast().close();
            }
        }
    }

    @ParameterizedTest
    @CsvSource({
        "nfs get, 'setfacl -m u:1501:rw,g::-,m::rw'",
        "nfs put, 'setfacl -m u:1501:rw,g::-,m::rw'",
        "iser get, 'setfacl -m u:1501:rw,g::-,m::rw'",
        "nfs get, chmod 6750",
        "nfs put, chmod 6750"
    })
    void aReplacedFileKeepsItsOwnerAndAclAndInheritsNothing(String command, String change) throws Exception {
        assumeRootAndAcls();
        Path directory = prepare(command);
        sh("cd " + directory + "; echo old >f; chown 1500:1600 f; " + change + " f; setfacl -dm u:1502:rwx .");
        String before = accessOf(directory.resolve("f"));
        copy(command, directory).results();
        assertThat(directory.resolve("f")).hasSize(4096);
        assertThat(accessOf(directory.resolve("f"))).isEqualTo(before);
    }

    @ParameterizedTest
    @ValueSource(strings = {"nfs get", "nfs put"})
    void aNewFileInheritsADefaultAclAsTheKernelDoesIt(String command) throws Exception {
        assumeRootAndAcls();
        Path directory = prepare(command);
        sh("cd " + directory + "; setfacl -dm u:1502:rwx,g::r,m::r,o::- .; cp ../*/source by-the-kernel");
        copy(command, directory).results();
        assertThat(accessOf(directory.resolve("f")))
                .startsWith("640")
                .isEqualTo(accessOf(directory.resolve("by-the-kernel")));
    }

    @Test
    void thePartialCopyIsNoMoreOpenThanTheFileAndALaterChmodHolds() throws Exception {
        assumeRootAndAcls();
        sh("cd export; echo old >f; chown 1500:1600 f; chmod 4750 f; setfacl -dm u:1502:rwx .");
        Process put = shell("exec \"$@\" nfs put " + nfs + "/f -").start();
        try (OutputStream input = put.getOutputStream()) {
            // More than a pipe holds, so the copy has begun.
            input.write(new byte[1 << 20]);
            input.flush();
            assertThat(sh("cd export; stat -c '%a %u:%g' .verbena-*; getfacl -s .verbena-*; chmod 600 f"))
                    .isEqualTo("750 1500:1600\n");
        }
        assertThat(put.waitFor()).isZero();
        assertThat(accessOf(export.resolve("f"))).startsWith("600 1500:1600");
    }

    @Test
    void whatCannotBeKeptIsNamedAndNothingIsReplaced() throws Exception {
        assumeRootAndAcls();
        sh("for f in export/f local/f; do echo $f >$f; chown 1500:1600 $f; chmod 666 $f; done");
        assertThat(Run.verbena("nfs put " + serveNfs("") + "/f " + local.resolve("f"))
                        .error(1))
                .contains("cannot keep its owner and group (1500:1600): operation not permitted", "remove the file");
        try (Run get = Run.start(shell("setpriv --bounding-set -chown \"$@\" nfs get " + nfs + "/f local"))) {
            assertThat(get.finish().error(1)).contains("local/f", "cannot keep its owner", "remove the file");
        }
        sh("chmod 2666 local/f");
        try (Run get = Run.start(shell("setpriv --bounding-set -fsetid \"$@\" nfs get " + nfs + "/f local"))) {
            assertThat(get.finish().error(1)).contains("cannot keep its mode (02666)");
        }
        assertThat(sh("ls -A export local; cat export/f local/f"))
                .isEqualTo("export:\nf\n\nlocal:\nf\nexport/f\nlocal/f\n");
    }

    @Test
    void getFollowsALinkKeepsExtendedAttributesAndLeavesOtherHardLinks() throws Exception {
        prepare("nfs get");
        sh("cd local; echo old >real; ln real hard; ln -s real f");
        Path real = local.resolve("real");
        assumeTrue(Files.getFileStore(real).supportsFileAttributeView("user"), "this needs extended attributes");
        Files.setAttribute(real, "user:note", new byte[] {7});
        copy("nfs get", local).results();
        assertThat(local.resolve("f")).isSymbolicLink();
        assertThat(real).hasSize(4096);
        assertThat(Files.getAttribute(real, "user:note")).isEqualTo(new byte[] {7});
        assertThat(local.resolve("hard")).hasContent("old");

        Files.delete(real);
        assertThat(copy("nfs get", local).error(1)).contains("a link that leads nowhere");
        assertThat(local.resolve("f")).isSymbolicLink();
    }

    /** The pipe holds the copy up, so the change comes in its middle. */
    private void assertGetFailsAfter(String change, String command) throws Exception {
        Process get = shell("exec \"$@\" " + command + " -").start();
        try (InputStream output = get.getInputStream()) {
            assertThat(output.read()).isZero();
            sh(change);
            output.transferTo(OutputStream.nullOutputStream());
        }
        assertThat(get.getErrorStream()).asString(ISO_8859_1).contains("changed during the copy");
        assertThat(get.waitFor()).isOne();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "truncate -s 1M export/f",
                "truncate -s 1T export/f",
                "touch -r export/f then; echo x 1<>export/f; touch -r then export/f",
                "touch export/g; mv export/g export/f"
            })
    void getFailsIfItsSourceChanges(String change) throws Exception {
        sh("truncate -s 20M export/f");
        assertGetFailsAfter(change, "nfs get " + nfs + "/f");
    }

    /** A store to a page that is dirty already moves no time. */
    @Test
    void aSecondReadingNoticesAChangeThroughAMapping() throws Exception {
        sh("truncate -s 40M export/f");
        try (Arena arena = Arena.ofConfined();
                FileChannel file = FileChannel.open(export.resolve("f"), READ, WRITE)) {
            MemorySegment page =
                    file.map(FileChannel.MapMode.READ_WRITE, 0, 8, arena).fill((byte) 0);
            Process get =
                    shell("exec \"$@\" nfs get --read-twice " + nfs + "/f -").start();
            try (InputStream output = get.getInputStream()) {
                assertThat(output.read()).isZero();
                page.fill((byte) 1);
                output.transferTo(OutputStream.nullOutputStream());
            }
            assertThat(get.getErrorStream()).asString(ISO_8859_1).contains("changed during the copy");
            assertThat(get.waitFor()).isOne();
        }
    }

    @Test
    void anUncheckedGetCopiesAGrowingFile() throws Exception {
        sh("truncate -s 40M export/f");
        Process get = shell("exec \"$@\" nfs get --unchecked " + nfs + "/f -").start();
        try (InputStream output = get.getInputStream()) {
            assertThat(output.read()).isZero();
            sh("echo more >>export/f");
            assertThat(output.transferTo(OutputStream.nullOutputStream())).isEqualTo((40 << 20) + 4);
        }
        assertThat(get.waitFor()).isZero();
    }

    @Test
    void iserGetFailsIfTheDiskChanges() throws Exception {
        sh("truncate -s 2M disk");
        String url = serveDisk(top.resolve("disk"));
        assertGetFailsAfter("echo x 1<>disk", "iser get " + url);
        Run.verbena("iser get --read-once " + url + " " + local).results();
        assertThat(local.resolve("lun0.img")).hasSameBinaryContentAs(top.resolve("disk"));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "echo more >>f",
                "touch -r f then; until [ now -nt f ]; do touch now; done; echo x 1<>f; touch -r then f",
                "rm f"
            })
    void aLocalSourceThatChangesIsNoticed(String change) throws Exception {
        sh("echo old >f");
        try (UploadSource source = UploadSource.open(top.resolve("f").toString())) {
            source.requireTrueEnd();
            sh(change);
            assertThatIOException().isThrownBy(source::requireTrueEnd).withMessageContaining("changed during the copy");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"C", "C.UTF-8"})
    void anyNameIsCopiedInAnyLocale(String locale) throws Exception {
        sh("""
                export LC_ALL=%s
                name=$'-@ \\n\\xe9\\xc3\\xa9\\xff'$(printf %%0247d 0)
                mkdir $'here\\xe9' $'back\\xe9'
                cd $'here\\xe9'
                echo odd >./"$name"
                "$@" nfs put %2$s/ -- "$name"
                cmp ./"$name" ../export/"$name"
                echo old >$'../back\\xe9'/"$name"
                "$@" nfs get %2$s/"$name" $'../back\\xe9'
                cmp ./"$name" $'../back\\xe9'/"$name"
                echo dash >./-
                "$@" nfs put %2$s/- </dev/null
                cmp ./- ../export/-
                cd ..
                rm -r $'here\\xe9' $'back\\xe9' export/*
                """.formatted(locale, nfs));
    }
}
