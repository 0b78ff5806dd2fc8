package dev.verbena.nfs.v3;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.files.DirectoryAccess;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.rpc.CallHeader;
import dev.verbena.nfs.rpc.Rpc;
import dev.verbena.nfs.rpc.RpcProgram;
import dev.verbena.nfs.xdr.XdrReader;
import dev.verbena.nfs.xdr.XdrWriter;
import java.io.IOException;
import java.util.EnumSet;
import java.util.Set;

/** MOUNT version 3 (RFC 1813, appendix I). It exports "/" and all directories below. It keeps no list of mounts. */
public final class MountProgram extends RpcProgram {
    public static final int PROGRAM = 100_005;
    public static final int VERSION = 3;
    public static final int MNT = 1;
    public static final int EXPORT = 5;
    public static final int MAX_PATH = 1024;

    private static final int DUMP = 2;
    private static final int UMNT = 3;

    /** The statuses that MOUNT shares with NFS. */
    private static final Set<NfsStatus> STATUSES = EnumSet.of(
            NfsStatus.NOT_OWNER,
            NfsStatus.NO_SUCH_FILE,
            NfsStatus.ACCESS_DENIED,
            NfsStatus.NOT_DIRECTORY,
            NfsStatus.INVALID,
            NfsStatus.NAME_TOO_LONG,
            NfsStatus.NOT_SUPPORTED,
            NfsStatus.SERVER_FAULT);

    private final Export export;

    public MountProgram(Export export) {
        super(PROGRAM, VERSION, EXPORT + 1);
        this.export = export;
    }

    @Override
    public void serve(CallHeader call, XdrReader arguments, XdrWriter results) {
        switch (call.procedure()) {
            case MNT -> mount(call, arguments.getOpaque(MAX_PATH), results);
            case DUMP -> results.putBoolean(false);
            case UMNT -> arguments.getOpaque(MAX_PATH);
            // One export, with no list of groups.
            case EXPORT ->
                results.putBoolean(true).putString("/").putBoolean(false).putBoolean(false);
            default -> {}
        }
    }

    private void mount(CallHeader call, byte[] path, XdrWriter out) {
        export.counters.increment("calls.mount");
        try (CallContext walk = new CallContext(export, call, new XdrReader(path), out)) {
            Node node = walk.keep(export.root(walk.caller));
            for (String part : new String(path, ISO_8859_1).split("/", -1)) {
                if (!part.isEmpty() && !part.equals(".")) {
                    node = walk.keep(export.directories.lookUp(
                            walk.caller, node, CallContext.check(part.getBytes(ISO_8859_1), NfsStatus.ACCESS_DENIED)));
                }
            }
            DirectoryAccess.require(walk.caller, node, node.attributes(), 0);
            out.putInt(0).putOpaque(node.handle().toBytes()).putInt(1).putInt(Rpc.AUTH_SYS);
        } catch (IOException e) {
            NfsStatus status = Export.statusOf(e);
            // MOUNT cannot say "try later", and a server that lacks descriptors has no fault on its disk.
            NfsStatus nearest = status == NfsStatus.TRY_LATER ? NfsStatus.SERVER_FAULT : NfsStatus.IO_ERROR;
            out.putInt((STATUSES.contains(status) ? status : nearest).code());
        }
    }
}
