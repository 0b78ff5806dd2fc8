package dev.verbena.nfs.v3;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.verbena.common.Log;
import dev.verbena.common.PeerEvent;
import dev.verbena.nfs.NfsStatus;
import dev.verbena.nfs.Node;
import dev.verbena.nfs.files.DirectoryAccess;
import dev.verbena.nfs.files.Export;
import dev.verbena.nfs.rpc.Rpc;
import dev.verbena.nfs.rpc.RpcCall;
import dev.verbena.nfs.rpc.RpcProgram;
import java.io.IOException;
import java.util.Locale;

/** MOUNT version 3 (RFC 1813, appendix I). It exports "/" and all directories below. It keeps no list of mounts. */
public final class MountProgram extends RpcProgram {
    public static final int PROGRAM = 100_005;
    public static final int VERSION = 3;
    public static final int MNT = 1;
    public static final int EXPORT = 5;
    public static final int MAX_PATH = 1024;

    private static final int DUMP = 2;
    private static final int UMNT = 3;

    private final Export export;

    public MountProgram(Export export) {
        super(PROGRAM, VERSION, EXPORT + 1);
        this.export = export;
    }

    @Override
    public void serve(RpcCall call) {
        switch (call.procedure()) {
            case MNT -> mount(call, call.in().getOpaque(MAX_PATH));
            case DUMP -> call.out().putBoolean(false);
            case UMNT -> log(PeerEvent.UNMOUNT, "unmounted", call, call.in().getOpaque(MAX_PATH), "");
            // One export, with no list of groups.
            case EXPORT ->
                call.out().putBoolean(true).putString("/").putBoolean(false).putBoolean(false);
            default -> {}
        }
    }

    private void mount(RpcCall call, byte[] path) {
        export.counters.increment("calls.mount");
        call.timer().name("calls.mount");
        try (CallContext walk = new CallContext(export, call)) {
            Node node = walk.keep(export.root(walk.caller));
            for (String part : new String(path, ISO_8859_1).split("/", -1)) {
                if (!part.isEmpty() && !part.equals(".")) {
                    node = walk.keep(export.directories.lookUp(
                            walk.caller, node, CallContext.check(part.getBytes(ISO_8859_1), NfsStatus.ACCESS_DENIED)));
                }
            }
            DirectoryAccess.require(walk.caller, node, node.attributes(), 0);
            walk.out.putInt(0).putOpaque(node.handle().toBytes()).putInt(1).putInt(Rpc.AUTH_SYS);
            log(PeerEvent.MOUNT, "mounted", call, path, "");
        } catch (IOException e) {
            NfsStatus status = nearest(Export.statusOf(e));
            call.out().putInt(status.code());
            log(
                    PeerEvent.REFUSE,
                    "refused to mount",
                    call,
                    path,
                    ": " + status.name().toLowerCase(Locale.ROOT).replace('_', ' '));
        }
    }

    private static void log(PeerEvent event, String verb, RpcCall call, byte[] path, String reason) {
        Log.event(
                event,
                call.peer().identity,
                verb + " '" + new String(path, UTF_8) + "' by NFSv3 for uid "
                        + Integer.toUnsignedString(call.credentials().uid()) + " at " + call.peer() + reason);
    }

    /** MOUNT shares only some statuses with NFS. */
    private static NfsStatus nearest(NfsStatus status) {
        return switch (status) {
            case NOT_OWNER, NO_SUCH_FILE, ACCESS_DENIED, NOT_DIRECTORY, INVALID, NAME_TOO_LONG, NOT_SUPPORTED -> status;
            // MOUNT cannot say "try later", and a server that lacks descriptors has no fault on its disk.
            case TRY_LATER, SERVER_FAULT -> NfsStatus.SERVER_FAULT;
            default -> NfsStatus.IO_ERROR;
        };
    }
}
