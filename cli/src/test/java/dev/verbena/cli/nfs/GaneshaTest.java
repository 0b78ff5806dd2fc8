package dev.verbena.cli.nfs;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.verbena.cli.Main;
import dev.verbena.cli.Run;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/**
 * The client commands against nfs-ganesha and rpcbind, which run in namespaces of their own. Debian's build answers
 * GETACL with no entries whatever the file has, so it cannot judge whether an ACL is kept.
 */
@EnabledOnOs(OS.LINUX)
class GaneshaTest {
    private static final String UNSHARE = "unshare --net --mount-proc --pid --kill-child";

    /** {@code "$@"} is the command {@code verbena}. */
    private static final String SCRIPT = """
            ip link set lo up
            mount -t tmpfs run /run
            mount -t tmpfs state /var/lib/nfs
            mkdir -p /run/rpcbind export/sub/many export/inherits
            rpcbind
            cat >/run/ganesha.conf <<END
            NFS_CORE_PARAM { Protocols = 3; Enable_NLM = false; Enable_RQUOTA = false; Enable_NFSACL = true; }
            EXPORT {
                Export_Id = 1; Path = "$PWD/export"; Access_Type = RW; Squash = None; Protocols = 3; PrivilegedPort = true;
                MaxRead = 8192; PrefRead = 8192; MaxWrite = 8192; PrefWrite = 8192; PrefReaddir = 1024;
                UseCookieVerifier = true; FSAL { Name = VFS; }
            }
            END
            head -c 1000001 /dev/urandom >data
            chmod 664 data
            (cd export/sub/many && touch $(seq 500))
            touch export/sub/old
            chown 1500:1600 export/sub/old
            chmod 2750 export/sub/old
            setfacl -dm u:1502:rwx,m::r,o::- export/inherits
            access() { stat -c '%a %u:%g' "$1"; getfacl -cn "$1"; }
            access export/sub/old >before
            ganesha.nfsd -F -L "$PWD/log" -f /run/ganesha.conf -p /run/ganesha.pid &
            until grep -qs 'NFS SERVER INITIALIZED' log; do kill -0 $!; sleep 0.1; done
            url=nfs://127.0.0.1$PWD/export

            "$@" nfs put --tcp "$url/sub/old" data 2>said
            grep "this server does not show ACLs" said
            access export/sub/old | diff before -
            "$@" nfs get --tcp "$url/sub/old" back
            cmp data back
            # The server's cache still has the old size.
            echo more >>export/sub/old
            "$@" nfs get --tcp "$url/sub/old" back
            cmp export/sub/old back

            "$@" nfs put --tcp "$url/inherits/" data
            cp data export/inherits/by-the-kernel
            diff <(access export/inherits/by-the-kernel) <(access export/inherits/data)

            "$@" nfs ls --tcp "$url/sub/many" | awk '{ print $NF }' | sort -n | diff <(seq 500) -

            setpriv --bounding-set -net_bind_service "$@" nfs ls --tcp "$url" 2>&1 | grep "'insecure'"
            """;

    @Test
    void copiesAndListsWithSmallLimitsAndAReservedPort(@TempDir Path top) throws Exception {
        String needs =
                "for tool in ganesha.nfsd rpcbind setfacl setpriv ip; do command -v $tool; done; [ $(id -u) = 0 ]; ";
        assumeTrue(
                new ProcessBuilder("bash", "-ec", needs + UNSHARE + " true")
                                .start()
                                .waitFor()
                        == 0,
                "this needs root, namespaces, nfs-ganesha-vfs and acl");
        ProcessBuilder builder = Run.jvm(Main.class, "").directory(top.toFile()).redirectErrorStream(true);
        builder.command().removeLast();
        builder.command().addAll(0, List.of("bash", "-exc", SCRIPT, "bash"));
        builder.command().addAll(0, List.of(("timeout -s KILL 100 " + UNSHARE).split(" ")));
        Process checks = builder.start();
        String output = new String(checks.getInputStream().readAllBytes(), UTF_8);
        assertThat(checks.waitFor()).as(output).isZero();
    }
}
