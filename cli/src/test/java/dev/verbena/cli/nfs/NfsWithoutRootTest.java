package dev.verbena.cli.nfs;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.verbena.cli.Main;
import dev.verbena.cli.Run;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** Who may do what on a server that is not root, with libnfs as the client. */
@EnabledOnOs(OS.LINUX)
class NfsWithoutRootTest {
    /** The server is 61600. {@code as UID} runs a command as a local user, and {@code url NAME UID} claims a user. */
    private static final String SHELL = """
            as() { setpriv --reuid "$1" --regid "$1" --clear-groups "${@:2}"; }
            url() { echo "nfs://127.0.0.1//$1?$PORTS&uid=$2&gid=$2"; }
            """;

    @TempDir
    Path export;

    private Run server;
    private String ports = "";

    @BeforeEach
    void serve() throws Exception {
        assumeTrue(
                Files.getAttribute(Path.of("/proc/self"), "unix:uid").equals(0), "only root can become another user");
        assumeTrue(sh("command -v nfs-cp setfacl setfattr | wc -l").equals("3"), "this needs libnfs, acl and attr");
        sh("chown 61600:61600 .; chmod 1777 .; echo text >source");
        ProcessBuilder builder =
                Run.jvm(Main.class, "nfs serve " + export + " --listen 127.0.0.1:0", "-XX:-UsePerfData");
        // It keeps the right to read, since the class path may be in root's home.
        builder.command()
                .addAll(
                        0,
                        List.of(
                                "setpriv",
                                "--reuid=61600",
                                "--regid=61600",
                                "--clear-groups",
                                "--inh-caps=+dac_read_search",
                                "--ambient-caps=+dac_read_search"));
        server = Run.start(builder);
        Matcher line = Pattern.compile(".*TCP (\\d+), MOUNT (\\d+)\\)").matcher(server.address());
        assertThat(line.matches()).isTrue();
        ports = "nfsport=" + line.group(1) + "&mountport=" + line.group(2);
    }

    @AfterEach
    void stop() {
        if (server != null) {
            server.close();
        }
    }

    private String sh(String script) throws IOException {
        ProcessBuilder builder = new ProcessBuilder("bash", "-c", SHELL + script).directory(export.toFile());
        builder.environment().put("PORTS", ports);
        return new String(
                        builder.redirectErrorStream(true)
                                .start()
                                .getInputStream()
                                .readAllBytes(),
                        UTF_8)
                .strip();
    }

    @Test
    void anAclNamesAndBarsUsers() throws IOException {
        sh("echo secret >f; chown 61600 f; setfacl --set u::rw,u:2001:r,u:2003:-,g::-,m::r,o::r f");
        sh("echo secret >g; chown 61600 g; setfacl --set u::rw,u:2001:r,g::-,m::r,o::- g");
        assertThat(sh("nfs-cat $(url f 2002); nfs-cat $(url g 2001)")).isEqualTo("secret\nsecret");
        assertThat(sh("nfs-cat $(url f 2003); nfs-cat $(url g 2002)")).doesNotContain("secret");
    }

    @Test
    void aDefaultAclIsInherited() throws IOException {
        sh("setfacl -d --set u::rw,u:2001:rw,g::r,m::r,o::- .; nfs-cp source $(url new 2002)");
        assertThat(sh("getfacl -ncE new").lines())
                .containsExactly("user::rw-", "user:2001:rw-", "group::r--", "mask::r--", "other::---");
        assertThat(sh("nfs-cat $(url new 2002); nfs-cat $(url new 2001)")).isEqualTo("text\ntext");
        assertThat(sh("nfs-cat $(url new 2003)")).doesNotContain("text");
    }

    @Test
    void aLocalUserOwnsWhatItMadeButCannotClaimToBeTheServer() throws IOException {
        sh("echo secret >f; chown 61600 f; chmod 600 f; as 61601 nfs-cp source $(url new 61601)");
        assertThat(sh("as 61601 nfs-cat $(url new 61601)")).isEqualTo("text");
        assertThat(sh("as 61602 nfs-cat $(url new 61601)")).doesNotContain("text");
        assertThat(sh("as 61601 nfs-cat $(url f 61600)")).doesNotContain("secret");
        assertThat(sh("as 61600 nfs-cat $(url new 61601)")).isEqualTo("text");
    }

    @Test
    void anOwnerNoteThatALocalUserWroteGainsThatUserNothing() throws IOException {
        sh("echo secret >drop; chown 61600 drop; chmod 622 drop");
        assertThat(sh("as 61601 setfattr -n user.verbena.owner.1.61601.61601 drop && echo noted"))
                .isEqualTo("noted");
        assertThat(sh("as 61601 nfs-cat $(url drop 61601)")).contains("ACCESS").doesNotContain("secret");
        assertThat(sh("chmod 600 drop; as 61601 nfs-cat $(url drop 61601)"))
                .contains("ACCESS")
                .doesNotContain("secret");
    }

    /** Root's client is believed as another host is. */
    @Test
    void anOwnerNoteThatALocalUserWroteDoesNotCountForATrustedClient() throws IOException {
        sh("echo secret >drop; chown 61600 drop; chmod 622 drop");
        assertThat(sh("as 61601 setfattr -n user.verbena.owner.1.61601.61601 drop && echo noted"))
                .isEqualTo("noted");
        assertThat(sh("nfs-cat $(url drop 61601)")).contains("ACCESS").doesNotContain("secret");
    }

    @Test
    void aLocalUserStillOwnsAFileThatOthersMayWrite() throws IOException {
        sh("as 61601 nfs-cp source $(url new 61601); chmod 622 new");
        assertThat(sh("as 61601 nfs-cat $(url new 61601)")).isEqualTo("text");
        assertThat(sh("as 61602 nfs-cat $(url new 61602)")).doesNotContain("text");
    }
}
