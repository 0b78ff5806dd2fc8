package dev.verbena.rdmacore.ffi;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.verbena.rdmacore.ffi.CmStructs.Rlimit;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The limit on the memory that this process may pin. */
public final class LockedMemory {
    private static final int CAP_IPC_LOCK = 14;
    private static final Pattern STATUS =
            Pattern.compile("^VmPin:\\s*(\\d+) kB$.*^CapEff:\\s*(\\p{XDigit}+)$", Pattern.MULTILINE | Pattern.DOTALL);

    private LockedMemory() {}

    /** Negative if there is none. */
    public static long limit() {
        try (Arena arena = Arena.ofConfined()) {
            long limit = Downcalls.allocate(arena, Rlimit.BYTES);
            return Downcalls.libc("getrlimit", Constants.RLIMIT_MEMLOCK, limit).succeeded()
                    ? Rlimit.CURRENT.get(limit)
                    : -1;
        }
    }

    /** Returns what to append to the message of a call that lacked memory. */
    static String advice() {
        try {
            return advice(limit(), Files.readString(Path.of("/proc/self/status"), ISO_8859_1));
        } catch (IOException noProc) {
            return advice(limit(), "");
        }
    }

    static String advice(long limit, String status) {
        if (limit < 0) {
            return "";
        }
        Matcher fields = STATUS.matcher(status);
        boolean known = fields.find();
        // The capability lifts the limit, unless it is only that of a container's user namespace.
        boolean privileged = known && (Long.parseUnsignedLong(fields.group(2), 16) >>> CAP_IPC_LOCK & 1) != 0;
        return (privileged ? ": unless its CAP_IPC_LOCK counts, " : ": ") + "this process may lock " + limit
                + " bytes in all"
                + (known ? ", and has locked " + 1024 * Long.parseLong(fields.group(1)) : "")
                + "; raise that with ulimit -l, LimitMEMLOCK= in systemd, or --ulimit memlock=-1 in Docker";
    }
}
