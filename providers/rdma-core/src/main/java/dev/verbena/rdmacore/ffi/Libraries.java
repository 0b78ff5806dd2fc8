package dev.verbena.rdmacore.ffi;

import static java.util.Objects.requireNonNull;

import dev.verbena.RdmaException;
import dev.verbena.Reason;
import java.lang.foreign.Arena;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.util.EnumMap;
import java.util.Map;
import java.util.stream.LongStream;

/** The functions of libibverbs and librdmacm. The libraries stay loaded until the process ends. */
public final class Libraries {
    private final Map<Symbol, MemorySegment> functions = new EnumMap<>(Symbol.class);

    private Libraries() {}

    public static Libraries load(String verbsLibrary, String cmLibrary) throws RdmaException {
        requireNativeAccess();
        requireVersionedSymbols(Linker.nativeLinker().defaultLookup());
        Libraries libraries = new Libraries();
        try (Arena arena = Arena.ofConfined()) {
            long verbs = open(arena, verbsLibrary);
            long cm = open(arena, cmLibrary);
            for (Symbol symbol : Symbol.values()) {
                long address = Downcalls.libc(
                                "dlvsym",
                                symbol.ofVerbs ? verbs : cm,
                                arena.allocateFrom(symbol.function).address(),
                                arena.allocateFrom(symbol.version).address())
                        .value();
                if (address == 0) {
                    throw unavailable((symbol.ofVerbs ? verbsLibrary : cmLibrary) + " lacks "
                            + symbol.function + '@' + symbol.version
                            + ", so its interface is not the one that Verbena was"
                            + " built for; install rdma-core 32 or later");
                }
                libraries.functions.put(symbol, MemorySegment.ofAddress(address));
            }
        }
        return libraries;
    }

    private static void requireNativeAccess() throws RdmaException {
        String architecture = System.getProperty("os.arch");
        if (!"Linux".equals(System.getProperty("os.name"))
                || !("amd64".equals(architecture) || "aarch64".equals(architecture))) {
            throw unavailable("libibverbs needs Linux on x86-64 or AArch64; use --provider iwarp or roce");
        }
        // Without the flag the JVM would print a warning, which a library has no right to cause.
        Module module = Libraries.class.getModule();
        if (!module.isNativeAccessEnabled()) {
            throw unavailable("calling libibverbs needs the JVM flag --enable-native-access="
                    + (module.isNamed() ? module.getName() : "ALL-UNNAMED"));
        }
    }

    /** Without symbol versions nothing shows that a function has the layouts that Verbena expects. */
    static void requireVersionedSymbols(SymbolLookup libc) throws RdmaException {
        if (libc.find("dlvsym").isEmpty()) {
            throw unavailable(
                    "adapters need glibc, and this C library has no dlvsym, so it is likely musl, as on Alpine;"
                            + " use a system or an image with glibc, or --provider iwarp or roce");
        }
    }

    private static long open(Arena arena, String name) throws RdmaException {
        // Looking dlerror up afterwards would clear the error.
        MemorySegment dlerror = Linker.nativeLinker().defaultLookup().findOrThrow("dlerror");
        long library = Downcalls.libc("dlopen", arena.allocateFrom(name).address(), Constants.RTLD_NOW)
                .value();
        if (library == 0) {
            throw unavailable("cannot load " + name + " ("
                    + Downcalls.text(Downcalls.call("dlerror", dlerror).value())
                    + "); install rdma-core (on Debian: libibverbs1, librdmacm1 and ibverbs-providers), or use --provider"
                    + " iwarp or roce, which needs no hardware");
        }
        return library;
    }

    public static RdmaException unavailable(String message) {
        return new RdmaException(Reason.DEVICE_UNAVAILABLE, message);
    }

    public MemorySegment function(Symbol symbol) {
        return requireNonNull(functions.get(symbol));
    }

    public Downcalls.Result call(Symbol symbol, long... arguments) {
        return Downcalls.call(symbol.function, function(symbol), arguments);
    }

    /** For a function that returns 0, or else an error number or -1. */
    public void check(Symbol symbol, long... arguments) throws CallFailed {
        call(symbol, arguments).check();
    }

    /** For a function that returns a new object, or else NULL. */
    public long create(Symbol symbol, long... arguments) throws CallFailed {
        return call(symbol, arguments).pointer();
    }

    /** Creates an object by a function whose first argument is its parent. */
    public NativeHandle createIn(NativeHandle parent, Symbol create, Symbol destroy, long... others) throws CallFailed {
        LongStream arguments = LongStream.concat(LongStream.of(parent.address), LongStream.of(others));
        return own(create(create, arguments.toArray()), destroy, parent);
    }

    public NativeHandle own(long address, Symbol destroy, NativeHandle... parents) {
        return new NativeHandle(address, _ -> call(destroy, address), parents);
    }

    /** Returns an {@code rdma_cm_id}. If the event channel is 0, its calls block. */
    public long createCmId(long channel, boolean datagrams) throws CallFailed {
        try (Arena arena = Arena.ofConfined()) {
            long answer = Downcalls.allocate(arena, Long.BYTES);
            check(Symbol.RDMA_CREATE_ID, channel, answer, 0, datagrams ? Constants.RDMA_PS_UDP : Constants.RDMA_PS_TCP);
            return Downcalls.pointerAt(answer);
        }
    }

    /** For a call that waits for the fabric. */
    public void checkAndWait(Symbol symbol, long... arguments) throws CallFailed {
        Downcalls.offCarrier(() -> call(symbol, arguments)).check();
    }

    public String text(Symbol symbol, int code) {
        return Downcalls.text(call(symbol, code).value());
    }
}
