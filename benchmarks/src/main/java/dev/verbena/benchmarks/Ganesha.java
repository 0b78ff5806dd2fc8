package dev.verbena.benchmarks;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** nfs-ganesha with its rpcbind, in namespaces of their own, so that nothing of this machine's is disturbed. */
final class Ganesha implements AutoCloseable {
    private static final String START = """
            ip link set lo up && mount -t tmpfs run /run && mount -t tmpfs state /var/lib/nfs && mkdir /run/rpcbind && rpcbind &&
            cat >/run/ganesha.conf <<END && exec ganesha.nfsd -F -L STDOUT -f /run/ganesha.conf -p /run/ganesha.pid
            NFS_CORE_PARAM { Protocols = 3; Enable_NLM = false; Enable_RQUOTA = false; }
            EXPORT { Export_Id = 1; Path = "$0"; Access_Type = RW; Squash = None; Protocols = 3; FSAL { Name = VFS; } }
            END
            """;

    private final Child server;
    private final Path export;

    Ganesha(Path export) throws IOException {
        this.export = export;
        server = new Child(
                "nfs-ganesha",
                List.of(
                        "unshare",
                        "--net",
                        "--mount-proc",
                        "--pid",
                        "--kill-child",
                        "sh",
                        "-c",
                        START,
                        export.toString()),
                Map.of());
        try {
            server.awaitLine(line -> line.contains("NFS SERVER INITIALIZED"), 0);
        } catch (IOException e) {
            server.close();
            throw e;
        }
    }

    /** Returns the words that run a client where it can reach the server. */
    List<String> beside() {
        return List.of("nsenter", "--net", "--target", String.valueOf(server.pid()));
    }

    String url(String name) {
        return "nfs://127.0.0.1" + export.resolve(name);
    }

    @Override
    public void close() {
        server.close();
    }
}
